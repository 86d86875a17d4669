"""Attention (section 3.2)."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from aiayn.compute.products import Linear
from aiayn.model.dropout import dropout
from aiayn.model.settings import ModelSettings
from aiayn.model.views import View

# Up to this many scores in a head, two plain products beat torch's fused CPU kernel.
FEW_SCORES = 64 * 64


def attention(Q: Tensor, K: Tensor, V: Tensor, mask: Tensor, dropout_rate: float = 0.0) -> Tensor:
    """Equation 1: softmax(Q Kᵀ / sqrt(d_k)) V.

    Q is (B, h, n, d_k), K is (B, h, m, d_k), V is (B, h, m, d_v), and the result (B, h, n, d_v).
    `mask` broadcasts to (B, h, n, m) and is added to the scores.
    """
    if _fused_is_faster(Q, K, dropout_rate):
        return F.scaled_dot_product_attention(Q, K, V, mask.to(Q.dtype), dropout_rate)
    d_k = Q.shape[-1]
    scores = Q @ K.mT / d_k**0.5 + mask  # (B, h, n, m)
    return dropout(scores.softmax(dim=-1), dropout_rate) @ V


def _fused_is_faster(Q: Tensor, K: Tensor, dropout_rate: float) -> bool:
    if torch.compiler.is_compiling() and Q.is_cpu:  # One program has to serve every size.
        return False
    return not Q.is_cpu or (Q.shape[2] * K.shape[2] > FEW_SCORES and not dropout_rate)


class MultiHeadAttention(nn.Module):
    """Section 3.2.2. Each W holds all h heads' matrices side by side, and has no bias."""

    def __init__(self, s: ModelSettings) -> None:
        super().__init__()
        self.h, self.dropout = s.h, s.attention_dropout
        self.W_Q = Linear(s.d_model, s.h * s.d_k, bias=False)
        self.W_K = Linear(s.d_model, s.h * s.d_k, bias=False)
        self.W_V = Linear(s.d_model, s.h * s.d_v, bias=False)
        self.W_O = Linear(s.h * s.d_v, s.d_model, bias=False)

    def forward(self, x: Tensor, memory: Tensor, view: View) -> Tensor:
        """`x` (T, d_model) attends over as much of `memory` as `view` lets it see."""
        Q, K, V = self._project(x, memory)
        queries, keys, mask = view
        Q = queries.split_heads(Q, self.h)  # (B, h, n, d_k)
        K = keys.split_heads(K, self.h)  # (B, h, m, d_k)
        V = keys.split_heads(V, self.h)  # (B, h, m, d_v)
        heads = attention(Q, K, V, mask, self.dropout if self.training else 0.0)
        return self.W_O(queries.join_heads(heads))  # (T, d_model)

    def _project(self, x: Tensor, memory: Tensor) -> tuple[Tensor, ...]:
        """x W_Q, memory W_K and memory W_V. On a GPU, those of one input are one product."""
        if x.is_cpu:
            return self.W_Q(x), self.W_K(memory), self.W_V(memory)
        if x is memory:
            return _joined(x, self.W_Q, self.W_K, self.W_V)
        return self.W_Q(x), *_joined(memory, self.W_K, self.W_V)


def _joined(x: Tensor, *projections: nn.Linear) -> tuple[Tensor, ...]:
    product = F.linear(x, torch.cat([W.weight for W in projections]))
    return product.split([W.out_features for W in projections], dim=1)
