"""A model that stands alone: config.json, model.safetensors and sentencepiece.model.

A folder of checkpoints has the same form, with `step-<number>.safetensors` files as its weights.
"""

import json
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import get_args

import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor

from aiayn.base.errors import SettingError, UserError
from aiayn.base.files import atomic_file, read_json, write_json
from aiayn.model.settings import ModelSettings
from aiayn.model.transformer import Transformer
from aiayn.text.vocabulary import Vocabulary

FORMAT_VERSION = 1
CONFIG = "config.json"
WEIGHTS = "model.safetensors"


@dataclass(frozen=True)
class Description:
    """All of a model but its weights."""

    pair: str
    settings: ModelSettings
    vocabulary: Vocabulary

    def save(self, folder: Path) -> None:
        self.vocabulary.save(folder)
        config = {"format_version": FORMAT_VERSION, "pair": self.pair}
        write_json(folder / CONFIG, config | {"model": asdict(self.settings)})


def load_description(folder: Path) -> Description:
    path = folder / CONFIG
    if not path.is_file():
        raise UserError(f"{folder} has no {CONFIG}. Name a model such as work/models/base-en-de.")
    config = read_json(path)
    try:
        if config["format_version"] > FORMAT_VERSION:
            raise UserError(
                f"{path} has format version {config['format_version']}, and this aiayn reads "
                f"up to {FORMAT_VERSION}. Upgrade aiayn."
            )
        pair, settings = config["pair"], ModelSettings(**config["model"])
        _check_types(pair, settings)
    except (KeyError, TypeError, SettingError) as error:
        raise UserError(
            f"{path} does not describe an aiayn model ({error!r}). Restore it."
        ) from None
    return Description(pair, settings, Vocabulary.load(folder))


def _check_types(pair: object, settings: ModelSettings) -> None:
    if not (isinstance(pair, str) and pair.count("-") == 1):
        raise TypeError(f"pair is {pair!r}")
    for field in fields(settings):
        value = getattr(settings, field.name)
        kinds = (int,) if field.type is int else get_args(field.type)  # Types, or literal values.
        if kinds and type(value) not in kinds and value not in kinds:
            raise TypeError(f"{field.name} is {value!r}")


def load_model(folder: Path, weights: Path | None = None) -> tuple[Transformer, Description]:
    """The folder's model, ready for inference, with `weights` in place of its own if given."""
    description, weights = load_description(folder), weights or folder / WEIGHTS
    settings, vocab_size = description.settings, len(description.vocabulary)
    tensors = read_tensors(weights)
    misfit = UserError(
        f"{weights} does not fit the {CONFIG} and vocabulary in {folder}. "
        "Take all three from one model."
    )
    # Counted first, since a wrong config could ask for any amount of memory.
    if sum(tensor.numel() for tensor in tensors.values()) != settings.parameter_count(vocab_size):
        raise misfit
    with torch.random.fork_rng(devices=[]):  # Loading leaves the caller's random numbers alone.
        model = Transformer(settings, vocab_size)
    try:
        model.load_state_dict(tensors)
    except RuntimeError:
        raise misfit from None
    if not all(parameter.isfinite().all() for parameter in model.parameters()):
        raise UserError(f"{weights} is damaged: some weights are not finite. Restore it.")
    return model.eval(), description


def write_tensors(path: Path, tensors: dict[str, Tensor]) -> None:
    """As `safetensors.torch.save` in fp32, but without its two copies of the file in memory."""
    header, end = {}, 0
    for name in sorted(tensors):
        start, end = end, end + 4 * tensors[name].numel()
        header[name] = {"dtype": "F32", "shape": tensors[name].shape, "data_offsets": [start, end]}
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    with atomic_file(path) as file:
        file.write(len(text).to_bytes(8, "little") + text)
        for name in header:
            file.write(tensors[name].numpy(force=True).astype("<f4", order="C", copy=False).data)


def read_tensors(path: Path) -> dict[str, Tensor]:
    try:
        return safetensors.torch.load_file(path)
    except (OSError, SafetensorError) as error:
        raise UserError(f"{path} is missing or damaged ({error}). Restore it.") from None


def checkpoint_path(folder: Path, step: int) -> Path:
    return folder / f"step-{step}.safetensors"


def checkpoint_steps(folder: Path) -> list[int]:
    """The steps of a folder's checkpoints, in the order of their numbers and not their names."""
    return sorted(
        int(path.stem.removeprefix("step-")) for path in folder.glob("step-*.safetensors")
    )
