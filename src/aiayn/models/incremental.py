"""A decoder run one position at a time, by the same `forward` methods as in training.

Only the views differ: their keys are caches. Each sub-layer that attends gets a state of its own
there, by the order of its calls, so a layer may also be applied twice.

B is the number of sentences still being searched, and k the number of beams for each.

Beams change places at every step, yet keys and values never move with them. A sentence keeps those
of all its beams in one row, k slots a step, and each beam sees its own ancestors' slots through a
mask. Only that small mask is reordered. With a window, the row is a ring: each step takes the slots
of the one that has just gone out of sight. On a CPU, a fast path keeps a `History` instead.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from aiayn.models.packing import MASKED, Packed, View
from aiayn.models.settings import ModelSettings

FIRST_STEPS = 16  # for which a cache has room at first
STEPS_A_SOURCE_TOKEN = 2  # for which a `History` has. Rows that stay empty cost next to nothing.
WIDEST_IN_ONE_ROW = 32  # beams. The mask grows with their square, so more get a row each.


class Step(NamedTuple):
    """Each beam's latest token. As queries, a sentence's beams stand where its positions would."""

    tokens: Tensor  # (B * beams,)
    positions: Tensor  # (1,), since all have the same
    beams: int

    def split_heads(self, x: Tensor, h: int) -> Tensor:
        """(B * beams, h * d) -> (B, h, beams, d)"""
        return x.view(-1, self.beams, h, x.shape[1] // h).transpose(1, 2)

    def join_heads(self, x: Tensor) -> Tensor:
        return x.transpose(1, 2).reshape(len(self.tokens), -1)


class _States:
    """One tensor for each call within a step. The first step's calls make them."""

    def __init__(self) -> None:
        self.tensors: list[Tensor] = []
        self.calls = 0

    def next(self, make: Callable[[], Tensor]) -> Tensor:
        if self.calls == len(self.tensors):
            self.tensors.append(make())
        self.calls += 1
        return self.tensors[self.calls - 1]


class SourceCache:
    """The source as keys, kept once a sentence and not once a beam."""

    def __init__(self, source: Packed) -> None:
        self.source = source
        self.mask = source.padding_mask
        self._states = _States()

    def begin(self) -> None:
        self._states.calls = 0

    def once(self, make: Callable[[], Tensor]) -> Tensor:
        """What `make` gave at the first step, with a row for each sentence."""
        return self._states.next(make)[: len(self.mask)]

    def split_heads(self, x: Tensor, h: int) -> Tensor:
        return self.once(lambda: self.source.split_heads(x, h))

    def keep(self, sentences: Tensor, to: Tensor) -> None:
        self.mask = self.mask[sentences]
        _move_rows(self._states.tensors, sentences[to], to)


class History:
    """What all beams have stored, in the order of the steps, and the rows of each one's ancestors.

    It serves attention on a CPU that looks rows up, as kernels/beam_attention.py does.
    """

    def __init__(self, room: int) -> None:
        """`room` is a guess at the rows of the whole search."""
        self._room = room
        self._stored = _States()
        self._first = 0  # of this step's rows
        self._end = 0
        self._ancestors = torch.empty(0)  # (B, beams, steps)
        self._by_heads: dict[int, Tensor] = {}

    def begin(self, step: Step) -> None:
        self._first = self._end
        self._end += len(step.tokens)
        self._stored.calls = 0
        self._by_heads.clear()
        if self._stored.tensors or not self._first:  # Unused at the first step, it stays so.
            own = torch.arange(self._first, self._end, dtype=torch.int32).view(-1, step.beams, 1)
            self._ancestors = torch.cat([self._ancestors, own], dim=2) if self._first else own

    def extended(self, x: Tensor) -> Tensor:
        """Store this step's (B * beams, features), and return all rows so far."""
        rows = self._stored.next(lambda: x.new_empty(self._room, x.shape[1]))
        if rows.shape[0] < self._end:
            grown = x.new_empty(2 * self._end, x.shape[1])
            grown[: self._first] = rows[: self._first]
            rows = self._stored.tensors[self._stored.calls - 1] = grown
        rows[self._first : self._end] = x
        return rows[: self._end]

    def rows_for(self, h: int) -> Tensor:
        """(B * beams * h, steps): each head's ancestors, where each head has a row of its own."""
        if h not in self._by_heads:
            heads = torch.arange(h, dtype=torch.int32)[:, None]
            self._by_heads[h] = heads.add(self._ancestors[:, :, None], alpha=h).flatten(0, 2)
        return self._by_heads[h]

    def follow(self, parents: Tensor) -> None:
        if self._stored.tensors:
            self._ancestors = self._ancestors.take_along_dim(parents[..., None], dim=1)

    def keep(self, sentences: Tensor) -> None:
        if self._stored.tensors:
            self._ancestors = self._ancestors[sentences]


