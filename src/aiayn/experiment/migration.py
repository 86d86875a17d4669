"""Bringing the params.yaml of an earlier release up to date."""

from pathlib import Path

from aiayn.base.files import back_up
from aiayn.base.progress import say
from aiayn.experiment.params import read_params
from aiayn.experiment.params_writer import write_params

_STAGE_LISTS = ("baselines", "seeds", "ablations")  # dvc.yaml has stages for their entries.


def migrate_params(path: Path) -> bool:
    """Return whether DVC's stages have changed."""
    params = read_params(path)
    absent: dict[str, object] = {section: {} for section in _STAGE_LISTS if section not in params}
    if absent:
        say(f"{path} now has {', '.join(absent)}. The old file is kept as {back_up(path)}.")
        write_params(path, params | absent)
    return bool(absent)
