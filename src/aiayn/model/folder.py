"""A model that stands alone: config.json, model.safetensors and sentencepiece.model.

A folder of checkpoints has the same form, with `step-<number>.safetensors` files as its weights.
"""

from dataclasses import asdict, dataclass
from pathlib import Path

import safetensors.torch
from safetensors import SafetensorError
from torch import Tensor

from aiayn.base.errors import UserError
from aiayn.base.files import read_json, write_bytes, write_json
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
    except (KeyError, TypeError) as error:
        raise UserError(f"{path} does not describe an aiayn model ({error!r}).") from None
    return Description(pair, settings, Vocabulary.load(folder))


def load_model(folder: Path, weights: Path | None = None) -> tuple[Transformer, Description]:
    """The folder's model, ready for inference, with `weights` in place of its own if given."""
    description = load_description(folder)
    model = Transformer(description.settings, len(description.vocabulary))
    weights = weights or folder / WEIGHTS
    try:
        model.load_state_dict(read_tensors(weights))
    except RuntimeError:
        raise UserError(
            f"{weights} does not fit the {CONFIG} and vocabulary in {folder}. "
            "Take all three from one model."
        ) from None
    return model.eval(), description


def write_tensors(path: Path, tensors: dict[str, Tensor]) -> None:
    write_bytes(path, safetensors.torch.save({k: v.detach().cpu() for k, v in tensors.items()}))


def read_tensors(path: Path) -> dict[str, Tensor]:
    try:
        return safetensors.torch.load_file(path)
    except (OSError, SafetensorError) as error:
        raise UserError(f"{path} is missing or damaged ({error}).") from None


def checkpoint_path(folder: Path, step: int) -> Path:
    return folder / f"step-{step}.safetensors"


def checkpoint_steps(folder: Path) -> list[int]:
    """The steps of a folder's checkpoints, in the order of their numbers and not their names."""
    return sorted(
        int(path.stem.removeprefix("step-")) for path in folder.glob("step-*.safetensors")
    )
