"""Equation 1 on packed rows, by the compiled loops of attention_loops.py.

Torch pays for a matrix multiplication for each sentence and head, for padding, and in beam search
for the slots of other beams. The loops visit only the pairs of a query and a key that it sees.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.autograd.function import once_differentiable

from aiayn.kernels.loops import arrays
from aiayn.models.incremental import OwnCache, SourceCache, Step
from aiayn.models.packing import Packed
from aiayn.models.views import View

WIDEST = 48  # keys in a sentence. With more, matrix multiplications catch up.


class _Sight(NamedTuple):
    """Query i sees key `first_keys[i] + j` wherever `mask[mask_rows[i], j]` is 0."""

    mask: NDArray[np.float32]
    mask_rows: NDArray[np.int64]
    first_keys: NDArray[np.int64]


def suits_loops(view: View) -> bool:
    """Only with our own masks, which hide keys and add nothing else."""
    queries, keys = view.queries, view.keys
    if isinstance(queries, Step):
        return isinstance(keys, OwnCache | SourceCache) and view.hiding is keys.mask
    if isinstance(queries, Packed) and isinstance(keys, Packed) and keys.width <= WIDEST:
        return queries is keys if view.hiding is None else view.hiding is keys.padding_mask
    return False


def sparse_attention(Q: Tensor, K: Tensor, V: Tensor, view: View, h: int) -> Tensor:
    """As `Heads.forward`, for a view that `suits_loops`."""
    if isinstance(view.queries, Step):
        return _in_search(Q, K, V, view, view.queries, h)
    return _InSentences.apply(Q, K, V, view, h)


def _in_search(Q: Tensor, K: Tensor, V: Tensor, view: View, step: Step, h: int) -> Tensor:
    # As one head, so that a slot's features lie side by side: (B, 1, slots in use, features).
    K, V = view.keys.split_heads(K, 1), view.keys.split_heads(V, 1)
    B, _, used, features = K.shape
    room, beams = K.stride(0) // features, np.arange(len(Q))  # A sentence has room for more.
    K, V = (x.as_strided(((B - 1) * room + used, x.shape[3]), (x.shape[3], 1)) for x in (K, V))
    sentences = beams // step.beams
    mask_rows = beams if isinstance(view.keys, OwnCache) else sentences
    sight = _Sight(view.mask.flatten(0, 2).numpy(), mask_rows, sentences * room)
    return _attend(Q, K, V, sight, h, keeps_weights=False)[0]


def _attend(
    Q: Tensor, K: Tensor, V: Tensor, sight: _Sight, h: int, keeps_weights: bool
) -> tuple[Tensor, Tensor]:
    from aiayn.kernels.attention_loops import forward_loop

    if Q.shape[1] != K.shape[1]:
        raise ValueError("Queries and keys need the same number of features.")
    width = sight.mask.shape[1]
    P = Q.new_empty((len(Q) * width if keeps_weights else width, h))
    out, seen = Q.new_empty((len(Q), V.shape[1])), np.empty(width, np.int64)
    loop = forward_loop(h, K.shape[1] // h, V.shape[1] // h)
    loop(*arrays(Q, K, V), *sight, seen, P.numpy(), keeps_weights, out.numpy())
    return out, P


class _InSentences(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, Q: Tensor, K: Tensor, V: Tensor, view: Any, h: int) -> Tensor:
        queries, keys, causal = view.queries.lengths, view.keys.lengths, view.hiding is None
        if (len(Q), len(K), len(V), len(queries)) != (queries.sum(), *[keys.sum()] * 2, len(keys)):
            raise ValueError("Attention needs a row for each token of its view.")
        sentences = np.arange(len(queries)).repeat(queries)
        mask_rows = view.queries.positions.numpy() if causal else sentences
        first_keys = (keys.cumsum() - keys)[sentences]
        sight = _Sight(view.mask.flatten(0, 2).numpy(), mask_rows, first_keys)
        out, P = _attend(Q, K, V, sight, h, keeps_weights=True)
        ctx.save_for_backward(Q, K, V, P)
        ctx.sentences = queries.astype(np.int64), keys.astype(np.int64), causal
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
        from aiayn.kernels.attention_loops import backward_loop

        (Q, K, V, P), (queries, keys, _) = ctx.saved_tensors, ctx.sentences
        h, d_S = P.shape[1], Q.new_empty((queries.max(), keys.max()))
        gradients = [x.new_empty(x.shape) for x in (Q, K, V)]
        loop = backward_loop(h, K.shape[1] // h, V.shape[1] // h)
        loop(*arrays(Q, K, V), *ctx.sentences, *arrays(P, d_out, d_S, *gradients))
        return *gradients, None, None
