"""The search for a trial's shortest training that meets the target, and the table of results.

All is worked out anew from the records, so a run goes on wherever it stopped.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import mean

from time_to_quality.records import Record, find_record
from time_to_quality.trials import OURS, Training, Trial

SEEDS = (1, 2)
FACTOR = 1.15  # between the steps of neighbouring rungs
RUNGS = 8  # at most so many above the trial's own steps, or below
GIVE_UP = 4  # Not there after so many times our time counts as that ratio.


@dataclass(frozen=True)
class Rung:
    """One number of steps, as the mean of its seeds."""

    trial: Trial
    minutes: float
    cpu_minutes: float
    dev_sacrebleu: float | None  # unless a seed diverged or failed

    @property
    def meets(self) -> bool:
        return self.dev_sacrebleu is not None and self.dev_sacrebleu >= self.trial.corpus.target


@dataclass(frozen=True)
class Ladder:
    trial: Trial
    precision: str
    threads: int

    @property
    def row(self) -> tuple[str, str, str]:
        """A system with several best trials has several ladders for one row of the table."""
        return self.trial.corpus.name, self.trial.system.name, self.precision

    def trainings(self, height: int) -> list[Training]:
        trial = self.trial.with_steps(round(self.trial.steps * FACTOR**height))
        return [Training(trial, seed, self.precision, self.threads) for seed in SEEDS]

    def rung(self, height: int, records: list[Record]) -> Rung | None:
        """None until all its seeds are recorded."""
        trainings = self.trainings(height)
        found = [record for training in trainings if (record := find_record(records, training))]
        if len(found) < len(trainings):
            return None
        scores = [record.dev_sacrebleu for record in found]
        return Rung(
            trainings[0].trial,
            round(mean(record.minutes for record in found), 3),
            round(mean(record.cpu_minutes for record in found), 3),
            None if None in scores else round(mean(scores), 3),
        )

    def rungs(self, records: list[Record]) -> list[Rung]:
        heights = range(-RUNGS, RUNGS + 1)
        return [rung for height in heights if (rung := self.rung(height, records))]

    def next_trainings(self, records: list[Record], our_minutes: float | None) -> list[Training]:
        """Down while the target is met, or up until it is. None once that search is over."""
        first = self.rung(0, records)
        direction = -1 if first and first.meets else 1
        for height in range(0, direction * (RUNGS + 1), direction):
            rung = self.rung(height, records)
            if not rung:
                return self.trainings(height)
            if rung.dev_sacrebleu is None or rung.meets != first.meets:
                break
            if not rung.meets and _is_given_up(rung, our_minutes):
                break
        return []


@dataclass(frozen=True)
class Result:
    """A row of time-to-quality.csv.

    If the target is not met, it is of the longest training, and its ratio is a lower bound.
    """

    corpus: str
    system: str
    precision: str
    minutes: float | None
    ratio: float | None  # of its minutes to ours, in the same precision on the same processor
    met_target: bool
    search_finished: bool
    dev_sacrebleu: float | None
    target: float
    trial: str | None
    steps: int | None
    trials: int
    cpu_minutes: float | None
    threads: int
    processor: str


def next_round(
    chosen: list[Ladder], ladders: list[Ladder], records: list[Record]
) -> Iterator[Training]:
    """A rung of each chosen ladder: all with one seed, then in reverse with the other."""
    rungs = [
        ladder.next_trainings(records, _our_minutes(ladder, ladders, records)) for ladder in chosen
    ]
    for turn, trainings in enumerate(zip(*filter(None, rungs), strict=True)):
        for training in trainings[:: -1 if turn % 2 else 1]:
            if not find_record(records, training):
                yield training


def results(
    ladders: list[Ladder], records: list[Record], trials: dict[tuple[str, str], int]
) -> list[Result]:
    """Each processor has rows of its own. `trials` has their number by corpus and system.

    An unfinished search has a row only if going on with it cannot lower any ratio.
    """
    found = []
    for processor in dict.fromkeys(record.processor for record in records):
        timed = on_processor(records, processor)
        for row in dict.fromkeys(ladder.row for ladder in ladders):
            own = [ladder for ladder in ladders if ladder.row == row]
            if all(ladder.rung(0, timed) for ladder in own):
                found.append(_result(own, ladders, timed, trials.get(row[:2], 0)))
    return [one for one in found if one.search_finished or one.system == OURS or not one.met_target]


def on_processor(records: list[Record], processor: str) -> list[Record]:
    return [record for record in records if record.processor == processor]


def _result(own: list[Ladder], ladders: list[Ladder], records: list[Record], trials: int) -> Result:
    our_minutes = _our_minutes(own[0], ladders, records)
    rungs = [rung for ladder in own for rung in ladder.rungs(records)]
    scored = [rung for rung in rungs if rung.dev_sacrebleu is not None]
    rung = _shortest(rungs) or max(scored, key=lambda rung: rung.minutes, default=None)
    ratio = None
    if rung and our_minutes:
        ratio = round(rung.minutes / our_minutes, 2)
        if not rung.meets:
            ratio = min(ratio, GIVE_UP)
    return Result(
        *own[0].row,
        minutes=rung and rung.minutes,
        ratio=ratio,
        met_target=bool(rung and rung.meets),
        search_finished=not any(next_round(own, ladders, records)),
        dev_sacrebleu=rung and rung.dev_sacrebleu,
        target=own[0].trial.corpus.target,
        trial=rung and rung.trial.name,
        steps=rung and rung.trial.steps,
        trials=trials,
        cpu_minutes=rung and rung.cpu_minutes,
        threads=own[0].threads,
        processor=records[0].processor,
    )


def _shortest(rungs: list[Rung]) -> Rung | None:
    return min((rung for rung in rungs if rung.meets), key=lambda rung: rung.minutes, default=None)


def _our_minutes(beside: Ladder, ladders: list[Ladder], records: list[Record]) -> float | None:
    """So far. It can only fall, so a search that was given up stays so."""
    row = beside.trial.corpus.name, OURS, beside.precision
    rungs = [rung for ladder in ladders if ladder.row == row for rung in ladder.rungs(records)]
    shortest = _shortest(rungs)
    return shortest and shortest.minutes


def _is_given_up(rung: Rung, our_minutes: float | None) -> bool:
    return our_minutes is not None and rung.minutes >= GIVE_UP * our_minutes
