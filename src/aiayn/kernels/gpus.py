"""Which GPUs this build of torch can use. The scheduler and the stages both ask here."""

import re
import warnings
from functools import cache

import torch

from aiayn.base.progress import warn

_CURE = (
    "Torch's cu126 build runs on older cards and drivers: install it as "
    "https://pytorch.org/get-started/locally/ describes. `CUDA_VISIBLE_DEVICES=` silences this."
)


@cache
def usable_gpus() -> tuple[int, ...]:
    """Their numbers among the visible ones. A GPU that is left out gets one warning."""
    with warnings.catch_warnings(action="ignore"):  # Torch's own do not say what happens next.
        if not torch.cuda.is_available():
            if torch.cuda.device_count():
                cause = f"its driver cannot start CUDA {torch.version.cuda}, which torch needs"
                warn(f"The GPU is not used, as {cause}. Update the driver if it is older. {_CURE}")
            return ()
        usable = []
        for number in range(torch.cuda.device_count()):
            if _has_kernels_for(*torch.cuda.get_device_capability(number)):
                usable.append(number)
            else:
                name = torch.cuda.get_device_name(number)
                warn(f"GPU {number} ({name}) is not used, as torch has no kernels for it. {_CURE}")
        return tuple(usable)


def _has_kernels_for(major: int, minor: int) -> bool:
    """Machine code (sm) runs within its own generation, and PTX (compute) on any later card."""
    builds = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))
    return not builds or any(  # A build for AMD's cards has other names.
        (int(built), int(revision)) <= (major, minor) and (kind == "compute" or int(built) == major)
        for kind, built, revision in builds
    )


def gpu_memory(device: torch.device) -> int:
    """All of the card's bytes. Choices rest on this, so that other jobs cannot change a result."""
    return int(torch.cuda.get_device_properties(device).total_memory)
