"""Swapping a built model's parts for their faster twins, which have the same weights.

Someone may have edited a part, or replaced it. So only the very classes below are swapped, and one
of ours only after it has given its twin's result.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_map_only

from aiayn.kernels.attention import (
    FusedAttention,
    JoinedProjections,
    fused_attention,
    joined_projections,
)
from aiayn.kernels.dropout import Dropout
from aiayn.kernels.feed_forward import SparseFeedForward
from aiayn.kernels.products import Linear, linear
from aiayn.models.packing import Packed
from aiayn.models.transformer import FeedForward, MultiHeadAttention, ScaledDotProductAttention
from aiayn.models.views import View

M = TypeVar("M", bound=nn.Module)

_PROJECTIONS = {f"W_{name}.weight" for name in "QKVO"}
_FEED_FORWARD = {f"W_{number}.{kind}" for number in "12" for kind in ("weight", "bias")}
_OTHER_PRODUCTS = (nn.Conv1d, nn.Conv2d, nn.RNNBase, nn.RNNCellBase, nn.MultiheadAttention)


class OutputProjection:
    """A model's `logits`, if that is one matrix without a bias. The fused loss takes `weight`."""

    def __init__(self, weight: nn.Parameter) -> None:
        self.weight = weight

    def __call__(self, y: Tensor) -> Tensor:
        return linear(y, self.weight)


@torch.no_grad()
def accelerate(model: M) -> M:
    """In place, and once the model is on its device."""
    if hasattr(model, "logits") and (weight := _output_weight(model)) is not None:
        vars(model)["logits"] = OutputProjection(weight)
    for module in model.modules():
        if type(module) is nn.Linear:
            module.__class__ = Linear
        elif type(module) is nn.Dropout:
            module.__class__ = Dropout
        elif type(module) is ScaledDotProductAttention and _is_equation_1(module):
            module.__class__ = FusedAttention
        elif type(module) is FeedForward and _is_equation_2(module):
            module.__class__ = SparseFeedForward
        elif type(module) is MultiHeadAttention and _projects_plainly_on_a_gpu(module):
            module.__class__ = JoinedProjections
        elif isinstance(module, nn.RNNBase):
            vars(module)["forward"] = partial(_forward_in_fp32, module)
    return model


def fp32_layers(model: nn.Module, autocast: bool) -> list[str]:
    """The kinds of layer whose matrix multiplications a low precision does not reach."""
    kinds = nn.RNNBase if autocast else _OTHER_PRODUCTS
    return sorted({type(m).__name__ for m in model.modules() if isinstance(m, kinds)})


def _forward_in_fp32(layer: nn.RNNBase, *inputs: Any, **named: Any) -> Any:
    """Autocast runs cuDNN's recurrent layers in fp16 even when asked for bf16. The loss is then
    not scaled, and small gradients would vanish.
    """

    def widened(x: Tensor) -> Tensor:
        return x.float() if x.dtype in (torch.float16, torch.bfloat16) else x

    inputs, named = tree_map_only(Tensor, widened, (inputs, named))
    with torch.autocast(next(layer.parameters()).device.type, enabled=False):
        return type(layer).forward(layer, *inputs, **named)


def _is_equation_1(heads: ScaledDotProductAttention) -> bool:
    if list(heads.parameters()):
        return False
    Q, K, V = 3 * _random(3, 2, heads.h, 8, 8)
    text, mask = Packed.of([[0] * 8] * 2, Q.device), 3 * _random(2, heads.h, 8, 8)
    training = heads.training
    found = heads.eval()(*map(text.join_heads, (Q, K, V)), View(text, text, mask))
    heads.train(training)
    return torch.allclose(found, text.join_heads(fused_attention(Q, K, V, mask)), atol=1e-3)


def _is_equation_2(block: FeedForward) -> bool:
    """Only a CPU has a twin for it. It is tried as in training, where dropout would show."""
    if {name for name, _ in block.named_parameters()} != _FEED_FORWARD:
        return False
    W_1, W_2 = block.W_1, block.W_2
    if {type(layer) for layer in block.children()} != {nn.Linear} or not W_1.weight.is_cpu:
        return False
    x, training = 10 * _random(8, W_1.in_features).to(W_1.weight), block.training
    found = block.train()(x)
    block.train(training)
    expected = F.linear(F.linear(x, W_1.weight, W_1.bias).relu(), W_2.weight, W_2.bias)
    return found.shape == expected.shape and torch.allclose(found, expected)


def _projects_plainly_on_a_gpu(block: MultiHeadAttention) -> bool:
    if {name for name, _ in block.named_parameters()} != _PROJECTIONS:
        return False
    if not block.W_Q.weight.is_cuda:
        return False
    x, memory = _random(2, 4, block.W_Q.weight.shape[1]).to(block.W_Q.weight.device)
    both = zip(block.project(x, memory), joined_projections(block, x, memory), strict=True)
    return all(torch.allclose(plain, joined, atol=1e-3) for plain, joined in both)


def _random(*shape: int) -> Tensor:
    return torch.randn(shape, generator=torch.Generator().manual_seed(0))


def _output_weight(model: Any) -> nn.Parameter | None:
    """W, if `model.logits(y)` calls `F.linear(y, W)`, returns that, and does nothing else."""
    y, trace = torch.empty(0), _OneLinear()
    with suppress(Exception), trace:
        result = model.logits(y)
        if result is trace.result and trace.input is y and isinstance(trace.weight, nn.Parameter):
            return trace.weight
    return None


class _OneLinear(TorchFunctionMode):
    """Notes the arguments of one `F.linear` without a bias, and refuses any other operation."""

    def __init__(self) -> None:
        self.input: object = None
        self.weight: object = None
        self.result = object()

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if (
            func is not F.linear
            or kwargs
            or args[2:] not in ((), (None,))
            or self.input is not None
        ):
            raise LookupError
        self.input, self.weight = args[:2]
        return self.result
