"""The Marian format of Hugging Face's `transformers`, which is not needed to write it."""

from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from aiayn.base.files import write_bytes, write_json
from aiayn.data.vocabulary import BOS, EOS, UNK
from aiayn.decoding.settings import SearchSettings
from aiayn.export.subwords import write_normalizing
from aiayn.models.folder import Description
from aiayn.models.transformer import Transformer

_NAMES = {
    "self_attention": "self_attn",
    "cross_attention": "encoder_attn",
    "W_Q": "q_proj",
    "W_K": "k_proj",
    "W_V": "v_proj",
    "W_O": "out_proj",
    "feed_forward.W_1": "fc1",
    "feed_forward.W_2": "fc2",
    "after_self.norm": "self_attn_layer_norm",
    "after_cross.norm": "encoder_attn_layer_norm",
    "after_feed_forward.norm": "final_layer_norm",
}
# We have no padding piece. UNK can serve, since every text is spelt without it.
_IDS = {
    "pad_token_id": UNK,
    "bos_token_id": BOS,
    "eos_token_id": EOS,
    "decoder_start_token_id": BOS,
}


def write_marian(
    model: Transformer, description: Description, search: SearchSettings, positions: int, out: Path
) -> None:
    weights = {name: tensor.contiguous() for name, tensor in _weights(model).items()}
    write_bytes(out / "model.safetensors", safetensors.torch.save(weights, {"format": "pt"}))
    write_json(out / "config.json", _config(model, positions))
    write_json(
        out / "generation_config.json",
        {
            **_IDS,
            "num_beams": search.beam_size,
            **({"length_penalty": float(search.alpha)} if search.beam_size > 1 else {}),
            "max_length": model.settings.max_positions + search.extra_length,
            "suppress_tokens": [UNK, BOS],
            "begin_suppress_tokens": [EOS],
        },
    )
    pieces, (source, target) = description.vocabulary.pieces(), description.pair.split("-")
    for name in ("source.spm", "target.spm"):
        write_normalizing(description.vocabulary, out, name)
    write_json(out / "vocab.json", {piece: number for number, piece in enumerate(pieces)})
    write_json(
        out / "tokenizer_config.json",
        {
            "tokenizer_class": "MarianTokenizer",
            "source_lang": source,
            "target_lang": target,
            "unk_token": pieces[UNK],
            "pad_token": pieces[UNK],
            "bos_token": pieces[BOS],
            "eos_token": pieces[EOS],
            "split_special_tokens": True,  # A "</s>" in a sentence is text.
            "clean_up_tokenization_spaces": False,
            "model_max_length": model.settings.max_positions,
        },
    )


def _weights(model: Transformer) -> dict[str, Tensor]:
    """Marian puts all sines before all cosines, so every weight's channels are reordered."""
    order = torch.arange(model.settings.d_model).view(-1, 2).T.flatten()
    weights = {
        "model.shared.weight": model.embedding[:, order],
        "final_logits_bias": torch.zeros(1, len(model.embedding)),
    }
    for stack in ("encoder", "decoder"):
        for name, tensor in getattr(model, stack).state_dict().items():
            if any(reader in name for reader in ("W_Q", "W_K", "W_V", "W_1")):
                tensor = tensor[:, order] if tensor.ndim == 2 else tensor
            else:  # It writes into the residual stream.
                tensor = tensor[order]
            for ours, theirs in _NAMES.items():
                name = name.replace(ours, theirs)
            name = f"model.{stack}.layers.{name}"
            weights[name] = tensor
            if "_proj" in name:
                weights[name.replace(".weight", ".bias")] = torch.zeros(len(tensor))
    return weights


def _config(model: Transformer, positions: int) -> dict[str, Any]:
    s = model.settings
    sizes = {"layers": s.N, "attention_heads": s.h, "ffn_dim": s.d_ff}
    return {
        "architectures": ["MarianMTModel"],
        "model_type": "marian",
        "is_encoder_decoder": True,
        "vocab_size": len(model.embedding),
        "d_model": s.d_model,
        **{f"{stack}_{k}": size for stack in ("encoder", "decoder") for k, size in sizes.items()},
        "max_position_embeddings": positions,
        "activation_function": "relu",
        "scale_embedding": True,
        "dropout": s.dropout,
        "attention_dropout": s.attention_dropout,
        "forced_eos_token_id": None,
        **_IDS,
    }
