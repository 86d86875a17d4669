"""What `transformers` computes from a Marian folder, on torch's own layers.

So an export is checked also where that library is not installed. Tests load it with the library.
"""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from aiayn.base.files import read_json
from aiayn.data.vocabulary import BOS, EOS
from aiayn.models.folder import read_tensors


def marian_scores(folder: Path, source: list[int], target: list[int]) -> list[float]:
    """The log-probability of each target token, and of EOS."""
    config, weights = read_json(folder / "config.json"), read_tensors(folder / "model.safetensors")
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
    layer = kind(config["d_model"], config[f"{stack}_attention_heads"], config[f"{stack}_ffn_dim"])
    blocks = {"self_attn": "self_attn"}  # torch's names, and Marian's
    if stack == "decoder":
        blocks["multihead_attn"] = "encoder_attn"
    names = {f"{torchs}.out_proj": f"{marians}.out_proj" for torchs, marians in blocks.items()}
    norms = enumerate([*blocks.values(), "final"], start=1)
    names |= {f"norm{place}": f"{block}_layer_norm" for place, block in norms}
    names |= {"linear1": "fc1", "linear2": "fc2"}
    own, state = f"model.{stack}.layers.{number}", dict[str, Tensor]()
    for part in ("weight", "bias"):
        state |= {f"{a}.{part}": weights[f"{own}.{b}.{part}"] for a, b in names.items()}
        for a, b in blocks.items():
            projections = [weights[f"{own}.{b}.{letter}_proj.{part}"] for letter in "qkv"]
            state[f"{a}.in_proj_{part}"] = torch.cat(projections)
    layer.load_state_dict(state)
    return layer.eval()
