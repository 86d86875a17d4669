"""Limiting what beam search may write."""

import math
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor


class Constraint(Protocol):
    """The outputs that are allowed for one sentence, as an automaton whose states never change."""

    limit: int  # No allowed output has more tokens, EOS aside.

    def start(self) -> Any: ...

    def allowed(self, state: Any) -> Sequence[int]:
        """At least one token, and EOS if the output may end here."""

    def advance(self, state: Any, token: int) -> Any: ...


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
