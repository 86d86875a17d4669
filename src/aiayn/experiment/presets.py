"""Writing a preset's values into params.yaml, among the comments that are there."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from aiayn.base.errors import UserError
from aiayn.base.files import back_up, visible
from aiayn.experiment.params import read_params
from aiayn.experiment.params_writer import read_document, write_params

FOLDER = Path(__file__).parent / "presets"
ABLATIONS = FOLDER / "ablations.yaml"


def preset_names() -> list[str]:
    return [path.stem for path in visible(FOLDER.glob("*.yaml")) if path != ABLATIONS]


def preset_values(
    name: str, read: Callable[[Path], dict[str, Any]] = read_params
) -> dict[str, Any]:
    """A preset's own rows follow those that all presets share."""
    if name not in preset_names():
        raise UserError(f"There is no preset {name!r}. Choose from {', '.join(preset_names())}.")
    own, shared = (read(path) for path in (FOLDER / f"{name}.yaml", ABLATIONS))
    return {**own, **{key: {**entries, **own.get(key, {})} for key, entries in shared.items()}}


def apply_preset(name: str, path: Path) -> Path | None:
    """Rewrite `path`, keeping the rows, grids and seeds that the user has added.

    If other values of the user's own are lost, return the path of a copy of the old file.
    """
    values, old = preset_values(name, read_document), read_params(path)
    as_written, presets = read_document(path), [*map(preset_values, preset_names())]
    origins = [preset for preset in presets if _is_from(old, preset)]
    for section in ("ablations", "grids", "seeds", "baselines"):
        if isinstance(old.get(section), dict):
            for key, entry in list(old[section].items()):
                shipped = any((key, entry) in preset[section].items() for preset in origins)
                if not shipped and key not in values[section]:
                    values[section][key] = as_written[section][key]
                    del old[section][key]
    backup = None if old in presets else back_up(path)
    write_params(path, values)
    return backup


def _is_from(params: dict[str, Any], preset: dict[str, Any]) -> bool:
    data = params.get("data")
    dataset = data.get("dataset") if isinstance(data, dict) else None
    return bool(params.get("label") == preset["label"] or dataset == preset["data"]["dataset"])
