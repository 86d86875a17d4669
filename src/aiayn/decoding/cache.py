"""The Transformer's decoder, one position at a time, with a key/value cache.

B is the number of sentences still being searched, and k the number of beams for each.

Beams change places at every step, yet the cache never moves with them. A sentence keeps the keys
and values of all its beams in one row, k slots a step, and each beam sees its own ancestors' slots
through a mask. Only that small mask is reordered. With a window, the row is a ring: each step
takes the slots of the one that has just gone out of sight.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import torch
from torch import Tensor

from aiayn.compute.products import linear
from aiayn.model.attention import MultiHeadAttention, attention
from aiayn.model.layers import DecoderLayer
from aiayn.model.packing import MASKED, Packed
from aiayn.model.transformer import Transformer


@dataclass(frozen=True)
class _LayerCache:
    W_QKV: Tensor  # self-attention's three projections, for one product
    keys: Tensor  # (B, h, steps * k, d_k), allocated once
    values: Tensor  # (B, h, steps * k, d_v)
    source_keys: Tensor  # (B, h, source length, d_k): once a sentence, not once a beam
    source_values: Tensor  # (B, h, source length, d_v)


class CachedDecoder:
    """Encodes `sources` when made, then serves `beam_search` for at most `steps` steps."""

    def __init__(
        self, model: Transformer, sources: Sequence[Sequence[int]], k: int, steps: int
    ) -> None:
        s, self.device = model.settings, model.embedding.device
        self._model, self._k, self._position = model, k, 0
        self._ring = steps = steps if s.window is None else min(steps, s.window + 1)
        source = Packed.of(sources, self.device)
        memory = model.encode(source)
        self._layers = cast(list[DecoderLayer], list(model.decoder))
        self._caches = [
            _LayerCache(
                _joined_projections(layer.self_attention),
                memory.new_empty(source.count, s.h, steps * k, s.d_k),
                memory.new_empty(source.count, s.h, steps * k, s.d_v),
                source.split_heads(layer.cross_attention.W_K(memory), s.h),
                source.split_heads(layer.cross_attention.W_V(memory), s.h),
            )
            for layer in self._layers
        ]
        self._source_mask = source.padding_mask  # (B, 1, 1, source length)
        self._ancestors = memory.new_zeros(source.count, 1, 0)  # (B, beams, slots in use)
        self._own_slot = (1 - torch.eye(k, device=self.device)) * MASKED

    def step(self, tokens: Tensor) -> Tensor:
        """Each beam's latest piece (B, beams) -> the logits of its next (B, beams, vocabulary).

        There are at most k beams, and at the first step only one.
        """
        (B, beams), s = tokens.shape, self._model.settings
        first, before = self._position % self._ring * self._k, self._ancestors
        own_slots = self._own_slot[:beams].expand(B, -1, -1)
        parts = before[:, :, :first], own_slots, before[:, :, first + self._k :]
        self._ancestors = torch.cat(parts, dim=2)
        used, mask = self._ancestors.shape[2], self._ancestors[:, None]
        new = slice(first, first + beams)
        position = torch.full((1,), self._position, device=self.device)
        self._position += 1

        def heads(x: Tensor) -> Tensor:
            """(B * beams, h * d) -> (B, h, beams, d): a sentence's beams are its queries."""
            return x.view(B, beams, s.h, -1).transpose(1, 2)

        def attend(Q: Tensor, K: Tensor, V: Tensor, mask: Tensor) -> Tensor:
            return attention(heads(Q), K, V, mask).transpose(1, 2).reshape(B * beams, -1)

        y = self._model.embed(tokens.flatten(), position)  # (B * beams, d_model)
        for layer, cache in zip(self._layers, self._caches, strict=True):
            own, cross = layer.self_attention, layer.cross_attention
            Q, key, value = linear(y, cache.W_QKV).split([s.h * s.d_k] * 2 + [s.h * s.d_v], dim=1)
            K, V = cache.keys[:B, :, :used], cache.values[:B, :, :used]
            K[:, :, new], V[:, :, new] = heads(key), heads(value)
            if beams < self._k:  # Masked, but fresh memory may hold NaN.
                spare = slice(new.stop, first + self._k)
                K[:, :, spare] = V[:, :, spare] = 0
            y = layer.after_self(y, own.W_O(attend(Q, K, V, mask)))
            K, V = cache.source_keys[:B], cache.source_values[:B]
            y = layer.after_cross(y, cross.W_O(attend(cross.W_Q(y), K, V, self._source_mask)))
            y = layer.after_feed_forward(y, layer.feed_forward(y))
        return self._model.logits(y).view(B, beams, -1)

    def follow(self, parents: Tensor) -> None:
        """Beam j of sentence i now continues what was beam `parents[i, j]`."""
        self._ancestors = self._ancestors.take_along_dim(parents[:, :, None], dim=1)

    def keep(self, sentences: Tensor) -> None:
        """Go on with these sentences, in this order. Those that keep their place cost nothing."""
        self._ancestors = self._ancestors[sentences]
        self._source_mask = self._source_mask[sentences]
        to = (sentences != torch.arange(len(sentences), device=self.device)).nonzero()[:, 0]
        origin, used = sentences[to], self._ancestors.shape[2]
        for cache in self._caches:
            filled = cache.keys[:, :, :used], cache.values[:, :, :used]
            for tensor in (*filled, cache.source_keys, cache.source_values):
                tensor.index_copy_(0, to, tensor.index_select(0, origin))


def _joined_projections(block: MultiHeadAttention) -> Tensor:
    return torch.cat([block.W_Q.weight, block.W_K.weight, block.W_V.weight])
