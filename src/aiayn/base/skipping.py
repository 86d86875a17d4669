"""Stages with no result. DVC has no conditions, so they run, and pass on a note of why."""

import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

from aiayn.base.files import read_json, write_bytes, write_json, write_text

SKIPPED = "skipped"  # the key of a note's reason
LEFT_OUT, DIVERGED, FAILED = "left out", "diverged", "failed"  # the outcomes of a stage
MISSING, STALE = "missing", "stale"  # and those of looking for its record
CURVE_COLUMNS = ("step", "loss", "dev_ppl", "learning_rate", "dev_bleu")  # for dvc.yaml's plots


@dataclass(frozen=True)
class Failure:
    """Why a run or a study has no result."""

    outcome: str
    reason: str
    settings: dict[str, Any] | None = None  # of the training, if that diverged

    def note(self) -> dict[str, Any]:
        note = {SKIPPED: self.reason, "outcome": self.outcome}
        return note | {"settings": self.settings} if self.settings else note


def note_of(reason: str) -> dict[str, Any]:
    """For what params.yaml leaves out."""
    return Failure(LEFT_OUT, reason).note()


def failure_in(note: dict[str, Any]) -> Failure:
    return Failure(note.get("outcome", LEFT_OUT), note[SKIPPED], note.get("settings"))


def failure_at(path: Path) -> Failure | None:
    """`path` is a stage's JSON file or its folder."""
    note = _note_path(path)
    content = read_json(note) if note.is_file() else {}
    return failure_in(content) if SKIPPED in content else None


def skip(failure: Failure, outputs: Iterable[Path]) -> NoReturn:
    """End this stage. DVC wants every output, so each gets the note, or is left empty."""
    for path in outputs:
        if path.suffix == ".csv":
            write_text(path, ",".join(CURVE_COLUMNS) + "\n")
        elif path.suffix == ".npz":
            write_bytes(path, b"")
        else:
            write_json(_note_path(path), failure.note())
    sys.exit(0)


def skip_with(inputs: Iterable[Path], outputs: Iterable[Path]) -> None:
    """End this stage if one of its inputs was skipped."""
    for path in inputs:
        if failure := failure_at(path):
            skip(failure, outputs)


def _note_path(path: Path) -> Path:
    return path if path.suffix == ".json" else path / f"{SKIPPED}.json"
