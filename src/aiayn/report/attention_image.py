"""Attention maps as one image: for each use, a grid with a row a layer and a column a head."""

import textwrap
import warnings
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage

from aiayn.base.errors import SettingError
from aiayn.base.progress import warn
from aiayn.report.attention_maps import AttentionMaps, Use
from aiayn.report.style import render

CELL_INCHES, MARGIN_INCHES = 0.13, 1.6
MAX_PIXELS = 40_000_000


def attention_image(maps: AttentionMaps, kind: str, layer: int | None, head: int | None) -> bytes:
    with warnings.catch_warnings(record=True) as caught:
        [image] = render(lambda: attention_figure(maps, layer, head), kind)
    if any("Glyph" in str(warning.message) for warning in caught):
        warn("Matplotlib's font lacks some of these characters. An .svg or .html file shows them.")
    return image


def _chosen(name: str, number: int | None, count: int) -> Sequence[int]:
    if number and number > count:
        raise SettingError(name, f"is {number}, but the model has {count}")
    return [number - 1] if number else range(count)


def attention_figure(
    maps: AttentionMaps, layer: int | None, head: int | None, note: str = ""
) -> Figure:
    """Layers and heads count from 1. `None` shows them all."""
    N, h = maps.uses[0].weights.shape[:2]
    layers, heads = _chosen("layer", layer, N), _chosen("head", head, h)
    heights = [len(layers) * (len(use.queries) + 1) * CELL_INCHES for use in maps.uses]
    widest = len(heads) * max(len(use.keys) + 1 for use in maps.uses) * CELL_INCHES
    width, height = max(widest + 1.5 * MARGIN_INCHES, 5), sum(heights) + 3 * MARGIN_INCHES
    dpi = min(120, (MAX_PIXELS / (width * height)) ** 0.5)
    figure = Figure(figsize=(width, height), dpi=dpi, layout="constrained")
    lines = (_printable(text) for text in (maps.sentence, maps.translation, note) if text)
    figure.suptitle("\n".join(textwrap.fill(line, int(width * 11)) for line in lines))
    panels = figure.subplots(len(heights), 1, height_ratios=heights, squeeze=False)[:, 0]
    for axes, use in zip(panels, maps.uses, strict=True):
        image = _draw(axes, use, layers, heads)
    figure.colorbar(
        image, ax=figure.axes, label="weight", fraction=0.15 / width, aspect=25, pad=0.01
    )
    return figure


def _draw(axes: Axes, use: Use, layers: Sequence[int], heads: Sequence[int]) -> AxesImage:
    rows, columns = len(use.queries) + 1, len(use.keys) + 1  # with a gap after each map
    grid = np.full((len(layers), rows, len(heads), columns), np.nan)
    grid[:, :-1, :, :-1] = use.weights[np.ix_(layers, heads)].transpose(0, 2, 1, 3)
    flat = grid.reshape(len(layers) * rows, -1)[:-1, :-1]
    image = axes.imshow(flat, vmin=0, vmax=1, cmap="viridis", interpolation="none")
    for axis, labels, count in ((axes.xaxis, use.keys, heads), (axes.yaxis, use.queries, layers)):
        places = [n * (len(labels) + 1) + i for n in range(len(count)) for i in range(len(labels))]
        axis.set_ticks(places, [*map(_printable, labels)] * len(count), fontsize=7)
    axes.tick_params(length=0)
    axes.tick_params("x", rotation=90)
    axes.spines[:].set_visible(False)
    for place, head in enumerate(heads):
        axes.text((place + 0.5) * columns - 1, -0.8, f"head {head + 1}", ha="center", size=8)
    for place, layer in enumerate(layers):
        where = flat.shape[1], (place + 0.5) * rows - 1
        axes.text(*where, f"layer {layer + 1}", va="center", rotation=270, size=8)
    space = " " if len(heads) > 2 else "\n"  # A narrow picture has no room for one line.
    axes.set_title(f"{use.title}:{space}each row attends over the columns", pad=16)
    return image


def _printable(text: str) -> str:
    """XML cannot hold control characters."""
    return "".join(sign if sign.isprintable() else "\ufffd" for sign in text)
