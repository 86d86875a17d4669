"""CTranslate2's format, written through its own model specification."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from aiayn.base.errors import UserError
from aiayn.base.files import write_json
from aiayn.data.vocabulary import BOS, EOS, UNK, Vocabulary
from aiayn.decoding.settings import SearchSettings
from aiayn.models.folder import Description
from aiayn.models.transformer import Transformer


def write_ctranslate2(
    model: Transformer, description: Description, positions: Tensor, out: Path, int8: bool
) -> None:
    try:
        from ctranslate2.specs import TransformerSpec
    except ImportError:
        raise UserError("This export needs CTranslate2. Run `pip install ctranslate2`.") from None
    depths = len(model.encoder), len(model.decoder)
    spec = TransformerSpec.from_config(depths, model.settings.h, pre_norm=False)
    embedding = _array(model.embedding)
    spec.encoder.embeddings[0].weight = spec.decoder.embeddings.weight = embedding
    spec.decoder.projection.weight = embedding
    for stack, layers in ((spec.encoder, model.encoder), (spec.decoder, model.decoder)):
        stack.position_encodings.encodings = _array(positions)
        for theirs, ours in zip(stack.layer, layers, strict=True):
            _fill_layer(theirs, ours)
    tokens = description.vocabulary.tokens()
    spec.register_source_vocabulary(tokens)
    spec.register_target_vocabulary(tokens)
    config = spec.config
    config.unk_token, config.bos_token, config.eos_token = tokens[UNK], tokens[BOS], tokens[EOS]
    config.decoder_start_token = tokens[BOS]
    config.add_source_eos = True
    config.layer_norm_epsilon = 1e-5
    spec.validate()
    spec.optimize("int8" if int8 else None)
    spec.save(str(out))


def write_options(description: Description, search: SearchSettings, out: Path) -> None:
    """The format has no place for the arguments of `translate_batch`, so they get a file."""
    tokens = description.vocabulary.tokens()
    positions = description.settings.max_positions
    options = {
        "beam_size": search.beam_size,
        "length_penalty": search.alpha,
        "max_input_length": positions,
        "max_decoding_length": positions + search.extra_length,
        "suppress_sequences": [[tokens[UNK]], [tokens[BOS]]],
    }
    write_json(out / "options.json", options)


def ctranslate2_scores(folder: Path, source: list[int], target: list[int]) -> list[float]:
    from ctranslate2 import Translator

    tokens = Vocabulary.load(folder).tokens()
    sides = ([[tokens[token] for token in side]] for side in (source, target))
    [result] = Translator(str(folder), compute_type="float32", intra_threads=1).score_batch(*sides)
    return list(result.log_probs)


def _fill_layer(theirs: Any, ours: Any) -> None:
    own = ours.self_attention
    _fill(theirs.self_attention, ours.after_self, [own.W_Q, own.W_K, own.W_V], [own.W_O])
    if cross := getattr(ours, "cross_attention", None):
        _fill(theirs.attention, ours.after_cross, [cross.W_Q], [cross.W_K, cross.W_V], [cross.W_O])
    _fill(theirs.ffn, ours.after_feed_forward)
    W_1, W_2 = ours.feed_forward.W_1, ours.feed_forward.W_2
    theirs.ffn.linear_0.weight, theirs.ffn.linear_0.bias = _array(W_1.weight), _array(W_1.bias)
    theirs.ffn.linear_1.weight, theirs.ffn.linear_1.bias = _array(W_2.weight), _array(W_2.bias)


def _fill(block: Any, after: Any, *joined: list[Any]) -> None:
    """CTranslate2 keeps a sub-layer's norm with it, and joins projections that share an input."""
    block.layer_norm.gamma = _array(after.norm.weight)
    block.layer_norm.beta = _array(after.norm.bias)
    for number, projections in enumerate(joined):
        block.linear[number].weight = _array(torch.cat([W.weight for W in projections]))


def _array(tensor: Tensor) -> Any:
    return tensor.detach().numpy()
