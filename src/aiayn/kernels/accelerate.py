"""Swapping a built model's parts for faster ones, which have the same weights.

Someone may have edited a part, or replaced it. So only the very classes below are swapped, and one
of ours only while its code is the code that the fast version stands for.
"""

import dis
import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_map_only

from aiayn.kernels.additive import additive_scores
from aiayn.kernels.dropout import Dropout
from aiayn.kernels.matmul import Linear, linear
from aiayn.models.transformer import MultiHeadAttention, ScaledDotProductAttention
from aiayn.models.variants import AdditiveAttention, RotaryPositions

M = TypeVar("M", bound=nn.Module)

# Up to this many scores in a head, two plain matmuls beat torch's fused CPU kernel.
FEW_SCORES = 64 * 64
# Torch's CPU softmax is several times slower on rows that do not fill a vector register.
SHORTEST_FAST_ROW = 16
LOG2_E = math.log2(math.e)
FP16_MASKED = -1e4  # The usual value would be infinite.

_OTHER_MATMULS = (nn.Conv1d, nn.Conv2d, nn.RNNBase, nn.RNNCellBase, nn.MultiheadAttention)


@torch.no_grad()
def accelerate(model: M) -> M:
    """In place, and once the model is on its device."""
    output_weight = _output_weight(model)
    if output_weight is not None:
        vars(model)["logits"] = OutputProjection(output_weight)
    for module in model.modules():
        if type(module) is nn.Linear:
            module.__class__ = Linear
        elif type(module) is nn.Dropout:
            module.__class__ = Dropout
        elif type(module) is ScaledDotProductAttention and FusedAttention.can_replace(module):
            module.__class__ = FusedAttention
        elif type(module) is MultiHeadAttention and JoinedProjections.can_replace(module):
            module.__class__ = JoinedProjections
        elif type(module) is RotaryPositions and same_code(module.turn, ComplexTurn.stands_for):
            module.__class__ = ComplexTurn
        elif type(module) is AdditiveAttention and BlockedAdditive.can_replace(module):
            module.__class__ = BlockedAdditive
        elif isinstance(module, nn.RNNBase):
            vars(module)["forward"] = partial(_forward_in_fp32, module)
    return model


def same_code(one: Callable[..., Any], other: Callable[..., Any]) -> bool:
    """Whether two functions differ in no more than layout, comments and annotations.

    Comparing their results would miss an edit that acts only in training, or only now and then.
    """

    def instructions(function: Callable[..., Any]) -> list[tuple[str, object]]:
        return [(step.opname, step.argval) for step in dis.get_instructions(function)]

    return hasattr(one, "__code__") and instructions(one) == instructions(other)


class FusedAttention(ScaledDotProductAttention):
    """Equation 1, in whichever way is fastest for the device and the sizes."""

    def stands_for(self, Q: Tensor, K: Tensor, V: Tensor, mask: Tensor) -> Tensor:
        d_k = Q.shape[-1]
        scores = Q @ K.mT / d_k**0.5 + mask
        return self.dropout(scores.softmax(dim=-1)) @ V

    @classmethod
    def can_replace(cls, heads: ScaledDotProductAttention) -> bool:
        plain_dropout = type(getattr(heads, "dropout", None)) in (nn.Dropout, Dropout)
        return plain_dropout and same_code(heads.attend, cls.stands_for)

    def attend(self, Q: Tensor, K: Tensor, V: Tensor, mask: Tensor) -> Tensor:
        rate = self.dropout.p if self.dropout.training else 0.0
        if not Q.is_cpu:
            return _fused_attention(Q, K, V, mask, rate)
        # A compiled program has to serve every size, and only `self.dropout` is seeded by thread.
        if torch.compiler.is_compiling() or rate:
            return super().attend(Q, K, V, mask)
        if Q.shape[2] * K.shape[2] > FEW_SCORES:
            return _fused_attention(Q, K, V, mask, rate)
        if Q.shape[:2] == K.shape[:2] == V.shape[:2] and mask.ndim == Q.ndim == 4:
            return _short_attention(Q, K, V, mask)
        return super().attend(Q, K, V, mask)  # A user's model may count on broadcasting.


def _fused_attention(Q: Tensor, K: Tensor, V: Tensor, mask: Tensor, rate: float) -> Tensor:
    if Q.dtype == torch.float16:
        mask = mask.clamp(min=FP16_MASKED)
    return F.scaled_dot_product_attention(Q, K, V, mask.to(Q.dtype), rate)


