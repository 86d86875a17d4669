"""Batched beam search with the length penalty of Wu et al. (2016), as the paper uses it.

Each step keeps the k best continuations. Those that end in EOS leave the beam, so a beam of one is
greedy search. A sentence is done when no open hypothesis could still beat its n best finished ones.
"""

import math
from bisect import insort
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from aiayn.data.vocabulary import BOS, EOS, UNK
from aiayn.kernels.top_k import best_continuations
from aiayn.models.packing import to_device
from aiayn.models.protocol import Decoder

Check = Callable[[list[int]], bool]  # of a finished hypothesis's tokens


@dataclass(frozen=True)
class Hypothesis:
    tokens: list[int]  # without EOS
    log_probability: float  # with EOS
    score: float  # the same, divided by the length penalty
    cut: bool  # whether the length limit ended it


@dataclass(frozen=True)
class BeamOptions:
    k: int  # beams
    alpha: float
    n: int = 1  # hypotheses to return
    min_tokens: int = 1
    never_first: Sequence[int] = ()
    cut_ones_last: bool = False  # In the paper's search, the score alone decides.

    def banned_after(self, length: int) -> list[int]:
        too_early = [EOS] if length < self.min_tokens else []
        return [UNK, BOS, *too_early, *(() if length else self.never_first)]


class Constraint(Protocol):
    """The outputs that are allowed for one sentence, as an automaton whose states never change."""

    limit: int  # No allowed output has more tokens, EOS aside.

    def start(self) -> Any: ...

    def allowed(self, state: Any) -> Sequence[int]:
        """At least one token, and EOS if the output may end here."""

    def advance(self, state: Any, token: int) -> Any: ...


def length_penalty(length: int, alpha: float) -> float:
    """((5 + n) / 6)^alpha, where n counts EOS."""
    return float(((5 + length) / 6) ** alpha)


def beam_search(
    decoder: Decoder,
    max_tokens: Sequence[int],
    options: BeamOptions,
    constraints: Sequence[Constraint] = (),
    checks: Sequence[Check | None] = (),
) -> list[list[Hypothesis]]:
    """Each sentence's hypotheses, best first. Sentence i gets at most `max_tokens[i]`, and EOS.

    With `constraints`, one for each sentence, probabilities are among the tokens that are allowed.
    A hypothesis that fails its sentence's check ranks after those that pass. The search for one
    that passes is given up when k better ones have failed.
    """
    states = BeamStates(constraints) if constraints else None
    device = decoder.device
    limits = np.array(max_tokens)
    count = len(limits)
    # A log-probability can only fall, and the penalty is largest at the longest length.
    largest_penalties = np.array([length_penalty(limit + 1, options.alpha) for limit in max_tokens])
    finished = _Finished(max_tokens, options, checks or [None] * count)
    # The hypotheses stay on the host, which then waits for a GPU at one point of each step.
    active = np.arange(count)  # the sentence in each row of the arrays below
    prefixes = np.full((count, 1, 1), BOS)  # (sentences, beams, length)
    totals = np.zeros((count, 1), np.float32)  # each beam's log-probability
    for length in range(max(max_tokens) + 1):
        logits = decoder.step(to_device(prefixes[..., -1], device))
        if states:
            logits = states.restrict(logits)
        log_p = _log_probabilities(logits, options.banned_after(length), limits[active] == length)
        best = best_continuations(log_p, to_device(totals, device), options.k)
        totals, places = (x.cpu().numpy() for x in best)
        parents, chosen = np.divmod(places, log_p.shape[2])
        del logits, log_p  # The largest tensor of all, whose memory the next step can reuse.
        rows = np.arange(len(active))[:, None]
        prefixes = np.concatenate([prefixes[rows, parents], chosen[..., None]], axis=2)

        for row, beam in np.argwhere(chosen == EOS):
            finished.add(active[row], prefixes[row, beam, 1:-1], float(totals[row, beam]))
        totals[chosen == EOS] = -np.inf
        is_open = totals.max(axis=1) / largest_penalties[active] > finished.to_beat[active]
        if not is_open.any():
            break

        decoder.follow(to_device(parents, device))
        if states:
            states.follow(parents, chosen, totals > -np.inf)
        if not is_open.all():
            kept = _fill_gaps(is_open.tolist())
            active, prefixes, totals = active[kept], prefixes[kept], totals[kept]
            decoder.keep(to_device(np.array(kept), device))
            if states:
                states.keep(kept)
    return finished.best()


