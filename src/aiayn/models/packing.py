"""Sentences laid end to end, so that no linear layer, norm or loss works on padding.

Only attention needs a rectangle. A `View` lays queries and keys out as rectangles, and has the mask
for which positions attend to which: all of a sentence, or a window of it (sections 3.2.3 and 4).

Below, B is the number of sentences, T their total number of tokens, and n the rectangle's width.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple, Protocol, Self, cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional as F

from aiayn.models.settings import ModelSettings

# Finite, so that a row with nothing to attend to gives no NaN.
MASKED = -1e30
# Attention's small matmuls are faster at these widths. A GPU's kernel would pad a mask to 8.
CPU_WIDTH_MULTIPLE = 4
GPU_WIDTH_MULTIPLE = 8
SMALLEST_BLOCK = 8  # of a window's queries. Smaller matmuls would be mostly overhead.


class _Rows(NamedTuple):
    """Row numbers between packed (T * h, d) and padded (B * h * n, d) heads."""

    of_slots: Tensor  # for each padded row, a packed one
    of_tokens: Tensor  # for each packed row, its padded one
    padding: Tensor  # the padded rows that hold no token


class Packed:
    """B sentences: their `tokens` (T,), and each token's place in its sentence, `positions`."""

    def __init__(
        self, tokens: NDArray[np.int64], lengths: NDArray[np.int64], device: torch.device
    ) -> None:
        multiple = GPU_WIDTH_MULTIPLE if device.type == "cuda" else CPU_WIDTH_MULTIPLE
        self.count = len(lengths)
        self.width = round_up(int(lengths.max()), multiple)
        self._real = np.arange(self.width) < lengths[:, None]  # (B, n)
        self.lengths = lengths
        self._device = device
        self._rows: dict[int, _Rows] = {}
        self.tokens = to_device(tokens, device)
        self.positions = to_device(self._real.nonzero()[1], device)
        hidden = np.where(self._real, 0, MASKED).astype(np.float32)
        self.padding_mask = to_device(hidden, device)[:, None, None, :]  # (B, 1, 1, n)

    @classmethod
    def of(cls, sentences: Sequence[Sequence[int]], device: torch.device) -> Self:
        tokens = np.fromiter(chain.from_iterable(sentences), np.int64)
        return cls(tokens, np.array([len(sentence) for sentence in sentences]), device)

    def causal_mask(self) -> Tensor:
        """(1, 1, n, n), hiding later positions. Padding comes last, so this hides it too."""
        width = self.padding_mask.shape[3]  # Compiled code takes this as a variable.
        return self.padding_mask.new_full((1, 1, width, width), MASKED).triu_(1)

    @property
    def is_padding(self) -> Tensor:
        """(B, n): true where `pad` adds a row."""
        return self.padding_mask[:, 0, 0] != 0

    def pad(self, x: Tensor) -> Tensor:
        """(T, d) -> (B, n, d), with rows of zeros after each sentence's end."""
        return self.split_heads(x, 1)[:, 0].masked_fill(self.is_padding[..., None], 0)

    def unpad(self, x: Tensor) -> Tensor:
        """(B, n, d) -> (T, d)"""
        return self.join_heads(x[:, None])

    def split_heads(self, x: Tensor, h: int) -> Tensor:
        """(T, h * d) -> (B, h, n, d). Padding holds copies of real rows, and must be masked."""
        rows = self.rows_for(h)
        padded = _Move.apply(x.reshape(x.shape[0] * h, -1), rows.of_slots, rows.of_tokens, None)
        count, _, _, width = self.padding_mask.shape  # Compiled code takes these as variables.
        return padded.view(count, h, width, -1)

    def join_heads(self, x: Tensor) -> Tensor:
        """(B, h, n, d) -> (T, h * d)"""
        rows = self.rows_for(x.shape[1])
        packed = _Move.apply(x.flatten(0, 2), rows.of_tokens, rows.of_slots, rows.padding)
        return packed.view(self.tokens.shape[0], -1)

    def rows_for(self, h: int) -> _Rows:
        """Worked out at the first call, which may come well before the rows are needed."""
        if h not in self._rows:
            head = np.arange(h)
            sentence, position = self._real.nonzero()
            of_tokens = ((sentence[:, None] * h + head) * self.width + position[:, None]).ravel()
            of_slots = np.zeros(self._real.size * h, np.int64)
            of_slots[of_tokens] = np.arange(len(of_tokens))
            padding = np.flatnonzero((~self._real).repeat(h, axis=0))
            rows = (to_device(array, self._device) for array in (of_slots, of_tokens, padding))
            self._rows[h] = _Rows(*rows)
        return self._rows[h]


def round_up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple


def to_device(array: NDArray[Any], device: torch.device) -> Tensor:
    """Copy to a GPU through pinned memory, so that the host does not wait for it."""
    tensor = torch.from_numpy(np.ascontiguousarray(array))
    pinned = tensor.pin_memory() if device.type == "cuda" else tensor
    return pinned.to(device, non_blocking=True)


class _Move(torch.autograd.Function):
    """Picks rows. Each real row moves once, so the gradient picks too, and need not add up."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, there: Tensor, back: Tensor, unused: Tensor | None) -> Tensor:
        ctx.back = back
        ctx.unused = unused
        return x.index_select(0, there)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        moved = gradient.contiguous().index_select(0, ctx.back)
        if ctx.unused is not None:
            moved.index_fill_(0, ctx.unused, 0)
        return moved, None, None, None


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
        self.h = s.h
        self.dropout = nn.Dropout(s.attention_dropout)

    def forward(self, Q: Tensor, K: Tensor, V: Tensor, view: View) -> Tensor:
        """The inputs and the result are packed: (tokens, h * d)."""
        Q = view.queries.split_heads(Q, self.h)
        K = view.keys.split_heads(K, self.h)
        V = view.keys.split_heads(V, self.h)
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
    reach = min(window, text.width)
    queries = Blocks(len(text.tokens), max(reach, SMALLEST_BLOCK))
    keys = Blocks(queries.tokens, queries.size, reach, 0 if causal else reach)
    # Numbered from 1, so that the zeros past either end belong to no sentence.
    sentence = (text.positions == 0).cumsum(0)[:, None]
    same_sentence = queries.cut(sentence) == keys.cut(sentence).mT  # (blocks, queries, keys)
    band = torch.ones(same_sentence.shape[1:], dtype=torch.bool, device=text.tokens.device)
    seen = same_sentence & band.triu().tril(keys.before + keys.after)
    return View(queries, keys, torch.where(seen, 0.0, MASKED)[:, None], text.positions, causal)