def _short_attention(Q: Tensor, K: Tensor, V: Tensor, mask: Tensor) -> Tensor:
    B, h, n, d_k = Q.shape
    mask = mask.to(Q.dtype).expand(B, h, -1, -1)
    Q, K, V, mask = (x.flatten(0, 1) for x in (Q, K, V, mask))  # (B * h, rows, columns)
    if K.shape[1] >= SHORTEST_FAST_ROW:
        scores = torch.baddbmm(mask, Q, K.mT, alpha=d_k**-0.5)
        return scores.softmax(dim=-1).bmm(V).view(B, h, n, -1)
    # In bits, since exp2 is much cheaper than exp.
    scores = torch.baddbmm(mask, Q, K.mT, beta=LOG2_E, alpha=LOG2_E * d_k**-0.5)
    odds = scores.sub_(scores.detach().amax(dim=-1, keepdim=True)).exp2_()
    return (odds.bmm(V) / odds.sum(dim=-1, keepdim=True)).view(B, h, n, -1)


class BlockedAdditive(AdditiveAttention):
    """For a CPU: the scores are made in blocks that fit its cache."""

    def stands_for(self, Q: Tensor, K: Tensor) -> Tensor:
        hidden = (Q[:, :, :, None] + K[:, :, None]).tanh()
        return (hidden.flatten(2, 3) @ self.v[:, :, None]).view(hidden.shape[:4])

    @classmethod
    def can_replace(cls, heads: AdditiveAttention) -> bool:
        return same_code(heads.scores, cls.stands_for)

    def scores(self, Q: Tensor, K: Tensor) -> Tensor:
        return additive_scores(Q, K, self.v) if self._suits(Q, K) else super().scores(Q, K)

    def numbers_kept(self, Q: Tensor, K: Tensor) -> int:
        return 0 if self._suits(Q, K) else super().numbers_kept(Q, K)

    def _suits(self, Q: Tensor, K: Tensor) -> bool:
        if not Q.is_cpu or torch.compiler.is_compiling():
            return False
        # A user's model may count on broadcasting.
        return Q.shape[:2] == K.shape[:2] and Q.dtype == K.dtype == self.v.dtype


class JoinedProjections(MultiHeadAttention):
    """For a GPU: the projections of one input are one matmul."""

    def stands_for(self, x: Tensor, memory: Tensor) -> tuple[Tensor, ...]:
        return self.W_Q(x), self.W_K(memory), self.W_V(memory)

    @classmethod
    def can_replace(cls, block: MultiHeadAttention) -> bool:
        if not same_code(block.project, cls.stands_for):
            return False
        layers = block.W_Q, block.W_K, block.W_V
        return all(_is_one_matrix(layer) and layer.weight.is_cuda for layer in layers)

    def project(self, x: Tensor, memory: Tensor) -> tuple[Tensor, ...]:
        if x is memory:
            return _joined(x, self.W_Q.weight, self.W_K.weight, self.W_V.weight)
        return self.W_Q(x), *_joined(memory, self.W_K.weight, self.W_V.weight)


def _is_one_matrix(layer: nn.Module) -> bool:
    names = [name for name, _ in layer.named_parameters()]
    return type(layer) in (nn.Linear, Linear) and names == ["weight"]


def _joined(x: Tensor, *weights: Tensor) -> tuple[Tensor, ...]:
    return F.linear(x, torch.cat(weights)).split([weight.shape[0] for weight in weights], dim=1)


class ComplexTurn(RotaryPositions):
    """A pair of features is a complex number, and turning it is one multiplication."""

    def stands_for(self, pairs: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        even, odd = pairs.unbind(3)
        return torch.stack([even * cos - odd * sin, even * sin + odd * cos], dim=3)

    def turn(self, pairs: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        # Half precision has no complex numbers to speak of, and nor has torch's compiler.
        if pairs.dtype != cos.dtype or torch.compiler.is_compiling():
            return super().turn(pairs, cos, sin)
        numbers = torch.view_as_complex(pairs.contiguous())
        return torch.view_as_real(numbers * torch.complex(cos, sin))


class OutputProjection:
    """A model's `logits`, if that is one matrix without a bias. The fused loss takes `weight`."""

    def __init__(self, weight: nn.Parameter) -> None:
        self.weight = weight

    def __call__(self, y: Tensor) -> Tensor:
        return linear(y, self.weight)


def _output_weight(model: nn.Module) -> nn.Parameter | None:
    """W, if `model.logits(y)` is `F.linear(y, W)` and no more, in training and out of it."""
    was_training = model.training
    in_training = _traced_weight(model.train())
    in_evaluation = _traced_weight(model.eval())
    model.train(was_training)
    return in_training if in_training is in_evaluation else None


def _traced_weight(model: Any) -> nn.Parameter | None:
    y = torch.empty(0)
    with suppress(Exception), _OneLinear() as trace:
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
        has_more_arguments = kwargs or any(argument is not None for argument in args[2:])
        if func is not F.linear or has_more_arguments or self.input is not None:
            raise LookupError
        self.input, self.weight = args[:2]
        return self.result


def fp32_layers(model: nn.Module, autocast: bool) -> list[str]:
    """The kinds of layer whose matmuls a low precision does not reach."""
    kinds = nn.RNNBase if autocast else _OTHER_MATMULS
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
