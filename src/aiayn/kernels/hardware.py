"""Choosing the device, and setting the process up to be fast on it."""

import ctypes
import gc
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from aiayn.base.errors import UserError
from aiayn.base.origin import processor
from aiayn.base.resources import cores
from aiayn.kernels.gpus import usable_gpus

# From glibc's malloc.h.
_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8


def default_device() -> torch.device:
    """This process's GPU if there is a usable one. `CUDA_VISIBLE_DEVICES=` forces the CPU."""
    gpus, rank = usable_gpus(), int(os.environ.get("LOCAL_RANK", 0))
    if not gpus:
        return torch.device("cpu")
    if (processes := max(int(os.environ.get("LOCAL_WORLD_SIZE", 1)), rank + 1)) > len(gpus):
        raise UserError(
            f"{processes} processes were started on a machine with {len(gpus)} usable GPU(s), and "
            f"each needs its own. Give torchrun `--nproc-per-node {len(gpus)}`."
        )
    return torch.device("cuda", gpus[rank])


def device_name(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else processor()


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
        problem = f"{work} ran out of {'GPU ' * gpu}memory."
        raise UserError(f"{problem} {cure}, or run fewer jobs at once.") from None
