"""Matmuls in 8-bit integers, for decoding on a CPU.

Each output of a weight matrix has a scale of its own, and so has each token's row of the input. So
no sentence's rounding depends on the others in its batch.
"""

import torch
from torch import Tensor, nn

from aiayn.base.errors import UserError
from aiayn.kernels.fixed_weights import fix_weights
from aiayn.models.packing import round_up

# Processors without VNNI add two products in 16 bits, which weights of 8 bits could overflow.
LARGEST_WEIGHT = 63
LARGEST_INPUT = 127
ZERO = 128  # Inputs are unsigned.
SMALLEST_RANGE = 1e-20  # A row of zeros needs a scale too.


def _scales(x: Tensor, largest: int) -> Tensor:
    """(rows, 1)"""
    return x.abs().amax(dim=1, keepdim=True).clamp_(min=SMALLEST_RANGE) / largest


def to_integers(x: Tensor) -> tuple[Tensor, Tensor]:
    """x is about (integers - ZERO) * scales. The integers may have further rows, of no meaning."""
    integers = torch.empty((_padded_count(len(x)), x.shape[1]), dtype=torch.uint8)
    scales = _scales(x, LARGEST_INPUT)
    integers[: len(x)] = (x / scales).add_(ZERO + 0.5)  # The conversion rounds down.
    return integers, scales


def _padded_count(rows: int) -> int:
    """oneDNN prepares and keeps a kernel for each shape, so each octave has only a few."""
    octave = 2 ** (rows.bit_length() - 1)
    return round_up(rows, max(min(octave, 16), octave // 8))


class Int8Matrix:
    """`F.linear` with a given weight, through oneDNN."""

    def __init__(self, weight: Tensor) -> None:
        scales = _scales(weight.detach(), LARGEST_WEIGHT)
        integers = (weight.detach() / scales).round_().to(torch.int8)
        zeros = torch.zeros(len(weight), dtype=torch.int64)
        self._weight = torch.ops.onednn.qlinear_prepack(integers, None), scales[:, 0], zeros
        self._outputs = len(weight)

    def __call__(self, x: Tensor, bias: Tensor | None = None) -> Tensor:
        shape = (*x.shape[:-1], self._outputs)
        x = x.reshape(-1, x.shape[-1])
        if not len(x):
            return x.new_empty(shape)
        integers, scales = to_integers(x)
        y = torch.ops.onednn.qlinear_pointwise(
            integers, 1.0, ZERO, *self._weight, None, 1.0, 0, torch.float32, "none", [], ""
        )[: len(x)]
        if bias is None:
            return y.mul_(scales).view(shape)
        return torch.addcmul(bias, y, scales, out=y).view(shape)


def quantize(model: nn.Module) -> None:
    """In place: the linear layers and the output projection of an accelerated model on the CPU."""
    try:
        Int8Matrix(torch.ones(8, 8))(torch.ones(1, 8))
    except (AttributeError, RuntimeError) as error:
        raise UserError(
            "int8 needs oneDNN's integer kernels, which this build of torch lacks. Translate "
            "without it, or use `aiayn export --format ctranslate2 --int8`."
        ) from error
    fix_weights(model, Int8Matrix)
