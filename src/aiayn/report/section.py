"""One section of the report, as a study describes it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from matplotlib.figure import Figure

from aiayn.report.differences import Difference
from aiayn.report.formats import Table


@dataclass(frozen=True)
class Section:
    """Its texts are plain sentences, and each figure in them is computed from the results."""

    findings: list[str]
    tables: list[Table]
    figure: Callable[[], Figure]
    conditions: str  # what must stand beside its figures
    method: str = ""  # for the end of the page
    summary: Sequence[str] = ()  # for the first screen
    disagrees: bool = False  # with the paper, which the first screen then says
    differences: Sequence[Difference] = ()  # in sacreBLEU, for the first screen's figure


def titled_figure(conditions: str, width: float = 10, height: float = 3.6) -> Figure:
    figure = Figure(figsize=(width, height), layout="constrained")
    figure.suptitle(f"Ours: {conditions}")
    return figure
