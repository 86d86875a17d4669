"""The list of runs, as `configure` leaves it for the report and for MLflow."""

from typing import TypedDict


class PlannedRun(TypedDict):
    name: str
    pair: str
    system: str | None  # "base" or "big" in Table 2
    row: str | None  # in Table 3; runs that differ only in their seed share one
    group: str


class Plan(TypedDict):
    label: str
    pairs: list[str]
    example: str | None
    runs: list[PlannedRun]