class _Finished:
    """Each sentence's n best hypotheses that have ended, and its k best that failed its check."""

    def __init__(
        self, max_tokens: Sequence[int], options: BeamOptions, checks: Sequence[Check | None]
    ) -> None:
        self._max_tokens = max_tokens
        self._options = options
        self._checks = checks
        self._passed: list[list[Hypothesis]] = [[] for _ in max_tokens]
        self._failed: list[list[Hypothesis]] = [[] for _ in max_tokens]
        # The last one's score, once a list is full.
        self.to_beat = np.full(len(max_tokens), -np.inf)

    def add(self, sentence: int, tokens: NDArray[Any], total: float) -> None:
        score = total / length_penalty(len(tokens) + 1, self._options.alpha)
        if not score > self.to_beat[sentence]:
            return
        new = Hypothesis(tokens.tolist(), total, score, len(tokens) == self._max_tokens[sentence])
        check = self._checks[sentence]
        if check and not check(new.tokens):
            kept, most = self._failed[sentence], self._options.k
        else:
            kept, most = self._passed[sentence], self._options.n
        insort(kept, new, key=lambda one: (self._is_last(one), -one.score))
        del kept[most:]
        if len(kept) == most:
            self.to_beat[sentence] = max(self.to_beat[sentence], kept[-1].score)

    def best(self) -> list[list[Hypothesis]]:
        both = zip(self._passed, self._failed, strict=True)
        return [sorted(a + b, key=self._is_last)[: self._options.n] for a, b in both]

    def _is_last(self, hypothesis: Hypothesis) -> bool:
        return hypothesis.cut and self._options.cut_ones_last


def _log_probabilities(logits: Tensor, banned: list[int], must_end: NDArray[np.bool_]) -> Tensor:
    """Tokens are banned after the softmax, so that scores stay the model's own.

    `logits` may be overwritten.
    """
    logits = logits.float()
    log_p = torch.log_softmax(logits, dim=2, out=logits)
    ending = to_device(must_end.nonzero()[0], log_p.device)
    of_eos = log_p[ending, :, EOS]
    log_p.index_fill_(2, to_device(np.array(banned), log_p.device), -math.inf)
    if len(ending):
        log_p.index_fill_(0, ending, -math.inf)
        log_p[ending, :, EOS] = of_eos
    return log_p


def _fill_gaps(is_open: list[bool]) -> list[int]:
    """The open rows, ordered so that few move: the last ones take the finished ones' places."""
    count = sum(is_open)
    spare = [row for row in range(count, len(is_open)) if is_open[row]]
    return [row if is_open[row] else spare.pop() for row in range(count)]


class BeamStates:
    """Each beam's state under its sentence's constraint. A beam that is dead or done has None."""

    def __init__(self, constraints: Sequence[Constraint]) -> None:
        self._constraints = list(constraints)
        self._states = [[constraint.start()] for constraint in constraints]

    def restrict(self, logits: Tensor) -> Tensor:
        """Before the softmax, so that a token that is forced costs nothing."""
        banned = np.zeros(logits.shape, dtype=bool)
        for row, constraint in enumerate(self._constraints):
            for beam, state in enumerate(self._states[row]):
                if state is not None:
                    banned[row, beam] = True
                    banned[row, beam, constraint.allowed(state)] = False
        return logits.masked_fill_(torch.from_numpy(banned).to(logits.device), -math.inf)

    def follow(self, parents: NDArray[Any], tokens: NDArray[Any], is_open: NDArray[Any]) -> None:
        """All three are (sentences, beams)."""
        rows = np.stack([parents, tokens, is_open], axis=2).tolist()
        self._states = [
            [constraint.advance(states[p], token) if alive else None for p, token, alive in beams]
            for constraint, states, beams in zip(self._constraints, self._states, rows, strict=True)
        ]

    def keep(self, rows: Sequence[int]) -> None:
        self._constraints = [self._constraints[row] for row in rows]
        self._states = [self._states[row] for row in rows]
