"""Choosing the device and its precision, and setting the process up to be fast on it."""

import ctypes
import gc
import os
import platform
import re
import subprocess
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Literal

import torch

from aiayn.base.errors import SettingError, UserError
from aiayn.base.origin import cpuinfo, processor
from aiayn.base.progress import warn
from aiayn.base.resources import cores

NumberFormat = Literal["fp32", "bf16", "fp16"]
DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
# The first generations of CUDA's compute capability whose tensor cores take each format.
_FP16_FROM = 7
_BF16_FROM = 8

_CURE = (
    "Torch's cu126 build runs on older cards and drivers: install it as "
    "https://pytorch.org/get-started/locally/ describes. `CUDA_VISIBLE_DEVICES=` silences this."
)

# From glibc's malloc.h.
_M_TRIM_THRESHOLD = -1
_M_MMAP_MAX = -4
_M_ARENA_MAX = -8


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
    for kind, generation, revision in builds:
        is_old_enough = (int(generation), int(revision)) <= (major, minor)
        if is_old_enough and (kind == "compute" or int(generation) == major):
            return True
    return not builds  # A build for AMD's cards has other names.


def default_device() -> torch.device:
    """This process's GPU if there is a usable one. `CUDA_VISIBLE_DEVICES=` forces the CPU."""
    gpus = usable_gpus()
    if not gpus:
        return torch.device("cpu")
    rank = int(os.environ.get("LOCAL_RANK", 0))
    processes = max(int(os.environ.get("LOCAL_WORLD_SIZE", 1)), rank + 1)
    if processes > len(gpus):
        raise UserError(
            f"{processes} processes were started on a machine with {len(gpus)} usable GPU(s), and "
            f"each needs its own. Give torchrun `--nproc-per-node {len(gpus)}`."
        )
    return torch.device("cuda", gpus[rank])


def device_name(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else processor()


def gpu_memory(device: torch.device) -> int:
    """All of the card's bytes. Choices rest on this, so that other jobs cannot change a result."""
    return int(torch.cuda.get_device_properties(device).total_memory)


def bytes_to_share(number: int) -> int:
    """Of that GPU's memory, for several runs. 0 if a card here admits only one process."""
    with suppress(OSError):
        query = ["nvidia-smi", "--query-gpu=compute_mode", "--format=csv,noheader"]
        if "Exclusive" in subprocess.run(query, capture_output=True, text=True).stdout:
            return 0
    with suppress(RuntimeError):  # Others have left no room even to ask.
        return int(torch.cuda.mem_get_info(number)[0])
    return 0


@cache
def has_bf16() -> bool:
    return bool({"avx512_bf16", "amx_bf16"} & set(cpuinfo("flags").split()))


def fastest_precision(device: torch.device) -> NumberFormat:
    """What `auto` stands for: never a format that the device would have to emulate."""
    if device.type != "cuda":
        return "bf16" if has_bf16() else "fp32"
    generation = torch.cuda.get_device_capability(device)[0]
    if generation >= _BF16_FROM:
        return "bf16"
    return "fp16" if generation >= _FP16_FROM else "fp32"


def precision_on(device: torch.device, wanted: NumberFormat | Literal["auto"]) -> NumberFormat:
    """`wanted` with `auto` resolved. A format that the device cannot run is refused."""
    if wanted == "fp16" and device.type != "cuda":
        raise SettingError("precision", "is fp16, which needs a GPU. Use auto, fp32 or bf16.")
    if wanted == "bf16" and device.type == "cuda" and fastest_precision(device) != "bf16":
        raise SettingError("precision", "is bf16, which this GPU lacks. Use auto or fp16.")
    return fastest_precision(device) if wanted == "auto" else wanted


def tune_process() -> None:
    """Settings for the whole process: for programs to call, never for library code."""
    gc.freeze()  # Each full collection would take a tenth of a second to visit torch's modules.
    # Probabilities near zero would otherwise reach the processor's very slow denormal arithmetic.
    torch.set_flush_denormal(True)
    torch.backends.cudnn.allow_tf32 = False  # By default cuDNN's "fp32" has 10 bits of mantissa.
    if "OMP_NUM_THREADS" not in os.environ and torch.get_num_threads() > cores():
        torch.set_num_threads(cores())  # Torch counts the host's, even in a container.
    if platform.libc_ver()[0] == "glibc":
        # By default each large tensor is mapped afresh, and each of its pages faults on first use.
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
        libc.mallopt(_M_ARENA_MAX, 1)  # Other threads' arenas would still hand memory back.


def limit_recurrent_kernels(model: torch.nn.Module) -> None:
    """oneDNN keeps its last 1,024 kernels. A recurrent layer has one for each shape of batch, and
    so many take gigabytes. The limit is read once, so this must come before any arithmetic.
    """
    if any(isinstance(module, torch.nn.RNNBase) for module in model.modules()):
        os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "64")


@contextmanager
def explained_out_of_memory(work: str, cure: str) -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        gpu = isinstance(error, torch.OutOfMemoryError)
        if not (gpu or isinstance(error, MemoryError) or "can't allocate memory" in str(error)):
            raise
        kind = "GPU memory" if gpu else "memory"
        raise UserError(f"{work} ran out of {kind}. {cure}, or run fewer jobs at once.") from None
