"""A model that stands alone: config.json, model.safetensors and sentencepiece.model.

A folder of checkpoints has the same form, with `step-<number>.safetensors` files as its weights.
A user's own architecture adds its code, as architecture.py, and in neighbours/ the files that this
imports. They run only if they are trusted.

The runner looks into these folders and must start quickly, so only the functions that handle
weights import torch.
"""

from __future__ import annotations

import glob
import os
import re
import shutil
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

from aiayn.base import paths
from aiayn.base.errors import SettingError, UserError
from aiayn.base.files import locate, read_json, write_bytes, write_json
from aiayn.base.progress import say
from aiayn.base.settings import setting_fields
from aiayn.base.user_code import NO_CODE, UserCode
from aiayn.data.text_stats import TextStats
from aiayn.data.vocabulary import Vocabulary
from aiayn.models.settings import ModelSettings

if TYPE_CHECKING:
    from torch import Tensor

    from aiayn.models.protocol import Seq2Seq

FORMAT_VERSION = 3
CONFIG = paths.MODEL_CONFIG
WEIGHTS = paths.WEIGHTS
CODE, NEIGHBOURS = "architecture.py", "neighbours"
BEST = "best.json"  # among the checkpoints of a run with patience


@dataclass(frozen=True)
class Description:
    """All of a model but its weights."""

    pair: str
    settings: ModelSettings
    vocabulary: Vocabulary
    code: UserCode = NO_CODE  # of a user's own architecture
    text_stats: TextStats = field(default_factory=TextStats)
    # The keys of that section of params.yaml. Training leaves it empty, and so never needs them.
    decode: dict[str, Any] = field(default_factory=dict)

    def save(self, folder: Path) -> None:
        self.vocabulary.save(folder)
        if own := self.settings.own_class:
            for file, content in self.code.part(own.file).files.items():
                beside = Path(file).relative_to(Path(own.file).parent)
                write_bytes(folder / (CODE if file == own.file else NEIGHBOURS / beside), content)
        config = {
            "format_version": FORMAT_VERSION,
            "pair": self.pair,
            "model": asdict(self.settings),
            "decode": self.decode,
            "training_text": asdict(self.text_stats),
        }
        write_json(folder / CONFIG, config)


def locate_model(name: str) -> Path:
    """The model folder that a setting names."""
    return locate(f"{name}/{WEIGHTS}").parent


def folder_named(name: Path) -> Path:
    """A run's name, or its folder in work/checkpoints/, stands for its newest checkpoints.

    While it trains, those are in .resume/, as DVC has cleared its outputs.
    """
    is_bare = len(name.parts) == 1 and not (name / CONFIG).exists()
    if not (is_bare or name.parent == paths.CHECKPOINTS):
        return name
    finished = paths.CHECKPOINTS / name.name
    if checkpoint_steps(finished):
        return finished
    pattern = f"{glob.escape(name.name)}-{'[0-9a-f]' * paths.RESUME_HASH_LENGTH}"
    trainings = [
        folder for folder in paths.resume_root().glob(pattern) if (folder / CONFIG).exists()
    ]
    if not trainings:
        return name
    newest = max(trainings, key=lambda folder: folder.stat().st_mtime_ns)
    if not checkpoint_steps(newest):
        raise UserError(
            f"{name.name} has no checkpoint yet. Wait for train.checkpoint_every steps."
        )
    return newest


def load_description(folder: Path) -> Description:
    path = folder / CONFIG
    if not path.is_file():
        raise UserError(
            f"{folder} has no {CONFIG}. Name a model such as work/models/base-en-de, or a run "
            "such as base-en-de for its latest checkpoint."
        )
    config = read_json(path)
    try:
        if config["format_version"] > FORMAT_VERSION:
            raise UserError(
                f"{path} has format version {config['format_version']}, and this aiayn reads "
                f"up to {FORMAT_VERSION}. Upgrade aiayn."
            )
        config = _migrated(config)
        pair = config["pair"]
        settings = ModelSettings(**config["model"])
        _check_types(pair, settings)
        text_stats = TextStats(**config.get("training_text", {}))
        decode = {**config.get("decode", {})}
    except (KeyError, TypeError, SettingError) as error:
        raise UserError(
            f"{path} does not describe an aiayn model ({error!r}). Restore it."
        ) from None
    code = _stored_code(folder, settings)
    return Description(pair, settings, Vocabulary.load(folder), code, text_stats, decode)


def _stored_code(folder: Path, settings: ModelSettings) -> UserCode:
    """Under the paths that its files had in the project."""
    own = settings.own_class
    if not (own and (folder / CODE).exists()):
        return NO_CODE
    files = {}
    for path in (folder / NEIGHBOURS).rglob("*.py"):
        original = Path(own.file).parent / path.relative_to(folder / NEIGHBOURS)
        files[original.as_posix()] = path.read_bytes()
    return UserCode(files | {own.file: (folder / CODE).read_bytes()}).part(own.file)


def _migrated(config: dict[str, Any]) -> dict[str, Any]:
    """A config of format 1 or 2 in today's format. The weights are the same in all three.

    What a format could not say is spelt out here, so that a new default changes no stored model.
    """
    if config["format_version"] == 1:
        papers = {
            "architecture": "transformer",
            "window": None,
            "norm": "post",
            "activation": "relu",
            "attention": "scaled_dot",
        }
        config = config | {"format_version": 2, "model": papers | config["model"]}
    if config["format_version"] == 2:
        model = {"d_hidden": None} | config["model"]
        unknown: dict[str, Any] = {"decode": {}, "training_text": {}}
        config = unknown | config | {"format_version": 3, "model": model}
    return config


