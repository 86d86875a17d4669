"""Equation 2 without its multiplications by zero.

The ReLU silences half of the hidden units at the start of a training, and about nine in ten at its
end. Five of the layer's six matrix multiplications, forwards and backwards, can skip those.
"""

from functools import cache
from threading import get_ident
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.autograd.function import once_differentiable

from aiayn.base.origin import cpuinfo
from aiayn.kernels.loops import arrays, uses_loops
from aiayn.kernels.products import lowers, product
from aiayn.kernels.sizes import SQUARE
from aiayn.models.transformer import FeedForward

FEWEST_ROWS = 100  # Fewer would not repay transposing W_2.
# The loops win below these shares of active units, against one thread of AVX2.
DENSEST, DENSEST_SAMPLED = 0.6, 0.4

Words = NDArray[np.uint64]


class SparseFeedForward(FeedForward):
    def forward(self, x: Tensor) -> Tensor:
        H = self.W_1(x).relu_()
        if not (uses_loops(H) and _suits(x, self.W_2.out_features)):
            return self.W_2(H)
        from aiayn.kernels.feed_forward_loops import mark_rows

        hidden, words = H.detach(), _no_words(*H.shape)
        density = mark_rows(*arrays(hidden), words) / H.numel()
        cost = density * _dense_speed() * torch.get_num_threads()
        if cost > DENSEST:
            return self.W_2(H)
        weights = self.W_1.weight, self.W_1.bias, self.W_2.weight, self.W_2.bias
        return _FromHidden.apply(hidden, words, cost <= DENSEST_SAMPLED, x, *weights)


def _suits(x: Tensor, outputs: int) -> bool:
    whole_squares = x.ndim == 2 and not (x.shape[1] % SQUARE or outputs % SQUARE)
    return whole_squares and len(x) >= FEWEST_ROWS and not lowers() and _dense_speed() > 0


@cache
def _dense_speed() -> int:
    """Of matrix multiplications, as a multiple of AVX2's. It is 0 where that is unknown."""
    flags = cpuinfo("flags").split()
    return 2 if "avx512f" in flags else 1 if "avx2" in flags else 0


def _no_words(rows: int, columns: int) -> Words:
    return np.zeros((-(-columns // SQUARE), rows), np.uint64)


@cache
def _square(thread: int) -> NDArray[np.float32]:
    return torch.empty((SQUARE, SQUARE), dtype=torch.float32).numpy()  # Torch aligns it.


def _times(A: NDArray[np.float32], words: Words, B: Tensor, bias: Tensor | None = None) -> Tensor:
    """A @ B + bias, where A counts as 0 outside `words`."""
    from aiayn.kernels.feed_forward_loops import multiply

    out = B.new_empty((len(A), B.shape[1]))
    start = np.zeros(B.shape[1], np.float32) if bias is None else bias.numpy()
    multiply(A, words, *arrays(B), start.reshape(1, -1), _square(get_ident()), out.numpy())
    return out


class _FromHidden(torch.autograd.Function):
    """H W_2 + b_2, for H = max(0, x W_1 + b_1). Its gradient is that of the whole layer."""

    @staticmethod
    def forward(
        ctx: Any, H: Tensor, words: Words, sampled: bool, x: Tensor, *weights: Tensor
    ) -> Tensor:
        W_1, _, W_2, b_2 = weights
        from_hidden = W_2.T.contiguous()  # (d_ff, d_model), as W_1 is stored
        ctx.save_for_backward(H, x, W_1, from_hidden)
        ctx.words, ctx.sampled = words, sampled
        return _times(H.numpy(), words, from_hidden, b_2)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_y: Tensor) -> tuple[Tensor | None, ...]:
        from aiayn.kernels.feed_forward_loops import add_sampled_product, mark_columns

        (H, x, W_1, from_hidden), words = ctx.saved_tensors, ctx.words
        if ctx.sampled:
            d_hidden, square = torch.zeros_like(H), _square(get_ident())
            add_sampled_product(*arrays(d_y), words, *arrays(from_hidden), square, d_hidden.numpy())
        else:
            d_hidden = product(d_y, from_hidden.T)
        # The ReLU's own gradient takes no pass, since all that follows skips its zeros.
        H, d_H = arrays(H, d_hidden)
        across, d_b_1 = _no_words(*H.T.shape), np.zeros(H.shape[1], np.float32)
        mark_columns(H, d_H, across, d_b_1)
        d_x, d_W_1 = _times(d_H, words, W_1), _times(d_H.T, across, x)
        d_W_2 = _times(H.T, across, d_y).T.contiguous()
        return None, None, None, d_x, d_W_1, torch.from_numpy(d_b_1), d_W_2, d_y.sum(dim=0)
