"""The attention weights of one sentence pair, in the three uses of section 3.2.3."""

from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from aiayn.base.errors import UserError
from aiayn.corpus.lines import UNDECODABLE, normalize
from aiayn.decoding.ensemble import Ensemble
from aiayn.decoding.translator import Translator
from aiayn.model.attention import MultiHeadAttention, attention
from aiayn.model.packing import Packed
from aiayn.model.transformer import Transformer
from aiayn.model.views import View
from aiayn.text.vocabulary import BOS, EOS

MAX_PIECES = 100  # More cannot be read in a picture.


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
        room = min(MAX_PIECES - len(source), 50)
        [translation] = Translator(ensemble).translate([sentence], extra_length=room)
        target = vocabulary.encode([translation])[0][:MAX_PIECES]
    else:
        target = _pieces(ensemble, translation, "translation")
    weights = _weights(ensemble.models[0], [*source, EOS], [BOS, *target])
    read, written = [*vocabulary.labels(source), "</s>"], vocabulary.labels(target)
    predicted = [*written, "</s>"]
    uses = [
        Use("Encoder self-attention", read, read, weights["encoder", "self_attention"]),
        Use(
            "Decoder self-attention",
            predicted,
            ["<s>", *written],
            weights["decoder", "self_attention"],
        ),
        Use("Encoder-decoder attention", predicted, read, weights["decoder", "cross_attention"]),
    ]
    return AttentionMaps(normalize(sentence), normalize(translation), uses)


def _pieces(ensemble: Ensemble, text: str, name: str) -> list[int]:
    if UNDECODABLE.search(text):
        raise UserError(f"The {name} is not UTF-8 text. Check the terminal's encoding.")
    [pieces] = ensemble.vocabulary.encode([normalize(text)])
    limit = min(MAX_PIECES, ensemble.max_pieces)
    if not 0 < len(pieces) <= limit:
        raise UserError(f"The {name} has {len(pieces):,} pieces. Give one with 1 to {limit}.")
    return pieces


@torch.inference_mode()
def _weights(
    model: Transformer, source: list[int], target: list[int]
) -> dict[tuple[str, str], NDArray[np.float32]]:
    found: dict[tuple[str, str], list[Tensor]] = {}
    with ExitStack() as hooks:
        for name, block in model.named_modules():
            if isinstance(block, MultiHeadAttention):
                stack, _, use = name.split(".")
                layers = found.setdefault((stack, use), [])
                hooks.enter_context(
                    block.register_forward_pre_hook(
                        lambda block, inputs, layers=layers: layers.append(_of(block, *inputs))
                    )
                )
        model(*(Packed.of([side], model.embedding.device) for side in (source, target)))
    return {key: torch.stack(layers).cpu().numpy() for key, layers in found.items()}


def _of(block: Any, x: Tensor, memory: Tensor, view: View) -> Tensor:
    """Attention over an identity matrix returns its own weights: (heads, queries, keys)."""
    (queries, keys, mask), h = view, block.h
    Q, K = queries.split_heads(block.W_Q(x), h), keys.split_heads(block.W_K(memory), h)
    V = keys.split_heads(torch.eye(len(memory), device=x.device).repeat(1, h), h)
    return queries.join_heads(attention(Q, K, V, mask)).unflatten(1, (h, -1)).transpose(0, 1)