def _check_types(pair: object, settings: ModelSettings) -> None:
    if not (isinstance(pair, str) and pair.count("-") == 1):
        raise TypeError(f"pair is {pair!r}")
    if not isinstance(settings.options, dict):
        raise TypeError(f"options is {settings.options!r}")
    for setting in setting_fields(settings):
        value = getattr(settings, setting.name)
        # Types, or literal values.
        kinds = (setting.type,) if setting.type in (int, str) else get_args(setting.type)
        if kinds and type(value) not in kinds and value not in kinds:
            raise TypeError(f"{setting.name} is {value!r}")


def load_model(
    folder: Path, weights: Path | None = None, trust_code: bool = False
) -> tuple[Seq2Seq, Description]:
    """The folder's model, ready for inference, with `weights` in place of its own if given.

    A folder of checkpoints gives its latest, or the best if it notes one, with its run's `decode`.
    """
    import torch

    from aiayn.models.build import build_model, build_shell

    description = load_description(folder)
    if not weights and not (folder / WEIGHTS).exists() and checkpoint_steps(folder):
        weights = checkpoint_path(folder, chosen_checkpoint(folder))
        description = replace(description, decode=description.decode or _decode_of_run(folder))
        whose = "its run's" if description.decode else "the paper's"
        say(f"Opening the checkpoint {weights}, with {whose} decoding settings.")
    if description.settings.own_class:
        _require_trusted(folder, description, trust_code)
    recipe = description.settings, len(description.vocabulary), description.code
    weights = weights or folder / WEIGHTS
    tensors = read_tensors(weights)
    # Compared first, since a wrong config could ask for any amount of memory.
    if _shapes(tensors) != _shapes(build_shell(*recipe).state_dict()):
        raise UserError(
            f"{weights} does not fit the {CONFIG} and vocabulary in {folder}. "
            "Take all three from one model, and the code that trained it."
        )
    with torch.random.fork_rng(devices=[]):  # Loading leaves the caller's random numbers alone.
        model = build_model(*recipe)
    model.load_state_dict(tensors)
    if not all(parameter.isfinite().all() for parameter in model.parameters()):
        raise UserError(f"{weights} is damaged: some weights are not finite. Restore it.")
    return model.eval(), description


def _decode_of_run(checkpoints: Path) -> dict[str, Any]:
    """What the run's finished model will get. It is not kept with the checkpoints, since an edit of
    these settings would then retrain the run. It is empty outside a project.
    """
    folder = checkpoints.absolute()
    if folder.parent.match(paths.CHECKPOINTS.as_posix()):
        project = folder.parents[len(paths.CHECKPOINTS.parts)]
        run = folder.name
    elif folder.parent.name == paths.resume_root().name:
        project = folder.parents[1]
        run = folder.name.rpartition("-")[0]
    else:
        return {}
    task = project / paths.config("average", run)
    return read_json(task).get("decode", {}) if task.exists() else {}


def _require_trusted(folder: Path, description: Description, trust_code: bool) -> None:
    if not description.code.files:
        raise UserError(f"{folder / CODE} is missing. Restore it: it defines this model.")
    if not trust_code:
        more = f" and the files in {folder / NEIGHBOURS}" if len(description.code.files) > 1 else ""
        raise UserError(
            f"{folder} is a model with code of its own, which loading it would run. Read "
            f"{folder / CODE}{more}, and if you trust it, pass --trust-code or trust_code=True."
        )


def _shapes(tensors: dict[str, Tensor]) -> dict[str, tuple[int, ...]]:
    return {name: tensor.shape for name, tensor in tensors.items()}


def write_tensors(
    path: Path, tensors: dict[str, Tensor], metadata: dict[str, str] | None = None
) -> None:
    """The file takes the name `path` only once all of it is on disk."""
    from safetensors import SafetensorError
    from safetensors.torch import save_file

    # A folder, as safetensors writes under a random name first, which a crash would leave behind.
    drafts = path.with_name(f".{path.stem}.partial")
    drafts.mkdir(parents=True, exist_ok=True)
    draft = drafts / path.name
    try:
        save_file(_unshared(tensors), draft, metadata)
        draft.chmod(drafts.stat().st_mode & 0o666)  # as the umask asks, and not private
        with draft.open("rb") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    except SafetensorError as error:
        # It names the system's error only in its message, in one of two ways.
        number = re.search(r"(?:os error|code:) (\d+)", str(error))
        if not number:
            raise
        raise OSError(int(number[1]), os.strerror(int(number[1])), str(path)) from None
    finally:
        shutil.rmtree(drafts, ignore_errors=True)


def _unshared(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """Safetensors refuses tensors that share memory, as those of a layer that is used twice do."""
    unshared = {}
    seen = set()
    for name, tensor in tensors.items():
        storage = tensor.untyped_storage().data_ptr()
        unshared[name] = (tensor.clone() if storage in seen else tensor).contiguous()
        seen.add(storage)
    return unshared


def read_tensors(path: Path) -> dict[str, Tensor]:
    from safetensors import SafetensorError
    from safetensors.torch import load_file

    try:
        return load_file(path)
    except (OSError, SafetensorError) as error:
        raise UserError(f"{path} is missing or damaged ({error}). Restore it.") from None


def checkpoint_path(folder: Path, step: int) -> Path:
    return folder / f"step-{step}.safetensors"


def checkpoint_steps(folder: Path) -> list[int]:
    """The steps of a folder's checkpoints, in the order of their numbers and not their names."""
    return sorted(
        int(path.stem.removeprefix("step-")) for path in folder.glob("step-*.safetensors")
    )


def chosen_checkpoint(folder: Path) -> int:
    """The step that stands for a run: its best if that is noted, and otherwise its last."""
    if (folder / BEST).exists():
        return read_json(folder / BEST)["step"]
    return checkpoint_steps(folder)[-1]
