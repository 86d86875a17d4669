"""Which positions attend to which: all of a sentence, or a window of it (sections 3.2.3 and 4).

A view lays packed queries and keys out as rectangles, and has the mask that goes with them.
"""

from dataclasses import dataclass
from typing import Protocol, cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from aiayn.models.packing import MASKED, Packed
from aiayn.models.settings import ModelSettings

SMALLEST_BLOCK = 8  # Smaller products would be mostly overhead.


class Keys(Protocol):
    def split_heads(self, x: Tensor, h: int) -> Tensor:
        """(T, h * d) -> (B, h, n, d)"""


class Queries(Keys, Protocol):
    def join_heads(self, x: Tensor) -> Tensor:
        """(B, h, n, d) -> (T, h * d)"""


@dataclass(frozen=True)
class View:
    queries: Queries
    keys: Keys
    hiding: Tensor | None  # the mask, unless it only hides later positions
    positions: Tensor | None = None  # of the tokens, in self-attention
    causal: bool = False

    @property
    def mask(self) -> Tensor:
        """To add to the scores. A causal one is quadratic, and so is made only on demand."""
        return cast(Packed, self.keys).causal_mask() if self.hiding is None else self.hiding


class Heads(nn.Module):
    """h heads side by side, each of which attends as `attend` says."""

    def __init__(self, s: ModelSettings) -> None:
        super().__init__()
        self.h, self.dropout = s.h, nn.Dropout(s.attention_dropout)

    def forward(self, Q: Tensor, K: Tensor, V: Tensor, view: View) -> Tensor:
        """The inputs and the result are packed: (tokens, h * d)."""
        Q = view.queries.split_heads(Q, self.h)
        K, V = view.keys.split_heads(K, self.h), view.keys.split_heads(V, self.h)
        return view.queries.join_heads(self.attend(Q, K, V, view.mask))

    def attend(self, Q: Tensor, K: Tensor, V: Tensor, mask: Tensor) -> Tensor:
        """(B, h, n, d_k), (B, h, m, d_k), (B, h, m, d_v) -> (B, h, n, d_v).

        `mask` broadcasts to (B, h, n, m), and is to be added to the scores.
        """
        raise NotImplementedError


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


def view_of(queries: Packed, keys: Packed) -> View:
    """Each query sees all of its sentence's keys."""
    return View(queries, keys, keys.padding_mask)


def self_view(text: Packed, window: int | None, causal: bool) -> View:
    """Each token sees its own sentence: up to `window` positions away, and if `causal` only back.

    With a window, no (n, n) matrix exists. A block of queries meets only the keys near it, so time
    and memory grow with T times the window.
    """
    if window is None:
        return View(text, text, None if causal else text.padding_mask, text.positions, causal)
    reach, device = min(window, text.width), text.tokens.device
    queries = Blocks(len(text.tokens), max(reach, SMALLEST_BLOCK))
    keys = Blocks(queries.tokens, queries.size, reach, 0 if causal else reach)
    # Numbered from 1, so that the zeros past either end belong to no sentence.
    sentence = (text.positions == 0).cumsum(0)[:, None]
    same_sentence = queries.cut(sentence) == keys.cut(sentence).mT  # (blocks, queries, keys)
    band = torch.ones(same_sentence.shape[1:], dtype=torch.bool, device=device)
    seen = same_sentence & band.triu().tril(keys.before + keys.after)
    return View(queries, keys, torch.where(seen, 0.0, MASKED)[:, None], text.positions, causal)
