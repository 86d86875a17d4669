"""What a training in a cluster's job would log. The command that submitted the job logs it.

SQLite is not safe on a network file system, and a compute node may reach no server. So no job
opens MLflow's store. Each process keeps all that it has to tell in one file, its letter.
"""

import json
import os
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path

from aiayn.base.files import write_text
from aiayn.tracking.store import local_folder
from aiayn.training.record import Identity, Point, TrainingRecord

IN_A_JOB = "AIAYN_IN_A_JOB"


def is_in_a_job() -> bool:
    return IN_A_JOB in os.environ


@dataclass
class Letter:
    identity: Identity
    curve: list[Point] = field(default_factory=list)
    samples: list[tuple[int, str]] = field(default_factory=list)  # each with its step
    status: str | None = None  # MLflow's, once the process has ended
    record: TrainingRecord | None = None  # if it has finished


class OutboxRun:
    """Takes the place of a `TrainingRun`."""

    def __init__(self, identity: Identity) -> None:
        self._letter = Letter(identity)
        self._path = _folder() / f"{time.time_ns()}-{identity['id']}.json"

    def add_samples(self, step: int, text: str) -> None:
        self._letter.samples.append((step, text))

    def extend(self, curve: list[Point]) -> None:
        self._letter.curve = curve
        self._write()

    def finish(self, record: TrainingRecord) -> None:
        self._letter.record = record
        self.end("FINISHED")

    def end(self, status: str) -> None:
        self._letter.status = status
        self._write()

    def _write(self) -> None:
        write_text(self._path, json.dumps(asdict(self._letter)))  # `write_json` would lose a NaN.


def read_letters() -> Iterator[tuple[Path, Letter]]:
    """The oldest first."""
    for path in sorted(_folder().glob("[0-9]*.json")):
        yield path, Letter(**json.loads(path.read_bytes()))


def _folder() -> Path:
    return local_folder() / "outbox"
