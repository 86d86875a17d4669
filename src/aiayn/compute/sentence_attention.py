"""Equation 1 on packed sentences, as one GPU kernel for each direction.

Torch's fused kernels work on tiles of 64 or 128 positions, most of which a sentence leaves empty.
Here one program takes one head of one sentence, in small tiles, straight from the packed rows.
The softmax is accumulated over the tiles of keys, as in FlashAttention (Dao et al. 2022).

`model.attention.attention` is the plain twin. Importing this module needs Triton.
"""

# Triton reads the annotations of a kernel's arguments, and knows no Python types.
# mypy: disable-error-code="no-untyped-def, untyped-decorator"

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

TILE, WARPS = 32, 2


@triton.jit
def _span(starts):
    """This program's sentence: its first row, and the one after its last."""
    own = starts + tl.program_id(0)
    return tl.load(own).to(tl.int32), tl.load(own + 1).to(tl.int32)


@triton.jit
def _places(x, stride, rows, end, D: tl.constexpr):
    """The addresses of this program's head in these rows, and which of them exist."""
    columns = tl.arange(0, D)[None, :]
    return x + rows[:, None] * stride + tl.program_id(1) * D + columns, rows[:, None] < end


@triton.jit
def _load(x, stride, rows, end, D: tl.constexpr):
    places, real = _places(x, stride, rows, end, D)
    return tl.load(places, mask=real, other=0.0)


@triton.jit
def _store(x, tile, rows, end, D: tl.constexpr):
    places, real = _places(x, tl.num_programs(1) * D, rows, end, D)
    tl.store(places, tile.to(x.dtype.element_ty), mask=real)


@triton.jit
def _scores(q, k, queries, keys, key_end, CAUSAL: tl.constexpr, D: tl.constexpr):
    seen = keys[None, :] < key_end
    if CAUSAL:
        seen = seen & (keys[None, :] <= queries[:, None])
    return tl.where(seen, tl.dot(q, tl.trans(k)) * D**-0.5, float("-inf"))


@triton.jit
def _forward(
    Q, K, V, out, log_totals, query_starts, key_starts, q_stride, k_stride, v_stride,
    CAUSAL: tl.constexpr, D: tl.constexpr, TILE: tl.constexpr,
):  # fmt: skip
    query_start, query_end = _span(query_starts)
    key_start, key_end = _span(key_starts)
    for first_query in range(query_start, query_end, TILE):
        queries = first_query + tl.arange(0, TILE)
        q = _load(Q, q_stride, queries, query_end, D)
        top = tl.full([TILE], float("-inf"), tl.float32)
        total, mixed = tl.zeros([TILE], tl.float32), tl.zeros([TILE, D], tl.float32)
        for first_key in range(key_start, first_query + 1 if CAUSAL else key_end, TILE):
            keys = first_key + tl.arange(0, TILE)
            k, v = _load(K, k_stride, keys, key_end, D), _load(V, v_stride, keys, key_end, D)
            scores = _scores(q, k, queries, keys, key_end, CAUSAL, D)
            new_top = tl.maximum(top, tl.max(scores, axis=1))
            odds, fading = tl.exp(scores - new_top[:, None]), tl.exp(top - new_top)
            total = total * fading + tl.sum(odds, axis=1)
            mixed = mixed * fading[:, None] + tl.dot(odds.to(v.dtype), v)
            top = new_top
        total = tl.maximum(total, 1.0)  # It is less only where there is no key.
        _store(out, mixed / total[:, None], queries, query_end, D)
        _store(log_totals, (top + tl.log(total))[:, None], queries, query_end, 1)


@triton.jit
def _query_side(Q, out, d_out, log_totals, q_stride, queries, end, D: tl.constexpr):
    """What the backward pass needs of a tile of queries."""
    h = tl.num_programs(1)
    d_o, o = _load(d_out, h * D, queries, end, D), _load(out, h * D, queries, end, D)
    mean = tl.sum(d_o.to(tl.float32) * o.to(tl.float32), axis=1)[:, None]
    return _load(Q, q_stride, queries, end, D), d_o, mean, _load(log_totals, h, queries, end, 1)


