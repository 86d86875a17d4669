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
from aiayn.models.settings import ModelSettings
from aiayn.models.transformer import Transformer

# The values that its Transformer has for these settings.
CTRANSLATE2_CHOICES = {
    "norm": ("post", "pre"),
    "activation": ("relu", "gelu", "swiglu"),
    "positions": ("sinusoidal", "learned", "rotary", "none"),
}
_ACTIVATIONS = {"relu": "RELU", "gelu": "GELU", "swiglu": "SWISH"}


def write_ctranslate2(
    model: Transformer, description: Description, positions: int, out: Path, int8: bool
) -> None:
    spec = _empty_spec(model.settings)
    embedding = _array(model.embedding)
    spec.encoder.embeddings[0].weight = spec.decoder.embeddings.weight = embedding
    spec.decoder.projection.weight = embedding
    # Its own sinusoids have another order, so every kind that is added becomes a table.
    table = model.positions(torch.arange(positions)).expand(positions, model.settings.d_model)
    for stack, layers, last_norm in (
        (spec.encoder, model.encoder, model.after_encoder),
        (spec.decoder, model.decoder, model.after_decoder),
    ):
        if model.settings.positions != "rotary":
            stack.position_encodings.encodings = _array(table)
        for theirs, ours in zip(stack.layer, layers, strict=True):
            _fill_layer(theirs, ours)
        if model.settings.norm == "pre":
            _fill_norm(stack.layer_norm, last_norm)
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


def _empty_spec(s: ModelSettings) -> Any:
    try:
        from ctranslate2.specs import Activation, TransformerSpec
        from ctranslate2.specs.attention_spec import MultiHeadAttentionSpec
    except ImportError:
        raise UserError("This export needs CTranslate2. Run `pip install ctranslate2`.") from None
    spec = TransformerSpec.from_config(
        (s.N, s.decoder_layers),
        s.h,
        pre_norm=s.norm == "pre",
        activation=Activation[_ACTIVATIONS[s.activation]],
        ffn_glu=s.activation == "swiglu",
    )
    if s.positions == "rotary":
        # `from_config` has no argument for this. A stack whose self-attention is rotary adds no
        # positions to its embeddings, and 0 stands for all of a head's features.
        for layer in (*spec.encoder.layer, *spec.decoder.layer):
            layer.self_attention = MultiHeadAttentionSpec(
                self_attention=True, rotary_dim=0, rotary_interleave=True, rotary_base=10000
            )
    return spec


def _fill_layer(theirs: Any, ours: Any) -> None:
    """CTranslate2 keeps a sub-layer's norm with it, and joins projections that share an input."""
    own = ours.self_attention
    _fill_norm(theirs.self_attention.layer_norm, ours.after_self.norm)
    _fill_linear(theirs.self_attention.linear[0], own.W_Q, own.W_K, own.W_V)
    _fill_linear(theirs.self_attention.linear[1], own.W_O)
    if cross := getattr(ours, "cross_attention", None):
        _fill_norm(theirs.attention.layer_norm, ours.after_cross.norm)
        _fill_linear(theirs.attention.linear[0], cross.W_Q)
        _fill_linear(theirs.attention.linear[1], cross.W_K, cross.W_V)
        _fill_linear(theirs.attention.linear[2], cross.W_O)
    _fill_norm(theirs.ffn.layer_norm, ours.after_feed_forward.norm)
    _fill_linear(theirs.ffn.linear_0, ours.feed_forward.W_1)
    _fill_linear(theirs.ffn.linear_1, ours.feed_forward.W_2)
    if hasattr(theirs.ffn, "linear_0_noact"):
        _fill_linear(theirs.ffn.linear_0_noact, ours.feed_forward.W_3)


def _fill_norm(theirs: Any, ours: Any) -> None:
    theirs.gamma = _array(ours.weight)
    theirs.beta = _array(ours.bias)


def _fill_linear(theirs: Any, *joined: Any) -> None:
    theirs.weight = _array(torch.cat([W.weight for W in joined]))
    if joined[0].bias is not None:
        theirs.bias = _array(torch.cat([W.bias for W in joined]))


def _array(tensor: Tensor) -> Any:
    return tensor.detach().contiguous().numpy()
