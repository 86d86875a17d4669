"""The scores of a commit or a DVC experiment, down to each sentence's counts."""

import io
import json
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from dvc.api import DVCFileSystem
from dvc.exceptions import DvcException
from numpy.typing import NDArray

from aiayn.base import paths
from aiayn.experiment.exporting import RUNS
from aiayn.experiment.record import BLEU_COUNTS, DEV, DEV_LAST, TEST
from aiayn.scoring.bootstrap import draws
from aiayn.scoring.metrics import sacrebleu_of, sacrebleu_of_each
from aiayn.scoring.noise import Gap, SeedNoise

_REFERENCE_LENGTH = 1  # its place among a sentence's counts


class Scored(NamedTuple):
    counts: NDArray[np.float64]  # of BLEU, with a line for each sentence
    weights: str  # the hash of its training's last checkpoint


@dataclass(frozen=True)
class Revision:
    row: dict[str, str]  # of `dvc exp show --csv`

    @classmethod
    def of(cls, row: dict[str, str], base: str) -> Self:
        """DVC leaves the file's name off a score that only one file has, which is the base's."""
        starts, file = (DEV, TEST), f"{paths.METRICS}/{base}.json:"
        return cls({file + key if key.startswith(starts) else key: row[key] for key in row})

    @property
    def rev(self) -> str | None:
        return None if self.row["rev"] == "workspace" else self.row["rev"]

    @property
    def name(self) -> str:
        name, state = self.row["Experiment"] or self.row["rev"], self.row.get("State")
        return name if state in (None, "", "Success") else f"{name} ({state.lower()})"

    @property
    def runs(self) -> list[str]:
        """Those that have a score."""
        ending = f".json:{DEV_LAST}.sacrebleu"
        columns = (key for key, value in self.row.items() if value and key.endswith(ending))
        return [Path(column.removesuffix(ending)).name for column in columns]

    def figure(self, run: str, evaluation: str, score: str) -> str:
        return self.row.get(f"{paths.METRICS}/{run}.json:{evaluation}.{score}") or ""

    def scores(self, run: str) -> list[str]:
        return [v for key, v in self.row.items() if key.startswith(f"{paths.METRICS}/{run}.json:")]

    def scored(self, run: str, evaluation: str) -> Scored | None:
        """From the report's records in git, or else DVC's cache, if they give the run's score."""
        score = self.figure(run, evaluation, "sacrebleu")
        records = paths.REPORTS / self.row.get("label", "") / RUNS
        places = [
            (records / f"{run}.npz", records / f"{run}.json"),
            (paths.sentences(run), paths.result("training", run)),
        ]
        for sentences, training in places if score else ():
            with suppress(OSError, KeyError, DvcException):
                counts = np.load(io.BytesIO(self._read(sentences)))[f"{evaluation}.{BLEU_COUNTS}"]
                if round(sacrebleu_of(counts.sum(axis=0).tolist()), 2) == float(score):
                    record = json.loads(self._read(training))
                    weights = record.get("training", record)["weights_sha256"]
                    return Scored(counts.astype(np.float64), weights)
        return None

    def _read(self, path: Path) -> bytes:
        return self._files.read_bytes(path.as_posix()) if self.rev else path.read_bytes()

    @cached_property
    def _files(self) -> Any:
        return DVCFileSystem(".", rev=self.rev)


class Score(NamedTuple):
    revision: Revision
    run: str
    evaluation: str


def difference(score: Score, against: Score, noise: SeedNoise) -> Gap | None:
    """None if the counts of either are not at hand, or are of another dev set."""
    ours, theirs = (one.revision.scored(one.run, one.evaluation) for one in (score, against))
    if ours is None or theirs is None:
        return None
    if not np.array_equal(ours.counts[:, _REFERENCE_LENGTH], theirs.counts[:, _REFERENCE_LENGTH]):
        return None
    signed = ((1, ours), (-1, theirs))
    gap = Gap.of([(sign, draws([one.counts], sacrebleu_of_each)) for sign, one in signed], noise)
    # Where only the decoding or the averaging differs, the seed's luck cancels.
    return replace(gap, runs_factor=0) if ours.weights == theirs.weights else gap


def seed_noise(commit: Revision, pair: str) -> SeedNoise:
    """Of the last checkpoints of the rows that have several seeds."""
    seeds = defaultdict(list)
    for run in commit.runs:
        row = commit.row.get(f"ablations.{run}.repeats") or run.removesuffix(f"-{pair}")
        if commit.row.get(f"seeds.{run}.pair") == pair:
            row = commit.row[f"seeds.{run}.system"]
        seeds[row].append(run)
    repeated = {}  # Rows that share their trainings count once.
    for runs in (runs for runs in seeds.values() if runs[1:]):
        if found := [one for run in runs if (one := commit.scored(run, DEV_LAST))]:
            repeated[frozenset(one.weights for one in found)] = [one.counts for one in found]
    return SeedNoise.pooled(draws(counts, sacrebleu_of_each) for counts in repeated.values())