@triton.jit
def _backward(
    Q, K, V, out, log_totals, d_out, d_Q, d_K, d_V, query_starts, key_starts,
    q_stride, k_stride, v_stride, CAUSAL: tl.constexpr, D: tl.constexpr, TILE: tl.constexpr,
):  # fmt: skip
    """The weights are computed twice, so that every sum stays in one program and in one order."""
    query_start, query_end = _span(query_starts)
    key_start, key_end = _span(key_starts)
    for first_query in range(query_start, query_end, TILE):
        queries = first_query + tl.arange(0, TILE)
        q, d_o, mean, log_total = _query_side(
            Q, out, d_out, log_totals, q_stride, queries, query_end, D
        )
        d_q = tl.zeros([TILE, D], tl.float32)
        for first_key in range(key_start, first_query + 1 if CAUSAL else key_end, TILE):
            keys = first_key + tl.arange(0, TILE)
            k, v = _load(K, k_stride, keys, key_end, D), _load(V, v_stride, keys, key_end, D)
            weights = tl.exp(_scores(q, k, queries, keys, key_end, CAUSAL, D) - log_total)
            d_q += tl.dot((weights * (tl.dot(d_o, tl.trans(v)) - mean)).to(k.dtype), k)
        _store(d_Q, d_q * D**-0.5, queries, query_end, D)
    for first_key in range(key_start, key_end, TILE):
        keys = first_key + tl.arange(0, TILE)
        k, v = _load(K, k_stride, keys, key_end, D), _load(V, v_stride, keys, key_end, D)
        d_k, d_v = tl.zeros([TILE, D], tl.float32), tl.zeros([TILE, D], tl.float32)
        for first_query in range(first_key if CAUSAL else query_start, query_end, TILE):
            queries = first_query + tl.arange(0, TILE)
            q, d_o, mean, log_total = _query_side(
                Q, out, d_out, log_totals, q_stride, queries, query_end, D
            )
            weights = tl.exp(_scores(q, k, queries, keys, key_end, CAUSAL, D) - log_total)
            d_scores = weights * (tl.dot(d_o, tl.trans(v)) - mean)
            d_v += tl.dot(tl.trans(weights.to(v.dtype)), d_o)
            d_k += tl.dot(tl.trans(d_scores.to(q.dtype)), q)
        _store(d_K, d_k * D**-0.5, keys, key_end, D)
        _store(d_V, d_v, keys, key_end, D)


def sentence_attention(
    Q: Tensor, K: Tensor, V: Tensor, query_starts: Tensor, key_starts: Tensor, h: int, causal: bool
) -> Tensor:
    """Q is (queries, h * d), K and V are (keys, h * d), and the result has the shape of Q.

    Sentence i has the rows from `starts[i]` up to `starts[i + 1]`. `d` is a power of two, and at
    least 16. With `causal`, queries and keys are the same tokens.
    """
    return _attend(Q, K, V, query_starts, key_starts, h, causal)[0]


def _launch(kernel: Any, tensors: tuple[Tensor, ...], h: int, causal: bool) -> None:
    (Q, K, V), sentences = tensors[:3], len(tensors[-1]) - 1
    strides, d = (Q.stride(0), K.stride(0), V.stride(0)), Q.shape[1] // h
    kernel[sentences, h](*tensors, *strides, causal, d, TILE, num_warps=WARPS, num_stages=1)


@torch.library.custom_op("aiayn::attend", mutates_args=())
def _attend(
    Q: Tensor, K: Tensor, V: Tensor, query_starts: Tensor, key_starts: Tensor, h: int, causal: bool
) -> tuple[Tensor, Tensor]:
    results = _new_results(Q, K, V, query_starts, key_starts, h, causal)
    _launch(_forward, (Q, K, V, *results, query_starts, key_starts), h, causal)
    return results


@_attend.register_fake
def _new_results(
    Q: Tensor, K: Tensor, V: Tensor, query_starts: Tensor, key_starts: Tensor, h: int, causal: bool
) -> tuple[Tensor, Tensor]:
    return Q.new_empty(Q.shape), Q.new_empty((Q.shape[0], h), dtype=torch.float32)


@torch.library.custom_op("aiayn::attend_backward", mutates_args=())
def _attend_backward(
    saved: list[Tensor], d_out: Tensor, h: int, causal: bool
) -> tuple[Tensor, Tensor, Tensor]:
    gradients = _new_gradients(saved, d_out, h, causal)
    _launch(_backward, (*saved[:5], d_out.contiguous(), *gradients, *saved[5:]), h, causal)
    return gradients


@_attend_backward.register_fake
def _new_gradients(
    saved: list[Tensor], d_out: Tensor, h: int, causal: bool
) -> tuple[Tensor, Tensor, Tensor]:
    Q, K, V = saved[:3]
    return Q.new_empty(Q.shape), K.new_empty(K.shape), V.new_empty(V.shape)


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    Q, K, V, query_starts, key_starts, ctx.h, ctx.causal = inputs
    ctx.save_for_backward(Q, K, V, *output, query_starts, key_starts)


def _gradients(ctx: Any, d_out: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
    found = _attend_backward(list(ctx.saved_tensors), d_out, ctx.h, ctx.causal)
    return *found, None, None, None, None


_attend.register_autograd(_gradients, setup_context=_save)
