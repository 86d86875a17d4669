"""What `train.init_from` settles: the model's shape, its vocabulary, and the files to watch."""

from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from aiayn.base import paths
from aiayn.base.errors import SettingError, UserError
from aiayn.base.files import file_sha256, locate
from aiayn.base.progress import warn_once
from aiayn.experiment.values import Values, usual_widths

if TYPE_CHECKING:
    from aiayn.models.folder import Description

_FREE = ("dropout", "attention_dropout", "options")  # They may leave the weights' meaning alone.


def with_its_shape(values: Values) -> Values:
    """The folder's shape replaces the `model` section. A row or a system may not differ from it."""
    if not (name := values.get("init_from")):
        return values
    about = _description(values)
    shape = {key: value for key, value in asdict(about.settings).items() if key not in _FREE}
    if about.settings.own_class:  # Its code runs only because params.yaml names it.
        if values.get("architecture").rpartition(":")[2] != about.settings.own_class[1]:
            problem = f"is {name}, a {about.settings.architecture}. Name that as its architecture."
            raise SettingError(values.origins["init_from"], problem)
        del shape["architecture"]
    differing = [key for key, value in shape.items() if values.values[key] != value]
    for key in (key for key in differing if values.values[key] is not None):
        if not values.origins[key].startswith("model."):
            raise SettingError(
                values.origins[key],
                f"is {values.values[key]}, but the run starts from {name}, which has {shape[key]}. "
                "Remove it, or set `init_from: null` beside it.",
            )
        warn_once(
            f"model.{key} is {values.values[key]}, but {name} has {shape[key]}, which counts."
        )
    # Where a formula gives the folder's value, it goes on serving the rows of other shapes.
    for key, value in usual_widths(about.settings.d_model, about.settings.h).items():
        if values.values[key] is None and shape[key] == value:
            del shape[key]
    longest = min(values.get("max_length"), about.settings.max_positions - 1)
    return values.fixed(**shape, vocab_size=len(about.vocabulary), max_length=longest)


def folder_sha256(folder: str) -> dict[str, str]:
    """Of its three files, by their paths."""
    return _hashes(folder, *paths.MODEL_FILES)


def vocabulary_sha256(folder: str | None) -> dict[str, str]:
    return _hashes(folder, paths.VOCABULARY) if folder else {}


def _hashes(folder: str, *files: str) -> dict[str, str]:
    located = {f"{folder}/{file}": locate(f"{folder}/{file}") for file in files}
    return {name: _sha256(path, path.stat().st_mtime_ns) for name, path in located.items()}


def _description(values: Values) -> "Description":
    from aiayn.models.folder import load_description, locate_model  # slow to import

    name, key = values.get("init_from"), values.origins["init_from"]
    try:
        folder = locate_model(name)
        about = load_description(folder)
    except UserError as error:
        raise SettingError(key, f"must name a model folder: {error}") from None
    outputs = (root / paths.MODELS.parent for root in (Path.cwd(), paths.project_root()))
    if any(folder.resolve().is_relative_to(work.resolve()) for work in outputs):
        problem = f"is {name}, which this pipeline rewrites. Copy the folder out of work/ first."
        raise SettingError(key, problem)
    return about


@cache
def _sha256(path: Path, changed: int) -> str:
    """Many rows may start from one large model."""
    return file_sha256(path)
