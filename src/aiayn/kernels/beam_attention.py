"""A decoder's self-attention during beam search on a CPU, over each beam's own ancestors alone.

The plain way scores all k beams' slots and masks all but one in k, in a tiny matmul for each
sentence and head. Here the scores are a sampled matmul, and the weighted sum is an embedding bag.
Both look their rows up in a `History`, so nothing is masked or moved.

B is the number of sentences.
"""

import warnings

import torch
from torch import Tensor
from torch.nn import functional as F

from aiayn.kernels.accelerate import SHORTEST_FAST_ROW, FusedAttention, same_code
from aiayn.models.incremental import History, OwnCache
from aiayn.models.packing import View
from aiayn.models.protocol import Seq2Seq, device_of


def accelerate_search(model: Seq2Seq) -> None:
    """In place, after `accelerate`."""
    # With a window the cache is a ring, while a history only grows.
    if device_of(model).type != "cpu" or model.settings.window is not None:
        return
    with warnings.catch_warnings(action="ignore"):  # Torch calls its first sparse tensor a beta.
        torch.ones(1, 1).to_sparse_csr()
    for module in model.modules():
        if type(module) is FusedAttention and same_code(
            module.forward, BeamAttention.plain_forward
        ):
            module.__class__ = BeamAttention


class BeamAttention(FusedAttention):
    def plain_forward(self, Q: Tensor, K: Tensor, V: Tensor, view: View) -> Tensor:
        Q = view.queries.split_heads(Q, self.h)
        K = view.keys.split_heads(K, self.h)
        V = view.keys.split_heads(V, self.h)
        return view.queries.join_heads(self.attend(Q, K, V, view.mask))

    def forward(self, Q: Tensor, K: Tensor, V: Tensor, view: View) -> Tensor:
        cache = view.keys
        # A user's model may bring a mask of its own, or keep dropout on.
        if isinstance(cache, OwnCache) and view.hiding is cache.mask and not self.dropout.training:
            return _attend_to_ancestors(Q, K, V, cache.history, self.h)
        return self.plain_forward(Q, K, V, view)


def _attend_to_ancestors(Q: Tensor, K: Tensor, V: Tensor, history: History, h: int) -> Tensor:
    """Equation 1. The inputs and the result are this step's: (B * beams, h * d)."""
    queries = _by_head(Q, h)
    keys = _by_head(history.extended(K), h)
    values = _by_head(history.extended(V), h)
    count, steps = history.rows_for(h).shape
    ancestors = history.rows_for(h).flatten()
    starts = torch.arange(0, count * steps + 1, steps, dtype=ancestors.dtype)  # of each query's

    zeros = Q.new_zeros(count * steps)
    shape = count, keys.shape[0]
    scores = torch.sparse_csr_tensor(starts, ancestors, zeros, shape, check_invariants=False)
    torch.sparse.sampled_addmm(scores, queries, keys.T, alpha=keys.shape[1] ** -0.5, out=scores)
    weights = _softmax(scores.values().view(count, steps)).flatten()
    sums = F.embedding_bag(
        ancestors, values, starts, mode="sum", per_sample_weights=weights, include_last_offset=True
    )
    return sums.view(Q.shape[0], -1)


def _by_head(x: Tensor, h: int) -> Tensor:
    """(rows, h * d) -> (rows * h, d)"""
    return x.reshape(x.shape[0] * h, -1)


def _softmax(scores: Tensor) -> Tensor:
    """Of each row. Short rows are faster as columns."""
    if scores.shape[1] >= SHORTEST_FAST_ROW:
        return scores.softmax(dim=1)
    return scores.T.softmax(dim=0).T
