"""Sentences laid end to end, so that no linear layer, norm or loss works on padding.

Only attention needs a rectangle. Below, B is the number of sentences, T their total number of
tokens, and n the width of that rectangle.
"""

from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

# Finite, so that a row with nothing to attend to gives no NaN.
MASKED = -1e30
# Attention's small products are faster at these widths. A GPU's kernel would pad a mask to 8.
CPU_WIDTH_MULTIPLE, GPU_WIDTH_MULTIPLE = 4, 8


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
        self.count, self.width = len(lengths), round_up(int(lengths.max()), multiple)
        self._real = np.arange(self.width) < lengths[:, None]  # (B, n)
        self.lengths, self._device = lengths, device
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
        ctx.back, ctx.unused = back, unused
        return x.index_select(0, there)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        moved = gradient.contiguous().index_select(0, ctx.back)
        if ctx.unused is not None:
            moved.index_fill_(0, ctx.unused, 0)
        return moved, None, None, None
