"""The presets. Each file in presets/ holds what it changes from the defaults and shared.yaml."""

from pathlib import Path
from typing import Any

from aiayn.base.errors import UserError
from aiayn.base.files import back_up, visible
from aiayn.experiment.migration import migrate_params
from aiayn.experiment.params import read_params
from aiayn.experiment.params_writer import write_params
from aiayn.experiment.schema import TOP_KEYS
from aiayn.experiment.tuned import TUNED, without_trials
from aiayn.experiment.values import SECTIONS, defaults_of

FOLDER = Path(__file__).parent / "presets"
SHARED = FOLDER / "shared.yaml"
# An entry of `tuned` counts again if its row gets back the settings that were tuned.
_USERS_ADD_TO = ("ablations", "grids", "seeds", "baselines", TUNED)


def preset_names() -> list[str]:
    return sorted(path.stem for path in visible(FOLDER.glob("*.yaml")) if path != SHARED)


def preset_values(name: str) -> dict[str, Any]:
    """A whole params.yaml, with every key."""
    if name not in preset_names():
        raise UserError(f"There is no preset {name!r}. Choose from {', '.join(preset_names())}.")
    values: dict[str, Any] = {section: defaults_of(section) for section in SECTIONS}
    for path in (SHARED, FOLDER / f"{name}.yaml"):
        for key, value in read_params(path).items():
            is_added = isinstance(value, dict) and value  # An empty one takes the shared rows away.
            values[key] = values.get(key, {}) | value if is_added else value
    return {key: values[key] for key in TOP_KEYS if key != TUNED or TUNED in values}


def apply_preset(name: str, path: Path) -> Path | None:
    """Rewrite `path`, keeping the rows, grids and seeds that the user has added.

    If other values of the user's own are lost, return the path of a copy of the old file.
    """
    values = preset_values(name)
    migrate_params(path)
    old = without_trials(read_params(path))
    presets = [preset_values(other) for other in preset_names()]
    origins = [preset for preset in presets if _is_from(old, preset)]
    for section in _USERS_ADD_TO:
        if not isinstance(old.get(section), dict):
            continue
        for key, entry in list(old[section].items()):
            is_shipped = any(preset.get(section, {}).get(key) == entry for preset in origins)
            if not is_shipped and key not in values.get(section, {}):
                values.setdefault(section, {})[key] = old[section].pop(key)
    if old.get(TUNED) == {}:
        del old[TUNED]
    backup = None if old in presets else back_up(path)
    write_params(path, values, commented=True)
    return backup


def _is_from(params: dict[str, Any], preset: dict[str, Any]) -> bool:
    data = params.get("data")
    dataset = data.get("dataset") if isinstance(data, dict) else None
    return bool(params.get("label") == preset["label"] or dataset == preset["data"]["dataset"])
