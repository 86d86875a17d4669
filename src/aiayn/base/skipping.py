"""Stages with nothing to do. DVC has no conditions, so they run, and pass on a note of why."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from aiayn.base.files import read_json, write_json

SKIPPED = "skipped"  # the note's only key


def why_skipped(path: Path) -> str | None:
    """`path` is a stage's JSON file or its folder."""
    note = _note_in(path)
    return read_json(note).get(SKIPPED) if note.is_file() else None


def read_unless_skipped(path: Path) -> Any:
    return None if why_skipped(path) else read_json(path)


def skip(reason: str, outputs: Iterable[Path]) -> None:
    for path in outputs:
        write_json(_note_in(path), {SKIPPED: reason})
    sys.exit(0)


def skip_with(inputs: Iterable[Path], outputs: Iterable[Path]) -> None:
    """End this stage if one of its inputs was skipped."""
    if reason := next(filter(None, map(why_skipped, inputs)), None):
        skip(reason, outputs)


def _note_in(path: Path) -> Path:
    return path if path.suffix == ".json" else path / f"{SKIPPED}.json"
