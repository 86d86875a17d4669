"""Matmuls whose weights no longer change, and so can be laid out once for their kernel."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from aiayn.kernels.accelerate import OutputProjection
from aiayn.kernels.matmul import Linear, linear, padded, prefers_onednn

# Below this, torch's default is done before oneDNN has found its kernel.
PACKED_MULTIPLY_ADDS = 1 << 20
# Packed weights are a second copy. The paper's base gets one, and its big does not.
MOST_PACKED_PARAMETERS = 100_000_000
USUAL_ROWS = 512  # of an input, for which oneDNN chooses the layout

Matrix = Callable[..., Tensor]  # `F.linear` without its weight: it takes x, and perhaps a bias


class FixedLinear(nn.Linear):
    matrix: Matrix

    def forward(self, input: Tensor) -> Tensor:
        return self.matrix(input, self.bias)


def fix_weights(model: nn.Module, prepare: Callable[[Tensor], Matrix]) -> None:
    """In place: the linear layers and the output projection of an accelerated model."""
    logits = vars(model).get("logits")
    if isinstance(logits, OutputProjection):
        vars(model)["logits"] = prepare(logits.weight)
    for module in model.modules():
        if type(module) is Linear:
            vars(module)["matrix"] = prepare(module.weight)
            module.__class__ = FixedLinear  # type: ignore[assignment]


def pack_weights(model: nn.Module) -> None:
    """Where oneDNN multiplies. It would otherwise copy a weight into blocks at every call."""
    parameters = list(model.parameters())
    is_small = sum(map(torch.numel, parameters)) <= MOST_PACKED_PARAMETERS
    if prefers_onednn() and is_small and all(one.is_cpu for one in parameters):
        fix_weights(model, PackedMatrix)


class PackedMatrix:
    """`F.linear` with a given weight, which is packed when it is first needed."""

    def __init__(self, weight: Tensor) -> None:
        self._weight = weight

    def __call__(self, x: Tensor, bias: Tensor | None = None) -> Tensor:
        if x.numel() * self._weight.shape[0] < PACKED_MULTIPLY_ADDS:
            return F.linear(x, self._weight, bias)
        if x.ndim != 2 or x.dtype != torch.float32 or torch.is_grad_enabled():
            return linear(x, self._weight, bias)
        y = torch.ops.mkldnn._linear_pointwise(padded(x), self._packed, bias, "none", [], "")
        return y[: x.shape[0]]

    @cached_property
    def _packed(self) -> Tensor:
        return torch.ops.mkldnn._reorder_linear_weight(self._weight.detach(), USUAL_ROWS)

    def __getstate__(self) -> dict[str, Any]:
        """Torch can neither copy nor pickle a packed tensor."""
        return {"_weight": self._weight}
