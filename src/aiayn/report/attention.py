"""The attention weights of one sentence pair, in the three uses of section 3.2.3.

They are shown as a web page, or as an image with a row for each layer and a column for each head.
"""

from __future__ import annotations

import json
import textwrap
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from aiayn.base.errors import SettingError, UserError
from aiayn.base.progress import warn
from aiayn.corpus.encodings import UNDECODABLE
from aiayn.corpus.lines import normalize
from aiayn.data.vocabulary import BOS, EOS
from aiayn.report.figures import new_figure, render

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.image import AxesImage

    from aiayn.decoding.ensemble import Ensemble

TEMPLATE = Path(__file__).with_name("attention.html")
MAX_TOKENS = 100  # More cannot be read in a picture.
CELL_INCHES, MARGIN_INCHES = 0.13, 1.6
MAX_PIXELS = 40_000_000


class NoAttention(UserError):
    """The model has none that fits the pictures."""


@dataclass(frozen=True)
class Use:
    title: str
    queries: list[str]
    keys: list[str]
    weights: NDArray[np.float32]  # (layers, heads, queries, keys)


@dataclass(frozen=True)
class AttentionMaps:
    sentence: str
    translation: str
    uses: list[Use]


def attention_maps(ensemble: Ensemble, sentence: str, translation: str | None) -> AttentionMaps:
    """A decoder's query is labelled with the token that it predicts, and its key with its input."""
    # These import torch, which drawing recorded maps does without.
    from aiayn.decoding.sentences import translate_lines
    from aiayn.models.protocol import attention_weights

    vocabulary = ensemble.vocabulary
    source = _tokens(ensemble, sentence, "sentence")
    if translation is None:
        room = min(MAX_TOKENS - len(source), ensemble.search.extra_length)
        search = replace(ensemble.search, extra_length=room)
        translation = translate_lines(ensemble, [sentence], search)[0].text
        target = vocabulary.encode([translation])[0][:MAX_TOKENS]
    else:
        target = _tokens(ensemble, translation, "translation")

    weights = attention_weights(ensemble.models[0], [*source, EOS], [BOS, *target])
    shapes = {(len(layers), len(heads)) for layers in weights.values() for heads in layers}
    if len(shapes) != 1:
        raise NoAttention(
            "This model's attention cannot be shown. That takes `MultiHeadAttention`, with the "
            "same numbers of layers and of heads in each of its uses."
        )
    arrays = {str(kind): np.stack(layers) for kind, layers in weights.items()}

    read = [*vocabulary.labels(source), "</s>"]
    written = ["<s>", *vocabulary.labels(target)]
    predicted = [*vocabulary.labels(target), "</s>"]
    labels = {
        "encoder": ("Encoder self-attention", read, read),
        "decoder": ("Decoder self-attention", predicted, written),
        "across": ("Encoder-decoder attention", predicted, read),
    }
    uses = [Use(*labels[kind], arrays[kind]) for kind in labels if kind in arrays]
    return AttentionMaps(normalize(sentence), normalize(translation), uses)


def _tokens(ensemble: Ensemble, text: str, name: str) -> list[int]:
    if UNDECODABLE.search(text):
        raise UserError(f"The {name} is not UTF-8 text. Check the terminal's encoding.")
    [tokens] = ensemble.vocabulary.encode([normalize(text)])
    limit = min(MAX_TOKENS, ensemble.max_tokens)
    if not 0 < len(tokens) <= limit:
        raise UserError(f"The {name} has {len(tokens):,} tokens. Give one with 1 to {limit}.")
    return tokens


def attention_page(maps: AttentionMaps) -> bytes:
    """It needs no other file."""
    uses = []
    for use in maps.uses:
        thousandths = (use.weights * 1000).round().astype(int)
        uses.append({**vars(use), "weights": thousandths.tolist()})
    data = json.dumps({**vars(maps), "uses": uses}, separators=(",", ":"))
    data = data.replace("<", r"\u003c")  # Now no sentence can end the script element.
    return TEMPLATE.read_text("utf-8").replace("{{data}}", data).encode()


