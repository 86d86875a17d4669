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

from aiayn.kernels.dropout import Dropout
from aiayn.kernels.matmul import Linear, linear
from aiayn.models.packing import Packed, View
from aiayn.models.transformer import MultiHeadAttention, ScaledDotProductAttention

M = TypeVar("M", bound=nn.Module)

_PROJECTIONS = {f"W_{name}.weight" for name in "QKVO"}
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


# Up to this many scores in a head, two plain matrix multiplications beat torch's fused CPU kernel.
FEW_SCORES = 64 * 64
FP16_MASKED = -1e4  # The usual value would be infinite.


class FusedAttention(ScaledDotProductAttention):
    def attend(self, Q: Tensor, K: Tensor, V: Tensor, mask: Tensor) -> Tensor:
        rate = self.dropout.p if self.training else 0.0
        if _fused_is_faster(Q, K, rate):
            return fused_attention(Q, K, V, mask, rate)
        return super().attend(Q, K, V, mask)


def fused_attention(Q: Tensor, K: Tensor, V: Tensor, mask: Tensor, rate: float = 0.0) -> Tensor:
    if Q.dtype == torch.float16:
        mask = mask.clamp(min=FP16_MASKED)
    return F.scaled_dot_product_attention(Q, K, V, mask.to(Q.dtype), rate)


def _fused_is_faster(Q: Tensor, K: Tensor, dropout_rate: float) -> bool:
    if torch.compiler.is_compiling() and Q.is_cpu:  # One program has to serve every size.
        return False
    return not Q.is_cpu or (Q.shape[2] * K.shape[2] > FEW_SCORES and not dropout_rate)


class JoinedProjections(MultiHeadAttention):
    """For a GPU: the projections of one input are one matrix multiplication."""

    def project(self, x: Tensor, memory: Tensor) -> tuple[Tensor, ...]:
        return joined_projections(self, x, memory)


def joined_projections(block: MultiHeadAttention, x: Tensor, memory: Tensor) -> tuple[Tensor, ...]:
    if x is memory:
        return _joined(x, block.W_Q.weight, block.W_K.weight, block.W_V.weight)
    return block.W_Q(x), *_joined(memory, block.W_K.weight, block.W_V.weight)


def _joined(x: Tensor, *weights: Tensor) -> tuple[Tensor, ...]:
    return F.linear(x, torch.cat(weights)).split([weight.shape[0] for weight in weights], dim=1)
