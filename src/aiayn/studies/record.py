"""What a study leaves for the report and for MLflow, and the steps that all studies share."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NotRequired, TypedDict

from aiayn.base import paths
from aiayn.base.files import read_json, write_json
from aiayn.base.plan import remove_leftovers
from aiayn.base.progress import say, warn
from aiayn.base.skipping import read_unless_skipped, skip, skip_with

Rows = list[dict[str, Any]]


class Study(TypedDict):
    tables: dict[str, Rows]  # each becomes a CSV file of its name
    metrics: dict[str, float]  # the headline figures, which MLflow shows
    facts: dict[str, Any]  # what else its section says
    settings: NotRequired[dict[str, Any]]


class NothingToMeasure(Exception):
    """The data or the rows do not allow a study. The report says why, and the pipeline goes on."""


def end_if_off(name: str, inputs: Sequence[Path] = (), folders: Sequence[Path] = ()) -> None:
    """Call this before the slow imports. A study is also skipped if one of its `inputs` was."""
    remove_leftovers()
    skip_with([paths.config("studies", name), *inputs], [paths.result("studies", name), *folders])


def run_study(name: str, measure: Callable[..., Study]) -> None:
    """`measure` takes the study's settings."""
    settings, result = read_json(paths.config("studies", name)), paths.result("studies", name)
    try:
        write_json(result, {**measure(**settings), "settings": settings})
    except NothingToMeasure as reason:
        warn(f"The study {name} is left out. {reason}")
        skip(str(reason), [result])
    say(f"{name}: measured")


def read_study(name: str) -> Study | None:
    return read_unless_skipped(paths.result("studies", name))