class OwnCache:
    """The tokens so far as keys. `ring` steps fit in it."""

    def __init__(
        self, count: int, k: int, ring: int, history: History, device: torch.device
    ) -> None:
        self._k = k
        self._ring = ring
        self._slots = _States()
        self._carried = _States()
        self.history = history  # A sub-layer uses this or the slots.
        self._ancestors = torch.zeros(count, 1, 0, device=device)  # (B, beams, slots in use)
        self._own_slot = (1 - torch.eye(k, device=device)) * MASKED

    def begin(self, step: Step, position: int) -> None:
        """Take slots for a step, and make its `mask`: (B, 1, beams, slots in use)."""
        self._step = step
        self._first = position % self._ring * self._k
        self._slots.calls = self._carried.calls = 0
        if self._slots.tensors or not position:  # `recur` alone needs no growing mask.
            before = self._ancestors
            own = self._own_slot[: step.beams]
            parts = before[:, :, : self._first], own.expand(len(before), -1, -1)
            self._ancestors = torch.cat([*parts, before[:, :, self._first + self._k :]], dim=2)
        self.mask = self._ancestors[:, None]

    def split_heads(self, x: Tensor, h: int) -> Tensor:
        """Store this step's (B * beams, h * d), and return all so far: (B, h, slots in use, d)."""
        new = self._step.split_heads(x, h)
        first = self._first
        (B, _, beams, d) = new.shape
        used = self._ancestors.shape[2]
        slots = self._slots.next(lambda: x.new_empty(B, h, 0, d))[:B]
        if slots.shape[2] < used:
            slots = self._slots.tensors[self._slots.calls - 1] = self._grown(slots)
        slots = slots[:, :, :used]
        slots[:, :, first : first + beams] = new
        if beams < self._k:  # Masked, but fresh memory may hold NaN.
            slots[:, :, first + beams : first + self._k] = 0
        return slots

    def _grown(self, slots: Tensor) -> Tensor:
        """Room is added late, since most outputs end long before their limit."""
        B, h, full, d = slots.shape
        room = min(max(2 * full, FIRST_STEPS * self._k), self._ring * self._k)
        grown = slots.new_empty(B, h, room, d)
        grown[:, :, :full] = slots
        return grown

    def recur(self, step: Callable[[Tensor | None], tuple[Tensor, Tensor]]) -> Tensor:
        """For a sub-layer whose state has a fixed size, with a row for each beam.

        `step` takes that state, or at first None, and returns its result and the next state.
        """
        states = self._carried.tensors
        place = self._carried.calls
        result, state = step(states[place].flatten(0, 1) if place < len(states) else None)
        states[place : place + 1] = [state.unflatten(0, (-1, self._step.beams))]
        self._carried.calls += 1
        return result

    def follow(self, parents: Tensor) -> None:
        rows = torch.arange(len(parents), device=parents.device)[:, None]
        self._ancestors = self._ancestors[rows, parents]
        self._carried.tensors = [state[rows, parents] for state in self._carried.tensors]

    def keep(self, sentences: Tensor, to: Tensor) -> None:
        self._ancestors = self._ancestors[sentences]
        used = self._ancestors.shape[2]
        self._carried.tensors = [state[sentences] for state in self._carried.tensors]
        _move_rows([slots[:, :, :used] for slots in self._slots.tensors], sentences[to], to)


class RowPerBeamCache(OwnCache):
    """For a wide beam: to its own cache, each beam is a sentence, whose row moves with it."""

    def __init__(self, count: int, ring: int, history: History, device: torch.device) -> None:
        super().__init__(count, 1, ring, history, device)
        self._rows = torch.arange(count, device=device)[:, None]  # (B, beams)

    def follow(self, parents: Tensor) -> None:
        self._take(self._rows.gather(1, parents))

    def keep(self, sentences: Tensor, to: Tensor) -> None:
        self._take(self._rows[sentences])

    def _take(self, rows: Tensor) -> None:
        self._rows = torch.arange(rows.numel(), device=rows.device).view(rows.shape)
        self._ancestors = self._ancestors[rows.flatten()]
        for states in (self._slots, self._carried):
            states.tensors = [tensor[rows.flatten()] for tensor in states.tensors]


def _move_rows(tensors: Sequence[Tensor], origin: Tensor, to: Tensor) -> None:
    for tensor in tensors:
        tensor.index_copy_(0, to, tensor.index_select(0, origin))


class _Model(Protocol):
    settings: ModelSettings

    def encode(self, source: Packed) -> Tensor: ...
    def decode(self, target: Step, own: View, memory: Tensor, across: View) -> Tensor: ...
    def logits(self, y: Tensor) -> Tensor: ...
    @property
    def embedding(self) -> Tensor: ...


class IncrementalDecoder:
    """A `protocol.Decoder`. It encodes `sources` when it is made."""

    def __init__(self, model: _Model, sources: Sequence[Sequence[int]], k: int, steps: int) -> None:
        self._model = model
        self._position = 0
        self.device = model.embedding.device
        source = Packed.of(sources, self.device)
        window = model.settings.window
        self._memory = model.encode(source)
        self._source = SourceCache(source)
        ring = steps if window is None else min(steps, window + 1)
        history = History(STEPS_A_SOURCE_TOKEN * len(source.tokens) * k)
        self._own: OwnCache = (
            OwnCache(source.count, k, ring, history, self.device)
            if k <= WIDEST_IN_ONE_ROW
            else RowPerBeamCache(source.count, ring, history, self.device)
        )

    def step(self, tokens: Tensor) -> Tensor:
        step = Step(tokens.flatten(), tokens.new_full((1,), self._position), tokens.shape[1])
        by_row = step._replace(beams=1) if isinstance(self._own, RowPerBeamCache) else step
        self._own.begin(by_row, self._position)
        self._own.history.begin(step)
        self._source.begin()
        own = View(by_row, self._own, self._own.mask, step.positions, causal=True)
        y = self._model.decode(step, own, self._memory, View(step, self._source, self._source.mask))
        # The source's keys are stored now, so later steps have none to project.
        self._memory = self._memory[:0]
        self._position = self._position + 1
        return self._model.logits(y).view(*tokens.shape, -1)

    def follow(self, parents: Tensor) -> None:
        self._own.follow(parents)
        self._own.history.follow(parents)

    def keep(self, sentences: Tensor) -> None:
        """Sentences that keep their place cost nothing."""
        to = (sentences != torch.arange(len(sentences), device=self.device)).nonzero()[:, 0]
        self._source.keep(sentences, to)
        self._own.keep(sentences, to)
        self._own.history.keep(sentences)
