"""Additive attention's scores, vᵀ tanh(q + k), on a CPU.

Each pair of positions takes d_k numbers. They are made in blocks that stay in the processor's
cache, and again in the backward pass. tanh(x) is 2 sigmoid(2x) - 1, and on AMD's processors torch's
sigmoid takes a tenth of the time of its tanh.
"""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

NUMBERS_IN_A_BLOCK = 1 << 19

Place = tuple[slice, int, slice]  # sentences, a head, and queries


def additive_scores(Q: Tensor, K: Tensor, v: Tensor) -> Tensor:
    """(B, h, n, d_k), (B, h, m, d_k), (h, d_k) -> (B, h, n, m)"""
    return 2 * _SigmoidScores.apply(2 * Q, 2 * K, v) - v.sum(dim=1)[:, None, None]


class _SigmoidScores(torch.autograd.Function):
    """vᵀ sigmoid(q + k)"""

    @staticmethod
    def forward(ctx: Any, Q: Tensor, K: Tensor, v: Tensor) -> Tensor:
        ctx.save_for_backward(Q, K, v)
        scores = Q.new_empty(*Q.shape[:3], K.shape[2])
        for (sentences, head, queries), hidden in _blocks(Q, K):
            scores[sentences, head, queries] = hidden @ v[head]
        return scores

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        Q, K, v = ctx.saved_tensors
        d_Q, d_K, d_v = torch.empty_like(Q), torch.zeros_like(K), torch.zeros_like(v)
        for (sentences, head, queries), hidden in _blocks(Q, K):
            d_scores = gradient[sentences, head, queries]
            d_v[head] += d_scores.flatten() @ hidden.flatten(0, 2)
            d_hidden = d_scores[..., None].expand_as(hidden)  # v is factored out of the sums.
            d_sum = torch.ops.aten.sigmoid_backward.grad_input(d_hidden, hidden, grad_input=hidden)
            d_Q[sentences, head, queries] = d_sum.sum(dim=2)
            d_K[sentences, head] += d_sum.sum(dim=1)
        return d_Q.mul_(v[:, None]), d_K.mul_(v[:, None]), d_v


def _blocks(Q: Tensor, K: Tensor) -> Iterator[tuple[Place, Tensor]]:
    """sigmoid(q + k) as (sentences, queries, m, d_k): some short sentences, or part of one."""
    B, h, n, d_k = Q.shape
    query_count = max(NUMBERS_IN_A_BLOCK // (K.shape[2] * d_k), 1)
    sentence_count = max(query_count // n, 1)
    for first in range(0, B, sentence_count):
        sentences = slice(first, first + sentence_count)
        for head in range(h):
            keys = K[sentences, head, None]
            for start in range(0, n, query_count):
                queries = slice(start, start + query_count)
                hidden = (Q[sentences, head, queries, None] + keys).sigmoid_()
                yield (sentences, head, queries), hidden
