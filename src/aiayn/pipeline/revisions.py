"""The scores of a commit or a DVC experiment, down to each sentence's counts."""

import io
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from dvc.api import DVCFileSystem
from dvc.exceptions import DvcException
from numpy.typing import NDArray

from aiayn.base import paths
from aiayn.experiment.exporting import RUNS
from aiayn.experiment.record import BLEU_COUNTS, DEV_LAST
from aiayn.scoring.bleu import sacrebleu_of, sacrebleu_of_each
from aiayn.scoring.bootstrap import draws
from aiayn.scoring.noise import Gap, SeedNoise

_REFERENCE_LENGTH = 1  # its place among a sentence's counts


@dataclass(frozen=True)
class Revision:
    row: dict[str, str]  # of `dvc exp show --csv`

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

    def counts(self, run: str, evaluation: str) -> NDArray[np.float64] | None:
        """From the report's records in git, or else DVC's cache, if they give the run's score."""
        score = self.figure(run, evaluation, "sacrebleu")
        record = paths.REPORTS / self.row.get("label", "") / RUNS / f"{run}.npz"
        for path in (record, paths.sentences(run)) if score else ():
            with suppress(OSError, KeyError, DvcException):
                counts = np.load(io.BytesIO(self._read(path)))[f"{evaluation}.{BLEU_COUNTS}"]
                if round(sacrebleu_of(counts.sum(axis=0).tolist()), 2) == float(score):
                    return counts.astype(np.float64)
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
    ours, theirs = (one.revision.counts(one.run, one.evaluation) for one in (score, against))
    if ours is None or theirs is None:
        return None
    if not np.array_equal(ours[:, _REFERENCE_LENGTH], theirs[:, _REFERENCE_LENGTH]):
        return None
    terms = [(sign, draws([own], sacrebleu_of_each)) for sign, own in ((1, ours), (-1, theirs))]
    return Gap.of(terms, noise)


def seed_noise(commit: Revision, pair: str) -> SeedNoise:
    """Of the last checkpoints of the rows that have several seeds."""
    seeds = defaultdict(list)
    for run in commit.runs:
        row = commit.row.get(f"ablations.{run}.repeats") or run.removesuffix(f"-{pair}")
        if commit.row.get(f"seeds.{run}.pair") == pair:
            row = commit.row[f"seeds.{run}.system"]
        seeds[row].append(run)
    repeated = []
    for runs in (runs for runs in seeds.values() if runs[1:]):
        counts = [found for run in runs if (found := commit.counts(run, DEV_LAST)) is not None]
        repeated += [draws(counts, sacrebleu_of_each)] if counts else []
    return SeedNoise.pooled(repeated)
