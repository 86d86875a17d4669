"""The attention weights of one sentence pair, in the three uses of section 3.2.3."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray

from aiayn.base.errors import UserError
from aiayn.corpus.encodings import UNDECODABLE
from aiayn.corpus.lines import normalize
from aiayn.data.vocabulary import BOS, EOS
from aiayn.decoding.ensemble import Ensemble
from aiayn.decoding.sentences import translate_lines
from aiayn.models.protocol import Kind, attention_weights

MAX_PIECES = 100  # More cannot be read in a picture.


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
    """A decoder's query is labelled with the piece that it predicts, and its key with its input."""
    vocabulary = ensemble.vocabulary
    source = _pieces(ensemble, sentence, "sentence")
    if translation is None:
        room = min(MAX_PIECES - len(source), ensemble.search.extra_length)
        search = replace(ensemble.search, extra_length=room)
        translation = translate_lines(ensemble, [sentence], search)[0].text
        target = vocabulary.encode([translation])[0][:MAX_PIECES]
    else:
        target = _pieces(ensemble, translation, "translation")
    weights = attention_weights(ensemble.models[0], [*source, EOS], [BOS, *target])
    read, written = [*vocabulary.labels(source), "</s>"], vocabulary.labels(target)
    predicted = [*written, "</s>"]
    labels: dict[Kind, tuple[str, list[str], list[str]]] = {
        "encoder": ("Encoder self-attention", read, read),
        "decoder": ("Decoder self-attention", predicted, ["<s>", *written]),
        "across": ("Encoder-decoder attention", predicted, read),
    }
    grids = {(len(layers), len(layer)) for layers in weights.values() for layer in layers}
    if len(grids) != 1:
        raise NoAttention(
            "This model's attention cannot be shown. That takes `MultiHeadAttention`, with the "
            "same numbers of layers and of heads in each of its uses."
        )
    uses = [
        Use(*labels[kind], torch.stack(weights[kind]).numpy()) for kind in labels if kind in weights
    ]
    return AttentionMaps(normalize(sentence), normalize(translation), uses)


def _pieces(ensemble: Ensemble, text: str, name: str) -> list[int]:
    if UNDECODABLE.search(text):
        raise UserError(f"The {name} is not UTF-8 text. Check the terminal's encoding.")
    [pieces] = ensemble.vocabulary.encode([normalize(text)])
    limit = min(MAX_PIECES, ensemble.max_tokens)
    if not 0 < len(pieces) <= limit:
        raise UserError(f"The {name} has {len(pieces):,} tokens. Give one with 1 to {limit}.")
    return pieces
