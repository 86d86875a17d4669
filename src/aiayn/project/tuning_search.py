"""Which values `aiayn tune` tries next, given its trials so far. Nothing here trains.

A search depends on nothing but those trials' scores, so a second call asks for the same ones.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, product
from typing import Any

from aiayn.training.record import LEAST_BLEU

RATE = "lr_scale"  # It multiplies the paper's rate, a `learning_rate` and an own optimizer's.
ROUND = 4  # Optuna's trials at once. They must not depend on the machine's cores.
_MOST_SUGGESTIONS = 50  # in a round, after which Optuna would only repeat itself

Choice = dict[str, Any]  # a value for each key that is varied


@dataclass(frozen=True)
class Trial:
    """One that diverged has only its choice."""

    choice: Choice
    sacrebleu: float = -math.inf
    ppl: float = math.inf
    peak_rate: float | None = None
    weights_sha256: str | None = None

    @property
    def diverged(self) -> bool:
        return self.weights_sha256 is None


def goes_by_bleu(trials: Sequence[Trial]) -> bool:
    """Among models that have learnt next to nothing, BLEU is noise."""
    return any(trial.sacrebleu >= LEAST_BLEU for trial in trials)


def ranked(trials: Sequence[Trial]) -> list[Trial]:
    """The best first. The other score breaks a tie, and then the earlier trial wins."""
    if goes_by_bleu(trials):
        return sorted(trials, key=lambda trial: (-trial.sacrebleu, trial.ppl))
    return sorted(trials, key=lambda trial: (trial.ppl, -trial.sacrebleu))


@dataclass(frozen=True)
class RateSearch:
    """Halves or doubles the rate, until the best lies between two worse ones."""

    start: float
    most: int

    @property
    def keys(self) -> list[str]:
        return [RATE]

    @property
    def least(self) -> int:
        return min(3, self.most)

    def next_choices(self, trials: Sequence[Trial]) -> list[Choice]:
        tried = [trial.choice[RATE] for trial in trials]
        if not trials:
            rates = [self.start, self.start / 2, self.start * 2]
        elif all(trial.diverged for trial in trials):
            rates = [min(tried) / 2]
        else:
            best = ranked(trials)[0].choice[RATE]
            rates = [rate for rate in (best / 2, best * 2) if rate not in tried]
        return [{RATE: rate} for rate in rates][: self.most - len(trials)]


@dataclass(frozen=True)
class ValueSearch:
    """Tries every combination of the values, or those that Optuna picks if they are too many."""

    values: dict[str, list[Any]]
    bound: int

    @property
    def keys(self) -> list[str]:
        return list(self.values)

    @property
    def most(self) -> int:
        return min(self.bound, len(combinations_of(self.values)))

    @property
    def least(self) -> int:
        return self.most

    def next_choices(self, trials: Sequence[Trial]) -> list[Choice]:
        tried = [trial.choice for trial in trials]
        untried = [choice for choice in combinations_of(self.values) if choice not in tried]
        left = self.bound - len(trials)
        if len(untried) <= left:
            return untried
        return self._suggestions(trials, untried)[:left] if left else []

    def _suggestions(self, trials: Sequence[Trial], untried: list[Choice]) -> list[Choice]:
        """The sampler uses only the trials' order, so a rank serves for a score."""
        import optuna  # slow to import
        from optuna.distributions import CategoricalDistribution, IntDistribution

        optuna.logging.set_verbosity(optuna.logging.ERROR)
        # It picks a place in each list. Where those are numbers, near places are alike.
        lists = {key: _in_order(own) for key, own in self.values.items()}
        space: dict[str, Any] = {}
        for key, own in lists.items():
            last = len(own) - 1
            any_order = CategoricalDistribution(range(len(own)))
            space[key] = IntDistribution(0, last) if _are_numbers(own) else any_order
        sampler = optuna.samplers.TPESampler(seed=len(trials), n_startup_trials=ROUND)
        study = optuna.create_study(sampler=sampler, direction="minimize")
        for rank, trial in enumerate(ranked(trials)):
            places = {key: own.index(trial.choice[key]) for key, own in lists.items()}
            study.add_trial(optuna.create_trial(params=places, distributions=space, value=rank))
        found: list[Choice] = []
        for _ in range(_MOST_SUGGESTIONS):
            places = study.ask(space).params
            choice = {key: own[places[key]] for key, own in lists.items()}
            if choice in untried and choice not in found:
                found.append(choice)
            if len(found) == ROUND:
                break
        return found or untried[:ROUND]


Search = RateSearch | ValueSearch


def combinations_of(values: dict[str, list[Any]]) -> list[Choice]:
    return [dict(zip(values, own, strict=True)) for own in product(*values.values())]


def in_order_of_values(trials: Sequence[Trial]) -> list[Trial]:
    """Numbers rise, and other values stand as they were first tried."""
    lists = {key: _in_order([trial.choice[key] for trial in trials]) for key in trials[0].choice}
    return sorted(
        trials, key=lambda one: [own.index(one.choice[key]) for key, own in lists.items()]
    )


def is_at_edge(key: str, trials: Sequence[Trial]) -> bool:
    """Whether the best has the lowest or the highest number that was tried for the key."""
    tried = [trial.choice[key] for trial in trials]
    return _are_numbers(tried) and ranked(trials)[0].choice[key] in (min(tried), max(tried))


def changes_no_weights(key: str, trials: Sequence[Trial]) -> bool:
    """Whether the trials that differ in this key alone, for all its values, have equal weights."""
    compared = set()
    for one, other in combinations(trials, 2):
        if one.choice | {key: None} == other.choice | {key: None}:
            if one.weights_sha256 != other.weights_sha256:
                return False
            if not one.diverged:
                compared |= {one.choice[key], other.choice[key]}
    return compared == {trial.choice[key] for trial in trials}


def _in_order(values: list[Any]) -> list[Any]:
    return sorted(values) if _are_numbers(values) else values


def _are_numbers(values: Sequence[Any]) -> bool:
    return all(type(value) in (int, float) for value in values)
