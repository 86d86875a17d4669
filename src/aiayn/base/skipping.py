"""Stages with no result. DVC has no conditions, so they run, and pass on a note of why."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from aiayn.base.files import read_json, write_json, write_text

SKIPPED = "skipped"  # the key of a note's reason
DIVERGED, FAILED = "diverged", "failed"
CURVE_COLUMNS = ("step", "loss", "dev_ppl", "learning_rate")  # dvc.yaml's plots need them


class Setback(NamedTuple):
    """Why a run that should have a result has none."""

    outcome: str  # DIVERGED or FAILED
    reason: str


def note_of(reason: str, outcome: str | None = None) -> dict[str, str]:
    return {SKIPPED: reason, "outcome": outcome} if outcome else {SKIPPED: reason}


def setback(path: Path) -> Setback | None:
    found = read_json(note) if (note := _note_in(path)).is_file() else {}
    return Setback(found["outcome"], found[SKIPPED]) if "outcome" in found else None


def why_skipped(path: Path) -> str | None:
    """`path` is a stage's JSON file or its folder."""
    note = _note_in(path)
    return read_json(note).get(SKIPPED) if note.is_file() else None


def read_unless_skipped(path: Path) -> Any:
    return None if why_skipped(path) else read_json(path)


def skip(reason: str, outputs: Iterable[Path], outcome: str | None = None) -> NoReturn:
    for path in outputs:
        if path.suffix == ".csv":
            write_text(path, ",".join(CURVE_COLUMNS) + "\n")
        else:
            write_json(_note_in(path), note_of(reason, outcome))
    sys.exit(0)


def skip_with(inputs: Iterable[Path], outputs: Iterable[Path]) -> None:
    """End this stage if one of its inputs was skipped."""
    for path in inputs:
        if reason := why_skipped(path):
            skip(reason, outputs, found.outcome if (found := setback(path)) else None)


def _note_in(path: Path) -> Path:
    return path if path.suffix == ".json" else path / f"{SKIPPED}.json"
