"""Faster twins of the paper's attention."""

import torch
from torch import Tensor
from torch.nn import functional as F

from aiayn.kernels.loops import uses_loops
from aiayn.kernels.sparse_attention import sparse_attention, suits_loops
from aiayn.models.transformer import MultiHeadAttention, ScaledDotProductAttention
from aiayn.models.views import View

# Up to this many scores in a head, two plain matrix multiplications beat torch's fused CPU kernel.
FEW_SCORES = 64 * 64
FP16_MASKED = -1e4  # The usual value would be infinite.


class FusedAttention(ScaledDotProductAttention):
    def forward(self, Q: Tensor, K: Tensor, V: Tensor, view: View) -> Tensor:
        if uses_loops(Q) and not (self.training and self.dropout.p) and suits_loops(view):
            return sparse_attention(Q, K, V, view, self.h)
        return super().forward(Q, K, V, view)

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
