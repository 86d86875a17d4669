"""What a study leaves for the report and for MLflow."""

from typing import Any, NotRequired, TypedDict

from aiayn.base import paths
from aiayn.base.skipping import read_unless_skipped

Rows = list[dict[str, Any]]


class Measured(TypedDict):
    tables: dict[str, Rows]  # each becomes a CSV file of its name
    metrics: dict[str, float]  # the headline figures, which MLflow shows
    facts: dict[str, Any]  # what else its section says
    settings: NotRequired[dict[str, Any]]


def read_study(name: str) -> Measured | None:
    return read_unless_skipped(paths.result("studies", name))
