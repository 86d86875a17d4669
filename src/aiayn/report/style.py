"""One look for every figure."""

import io
import warnings
from collections.abc import Callable

import matplotlib as mpl
from matplotlib.figure import Figure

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
    "svg.hashsalt": "aiayn",  # The same results give the same file.
}


def render(draw: Callable[[], Figure], kind: str = "svg") -> bytes:
    with mpl.rc_context(STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        if kind == "svg":  # The viewer's fonts draw the text.
            warnings.filterwarnings("ignore", "Glyph .* missing")
        image = io.BytesIO()
        draw().savefig(image, format=kind, metadata={"Date": None} if kind == "svg" else None)
    return image.getvalue()
