"""One look for every figure."""

import io
import warnings
from collections.abc import Callable

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

OURS, PAPER, FAINT = "#0072b2", "#8a8a8a", "#d0d0d0"
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")

STYLE = {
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


def render(draw: Callable[[], Figure], *kinds: str) -> list[bytes]:
    """One drawing, as a file of each kind."""
    images = []
    with mpl.rc_context(STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        if "svg" in kinds:  # The viewer's fonts draw its text, so no character is lost.
            warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = draw()
        for kind in kinds:
            figure.savefig(image := io.BytesIO(), format=kind, metadata=_UNDATED.get(kind))
            figure.set_layout_engine("none")  # Laying it out takes longest, and is done now.
            images.append(image.getvalue())
    return images


def log_perplexity(axes: Axes) -> None:
    """A logarithmic y axis with plain numbers."""
    axes.set_yscale("log")
    low, high = axes.get_ylim()
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high > 8 * low else "all"))
    axes.yaxis.set(major_formatter=StrMethodFormatter("{x:g}"), minor_formatter=NullFormatter())
