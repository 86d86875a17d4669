"""One look for every figure. Ours and the paper's never share a pair of axes.

Matplotlib is slow to import, and a terminal's tables need none of it. So the report imports it only
here, and only when it draws.
"""

from __future__ import annotations

import io
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any

from aiayn.base.parallel import forked_results
from aiayn.base.resources import cores

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

OURS, PAPER, FAINT = "#0072b2", "#8a8a8a", "#d0d0d0"
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
WIDTH = 10  # inches
DRAWINGS_A_PROCESS = 2  # Fewer would not repay its start.

_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "text.parse_math": False,  # A $ in a name is text.
    "svg.fonttype": "none",
    "pdf.fonttype": 42,  # Publishers refuse Type 3 fonts.
    "svg.hashsalt": "aiayn",  # The same results give the same file.
}
_UNDATED = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}


def new_figure(height: float, width: float = WIDTH, dpi: float | None = None) -> Figure:
    from matplotlib.figure import Figure

    return Figure(figsize=(width, height), dpi=dpi, layout="constrained")


def titled_figure(conditions: str, height: float = 3.6, width: float = WIDTH) -> Figure:
    figure = new_figure(height, width)
    figure.suptitle(f"Ours: {conditions}")
    return figure


def colour_of(place: int) -> str:
    return COLOURS[place % len(COLOURS)]


def render(draw: Callable[[], Figure], *kinds: str) -> dict[str, bytes]:
    """One drawing, as a file of each kind."""
    from matplotlib import rc_context

    images = {}
    with rc_context(_STYLE), warnings.catch_warnings():
        if "svg" in kinds:  # The viewer's fonts draw its text, so no character is lost.
            warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = draw()
        for kind in kinds:
            file = io.BytesIO()
            figure.savefig(file, format=kind, metadata=_UNDATED.get(kind))
            figure.set_layout_engine("none")  # Laying it out takes longest, and is done now.
            images[kind] = file.getvalue()
    return images


def render_all(draws: Sequence[Callable[[], Figure]], *kinds: str) -> list[dict[str, bytes]]:
    """On all cores, since drawing takes most of a report's time."""
    if draws:
        import_module("matplotlib.figure")  # once for all
    tasks = [partial(render, draw, *kinds) for draw in draws]
    return list(forked_results(tasks, min(cores(), len(draws) // DRAWINGS_A_PROCESS)))


def log_perplexity(axes: Axes) -> None:
    """A logarithmic y axis with plain numbers."""
    axes.set_yscale("log")
    low, high = axes.get_ylim()
    axes.locator_params("y", subs=(1, 2, 5) if high > 8 * low else "all")
    axes.yaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_minor_formatter("")
