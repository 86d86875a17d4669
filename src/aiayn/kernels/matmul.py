"""The large matmuls, by the fastest backend that the processor offers.

The backend follows from the processor's flags and never from timing, so it is the same in every
run. On a CPU, low precision covers these matmuls alone. On a GPU, and in compiled code, it is
torch's autocast.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from aiayn.base.origin import cpuinfo
from aiayn.models.devices import has_bf16
from aiayn.models.packing import round_up

# oneDNN prepares a kernel for each new shape, which a matmul smaller than this would not repay.
ONEDNN_MULTIPLY_ADDS = 1 << 23
# Even without AVX-512, MKL on AMD is slow at results this wide, such as logits.
WIDE_COLUMNS = 16_000
# Each of those kernels also keeps about a megabyte, and batches come in hundreds of sizes.
ROW_MULTIPLE = 32
# Not cuDNN's, which builds a plan for each new shape: batches come in thousands of shapes.
GPU_ATTENTION = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]

_low: ContextVar[torch.dtype | None] = ContextVar("low", default=None)


@cache
def _mkl_lags() -> bool:
    """MKL, torch's default, is not tuned for AMD's processors."""
    return cpuinfo("vendor_id") == "AuthenticAMD" and torch.backends.mkldnn.is_available()


@cache
def prefers_onednn() -> bool:
    """For matmuls of every shape: where MKL would leave AVX-512 unused."""
    return _mkl_lags() and "avx512f" in cpuinfo("flags").split()


def matmul_backend(device: torch.device, dtype: torch.dtype, compiled: bool = False) -> str:
    """The backend's name, to record with a result."""
    if device.type != "cpu":
        return device.type
    if dtype == torch.bfloat16:
        return "native bf16" if has_bf16() else "emulated bf16"
    return "onednn" if prefers_onednn() and not compiled else "default"


@contextmanager
def matmuls_in(dtype: torch.dtype, device: torch.device, compiled: bool = False) -> Iterator[None]:
    low = dtype != torch.float32
    with ExitStack() as stack:
        before = _low.set(dtype if low else None)
        stack.callback(_low.reset, before)
        if low and (compiled or device.type == "cuda"):
            stack.enter_context(torch.autocast(device.type, dtype))
        if low and device.type == "cuda":
            stack.enter_context(sdpa_kernel(GPU_ATTENTION))
        yield


def lowered(x: Tensor) -> Tensor:
    """`x` in the precision that `matmuls_in` has set."""
    return x.to(_low.get() or x.dtype)


def padded(x: Tensor) -> Tensor:
    """`lowered(x)` for (T, features). Where oneDNN is used, rows of zeros make T a round number."""
    dtype = _low.get() or x.dtype
    onednn = has_bf16() if dtype == torch.bfloat16 else prefers_onednn()
    if x.is_cpu and onednn and len(x) > ROW_MULTIPLE:
        return _with_rows(x, round_up(len(x), ROW_MULTIPLE), dtype)
    return x.to(dtype)


def _with_rows(x: Tensor, rows: int, dtype: torch.dtype) -> Tensor:
    if rows == len(x):
        return x.to(dtype)
    out = x.new_empty((rows, x.shape[1]), dtype=dtype)
    out[: len(x)] = x
    out[len(x) :] = 0
    return out


def matmul(a: Tensor, b: Tensor) -> Tensor:
    """`a @ b`, for two matrices of one type."""
    if a.is_cpu and a.dtype == torch.bfloat16 and not has_bf16():
        # What bf16 hardware does: sums in fp32, rounded once. Torch's own stand-in crawls.
        return matmul(a.float(), b.float()).bfloat16()
    if not _for_onednn(a, b):
        return a @ b
    if not a.is_contiguous() and len(a) > b.shape[1]:
        # oneDNN copies a transposed left factor, so the smaller one takes that place.
        return _onednn_matmul(b.T, a.T).T
    return _onednn_matmul(a, b)


def _onednn_matmul(a: Tensor, b: Tensor) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(a, b.T, None, "none", [], "")


def add_matmul(total: Tensor, a: Tensor, b: Tensor) -> None:
    """`total += a @ b`, where `total` may have the higher precision."""
    if a.dtype == total.dtype and not _for_onednn(a, b):
        total.addmm_(a, b)
    else:
        total += matmul(a, b)


def _for_onednn(a: Tensor, b: Tensor) -> bool:
    suits = prefers_onednn() or (b.shape[1] >= WIDE_COLUMNS and _mkl_lags())
    fp32 = a.is_cpu and a.dtype == torch.float32
    return suits and fp32 and a.shape[0] * b.numel() >= ONEDNN_MULTIPLY_ADDS


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """As `F.linear`."""
    if not x.is_cpu or torch.compiler.is_compiling():
        return nn.functional.linear(x, weight, bias)
    if x.ndim != 2:
        return linear(x.reshape(-1, x.shape[-1]), weight, bias).view(*x.shape[:-1], len(weight))
    if not (_low.get() or _for_onednn(x, weight.T)):
        return nn.functional.linear(x, weight, bias)
    y = _Linear.apply(x, weight)
    return y if bias is None else y.add_(bias)


class Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor) -> Tensor:
        left = padded(x)
        right = lowered(weight)
        ctx.save_for_backward(left, right)
        # Detached, since autograd forbids changing in place a view that was made here.
        return matmul(left, right.T)[: len(x)].to(x.dtype).detach()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        x, weight = ctx.saved_tensors
        d_y = _with_rows(gradient, len(x), x.dtype)
        return matmul(d_y, weight)[: len(gradient)], matmul(d_y.T, x)