def attention_image(maps: AttentionMaps, kind: str, layer: int | None, head: int | None) -> bytes:
    with warnings.catch_warnings(record=True) as caught:
        images = render(lambda: attention_figure(maps, layer, head), kind)
    if any("Glyph" in str(warning.message) for warning in caught):
        warn("Matplotlib's font lacks some of these characters. An .svg or .html file shows them.")
    return images[kind]


def attention_figure(
    maps: AttentionMaps, layer: int | None, head: int | None, note: str = ""
) -> Figure:
    """Layers and heads count from 1. `None` shows them all."""
    N, h = maps.uses[0].weights.shape[:2]
    layers = _chosen("layer", layer, N)
    heads = _chosen("head", head, h)
    heights = [len(layers) * (len(use.queries) + 1) * CELL_INCHES for use in maps.uses]
    widest = len(heads) * max(len(use.keys) + 1 for use in maps.uses) * CELL_INCHES
    width = max(widest + 1.5 * MARGIN_INCHES, 5)
    height = sum(heights) + 3 * MARGIN_INCHES
    figure = new_figure(height, width, dpi=min(120, (MAX_PIXELS / (width * height)) ** 0.5))

    lines = [_printable(text) for text in (maps.sentence, maps.translation, note) if text]
    figure.suptitle("\n".join(textwrap.fill(line, int(width * 11)) for line in lines))
    panels = figure.subplots(len(heights), 1, height_ratios=heights, squeeze=False)[:, 0]
    for axes, use in zip(panels, maps.uses, strict=True):
        image = _draw(axes, use, layers, heads)
    figure.colorbar(
        image, ax=figure.axes, label="weight", fraction=0.15 / width, aspect=25, pad=0.01
    )
    return figure


def _chosen(name: str, number: int | None, count: int) -> Sequence[int]:
    if number and number > count:
        raise SettingError(name, f"is {number}, but the model has {count}")
    return [number - 1] if number else range(count)


def _draw(axes: Axes, use: Use, layers: Sequence[int], heads: Sequence[int]) -> AxesImage:
    # Each map is followed by a blank row and a blank column.
    rows = len(use.queries) + 1
    columns = len(use.keys) + 1
    grid = np.full((len(layers), rows, len(heads), columns), np.nan)
    grid[:, :-1, :, :-1] = use.weights[np.ix_(layers, heads)].transpose(0, 2, 1, 3)
    flat = grid.reshape(len(layers) * rows, -1)[:-1, :-1]
    image = axes.imshow(flat, vmin=0, vmax=1, cmap="viridis", interpolation="none")

    axes.set_xticks(*_ticks(use.keys, len(heads)), fontsize=7, rotation=90)
    axes.set_yticks(*_ticks(use.queries, len(layers)), fontsize=7)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    for place, head in enumerate(heads):
        middle = (place + 0.5) * columns - 1
        axes.text(middle, -0.8, f"head {head + 1}", ha="center", size=8)
    for place, layer in enumerate(layers):
        middle = (place + 0.5) * rows - 1
        axes.text(flat.shape[1], middle, f"layer {layer + 1}", va="center", rotation=270, size=8)
    space = " " if len(heads) > 2 else "\n"  # A narrow picture has no room for one line.
    axes.set_title(f"{use.title}:{space}each row attends over the columns", pad=16)
    return image


def _ticks(tokens: list[str], maps: int) -> tuple[list[int], list[str]]:
    """Their places and labels, along this many maps."""
    stride = len(tokens) + 1
    places = [one * stride + token for one in range(maps) for token in range(len(tokens))]
    return places, [_printable(token) for token in tokens] * maps


def _printable(text: str) -> str:
    """XML cannot hold control characters."""
    return "".join(sign if sign.isprintable() else "\ufffd" for sign in text)
