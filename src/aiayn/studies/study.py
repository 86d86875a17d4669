"""What a study's module defines, as `STUDY`: its settings, its measurement and its section."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any

from pydantic import TypeAdapter

from aiayn.experiment.measured import Measured
from aiayn.experiment.plan import WorksOn
from aiayn.experiment.results import Results
from aiayn.experiment.runs import Files
from aiayn.experiment.values import Values
from aiayn.report.section import Section


class NothingToMeasure(Exception):
    """The data or the rows do not allow a study. The report says why, and the pipeline goes on."""


@dataclass(frozen=True)
class NoSettings:
    pass


@dataclass(frozen=True)
class Context:
    """What params.yaml holds besides a study's own settings."""

    on: bool
    own: object  # the content of the study's `top_key`
    pair: str  # the first
    base: Values  # that pair's base model
    rows: Collection[str]  # those that are trained


@dataclass(frozen=True)
class Setup:
    task: Any
    files: Files = field(default_factory=dict)  # the settings of its data and its trainings
    impossible: str | None = None  # why it is left out, though it is on


@dataclass(frozen=True)
class Study:
    """`measure` and `section` take the task: the settings, unless `configure` makes another.

    If it works on "results", `measure` also takes those, and `aiayn report` can run it again.
    """

    title: str
    measure: Callable[..., Measured]
    section: Callable[[Any, Measured, Results], Section]
    settings: type = NoSettings  # a frozen dataclass, whose fields are keys under `studies`
    works_on: WorksOn = "results"

    # Only for a study with a section of params.yaml, data or trainings of its own.
    top_key: str | None = None
    configure: Callable[[Any, Context], Setup] = lambda settings, _: Setup(settings)
    task: type | None = None  # the dataclass that `configure` makes
    prepare: Callable[[dict[str, Any]], None] | None = None  # writes its data, given their settings
    runs: tuple[str, ...] = ()
    needed_runs: int | None = None  # It is left out without its first so many; None: all.

    def task_from(self, saved: dict[str, Any]) -> Any:
        return TypeAdapter(self.task or self.settings).validate_python(saved)
