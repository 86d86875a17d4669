"""The Marian format of Hugging Face's `transformers`, which is not needed to write it."""

from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn

from aiayn.base.files import read_json, write_bytes, write_json
from aiayn.data.vocabulary import BOS, EOS, UNK
from aiayn.decoding.settings import SearchSettings
from aiayn.models.folder import Description, read_tensors
from aiayn.models.transformer import Transformer

# The values that its Transformer has for these settings. Learned positions are not among them:
# `transformers` would replace the table with sinusoids when it saves the model.
MARIAN_CHOICES = {"activation": ("relu", "gelu")}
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
# We have no padding token. UNK can serve, since every text is spelt without it.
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
    generation = {
        **_IDS,
        "num_beams": search.beam_size,
        **({"length_penalty": float(search.alpha)} if search.beam_size > 1 else {}),
        "max_length": model.settings.max_positions + search.extra_length,
        "suppress_tokens": [UNK, BOS],
        "begin_suppress_tokens": [EOS],
    }
    write_json(out / "generation_config.json", generation)
    tokens = description.vocabulary.tokens()
    write_json(out / "vocab.json", {token: number for number, token in enumerate(tokens)})
    source, target = description.pair.split("-")
    tokenizer = {
        "tokenizer_class": "MarianTokenizer",
        "source_lang": source,
        "target_lang": target,
        "unk_token": tokens[UNK],
        "pad_token": tokens[UNK],
        "bos_token": tokens[BOS],
        "eos_token": tokens[EOS],
        "split_special_tokens": True,  # A "</s>" in a sentence is text.
        "clean_up_tokenization_spaces": False,
        "model_max_length": model.settings.max_positions,
    }
    write_json(out / "tokenizer_config.json", tokenizer)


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
    sizes = {"attention_heads": s.h, "ffn_dim": s.d_ff}
    return {
        "architectures": ["MarianMTModel"],
        "model_type": "marian",
        "is_encoder_decoder": True,
        "vocab_size": len(model.embedding),
        "d_model": s.d_model,
        "encoder_layers": s.N,
        "decoder_layers": s.decoder_layers,
        **{f"{stack}_{k}": size for stack in ("encoder", "decoder") for k, size in sizes.items()},
        "max_position_embeddings": positions,
        "activation_function": s.activation,
        "scale_embedding": True,
        "dropout": s.dropout,
        "attention_dropout": s.attention_dropout,
        "forced_eos_token_id": None,
        **_IDS,
    }


def marian_scores(folder: Path, source: list[int], target: list[int]) -> list[float]:
    """Each target token's log-probability, and EOS's, as `transformers` would compute them.

    On torch's own layers, so that an export is checked also where that library is not installed.
    """
    config = read_json(folder / "config.json")
    weights = read_tensors(folder / "model.safetensors")
    x, y = _embed(weights, [*source, EOS]), _embed(weights, [BOS, *target])
    for number in range(config["encoder_layers"]):
        x = _layer(config, weights, "encoder", number)(x)
    future = nn.Transformer.generate_square_subsequent_mask(len(y))
    for number in range(config["decoder_layers"]):
        y = _layer(config, weights, "decoder", number)(y, x, future)
    log_p = (y @ weights["model.shared.weight"].T).log_softmax(dim=1)
    return log_p[range(len(y)), [*target, EOS]].tolist()


def _embed(weights: dict[str, Tensor], tokens: list[int]) -> Tensor:
    x = weights["model.shared.weight"][tokens]
    angles = torch.arange(len(x))[:, None] / 10000 ** (torch.arange(0, x.shape[1], 2) / x.shape[1])
    sinusoids = torch.cat([angles.sin(), angles.cos()], dim=1)
    return x * x.shape[1] ** 0.5 + sinusoids


def _layer(
    config: dict[str, Any], weights: dict[str, Tensor], stack: str, number: int
) -> nn.Module:
    kind = nn.TransformerEncoderLayer if stack == "encoder" else nn.TransformerDecoderLayer
    sizes = config["d_model"], config[f"{stack}_attention_heads"], config[f"{stack}_ffn_dim"]
    layer = kind(*sizes, activation=config["activation_function"])
    blocks = {"self_attn": "self_attn"}  # torch's names, and Marian's
    if stack == "decoder":
        blocks["multihead_attn"] = "encoder_attn"
    names = {f"{torchs}.out_proj": f"{marians}.out_proj" for torchs, marians in blocks.items()}
    norms = enumerate([*blocks.values(), "final"], start=1)
    names |= {f"norm{place}": f"{block}_layer_norm" for place, block in norms}
    names |= {"linear1": "fc1", "linear2": "fc2"}
    prefix = f"model.{stack}.layers.{number}"
    state: dict[str, Tensor] = {}
    for part in ("weight", "bias"):
        state |= {f"{a}.{part}": weights[f"{prefix}.{b}.{part}"] for a, b in names.items()}
        for a, b in blocks.items():
            projections = [weights[f"{prefix}.{b}.{letter}_proj.{part}"] for letter in "qkv"]
            state[f"{a}.in_proj_{part}"] = torch.cat(projections)
    layer.load_state_dict(state)
    return layer.eval()
