"""When the CPU uses the loops that Numba compiles, in place of torch's operations.

Loading them takes half a second, and compiling them for a new shape of heads two more. So the
caller, who knows the size of the work, turns them on. They change rounding alone.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from importlib.util import find_spec

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

MOST_THREADS = 2  # A loop has one thread, and is about twice as fast as torch with one.

_on: ContextVar[bool] = ContextVar("on", default=False)


@cache
def _has_numba() -> bool:
    """A bare GPU host may lack it."""
    return find_spec("numba") is not None


@contextmanager
def compiled_loops(wanted: bool) -> Iterator[None]:
    """For this thread."""
    token = _on.set(wanted and torch.get_num_threads() <= MOST_THREADS and _has_numba())
    try:
        yield
    finally:
        _on.reset(token)


def uses_loops(x: Tensor) -> bool:
    suits = x.is_cpu and x.dtype == torch.float32 and not torch.compiler.is_compiling()
    return suits and _on.get()


def arrays(*tensors: Tensor) -> list[NDArray[np.float32]]:
    """As the loops read them. A contiguous tensor shares its memory. Gradients must be off."""
    return [tensor.contiguous().numpy() for tensor in tensors]
