"""Which positions attend to which: all of a sentence, or a window of it (sections 3.2.3 and 4).

A view lays packed queries and keys out as rectangles, and has the mask that goes with them.
"""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from aiayn.model.packing import MASKED, Packed

SMALLEST_BLOCK = 8  # Smaller products would be mostly overhead.


@dataclass(frozen=True)
class Blocks:
    """T packed tokens, cut into blocks of `size`. Each also takes in its neighbours' nearest."""

    tokens: int
    size: int
    before: int = 0
    after: int = 0

    def cut(self, x: Tensor) -> Tensor:
        """(T, d) -> (blocks, before + size + after, d), with zeros past either end."""
        padded = F.pad(x, (0, 0, self.before, self.after + -self.tokens % self.size))
        return padded.unfold(0, self.before + self.size + self.after, self.size).mT

    def split_heads(self, x: Tensor, h: int) -> Tensor:
        return self.cut(x).unflatten(2, (h, -1)).transpose(1, 2).contiguous()

    def join_heads(self, x: Tensor) -> Tensor:
        return x.transpose(1, 2).flatten(2).flatten(0, 1)[: self.tokens]


class View(NamedTuple):
    queries: Packed | Blocks
    keys: Packed | Blocks
    mask: Tensor  # added to the scores


def view_of(queries: Packed, keys: Packed) -> View:
    """Each query sees all of its sentence's keys."""
    return View(queries, keys, keys.padding_mask)


def self_view(text: Packed, window: int | None, causal: bool) -> View:
    """Each token sees its own sentence: up to `window` positions away, and if `causal` only back.

    With a window, no (n, n) matrix exists. A block of queries meets only the keys near it, so time
    and memory grow with T times the window.
    """
    if window is None:
        return View(text, text, text.causal_mask() if causal else text.padding_mask)
    reach, device = min(window, text.width), text.tokens.device
    queries = Blocks(len(text.tokens), max(reach, SMALLEST_BLOCK))
    keys = Blocks(queries.tokens, queries.size, reach, 0 if causal else reach)
    # Numbered from 1, so that the zeros past either end belong to no sentence.
    sentence = (text.positions == 0).cumsum(0)[:, None]
    same_sentence = queries.cut(sentence) == keys.cut(sentence).mT  # (blocks, queries, keys)
    band = torch.ones(same_sentence.shape[1:], dtype=torch.bool, device=device)
    seen = same_sentence & band.triu().tril(keys.before + keys.after)
    return View(queries, keys, torch.where(seen, 0.0, MASKED)[:, None])
