"""A CSV file with one row for each training, to which several processes may add."""

import csv
import io
from collections.abc import Iterable
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any, Literal

from aiayn.base.errors import UserError
from aiayn.base.files import typed_from, write_text
from aiayn.base.resources import file_lock
from time_to_quality.trials import Training

Outcome = Literal["scored", "diverged", "failed"]


@dataclass(frozen=True)
class Record:
    corpus: str
    system: str
    trial: str
    steps: int
    seed: int
    precision: str
    threads: int
    outcome: Outcome
    dev_sacrebleu: float | None  # only if scored
    minutes: float
    cpu_minutes: float
    processor: str
    versions: str
    settings: str  # as JSON

    @property
    def race(self) -> tuple[str, str, str]:
        """Only the timings that share this compare."""
        return self.corpus, self.precision, self.processor

    def is_of(self, training: Training) -> bool:
        return all(getattr(self, column) == value for column, value in training.key.items())


def find_record(records: list[Record], training: Training) -> Record | None:
    """The latest, if it was run again."""
    return next((record for record in reversed(records) if record.is_of(training)), None)


def read_rows(path: Path) -> list[dict[str, str]]:
    if not path.exists():
        return []
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def write_rows(path: Path, kind: type, rows: Iterable[Any]) -> None:
    """Of dataclasses. What is None stays an empty cell."""
    text = io.StringIO()
    writer = csv.DictWriter(text, [field.name for field in fields(kind)], lineterminator="\n")
    writer.writeheader()
    writer.writerows(map(asdict, rows))
    write_text(path, text.getvalue())


def read_records(path: Path) -> list[Record]:
    records = []
    for line, row in enumerate(read_rows(path), 2):
        try:
            records.append(typed_from({key: cell or None for key, cell in row.items()}, Record))
        except ValueError as error:
            raise UserError(f"{path}, line {line}, is damaged ({error}). Mend it.") from None
    return records


def add_record(path: Path, record: Record) -> None:
    with file_lock(path.with_name(f".{path.name}.lock"), f"Waiting to add a row to {path}"):
        write_rows(path, Record, [*read_records(path), record])
