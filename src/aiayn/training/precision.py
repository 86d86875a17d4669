"""What `train.precision: auto` stands for. A project settles that once, at its first training.

Runs in different precisions must not be compared, and the machine that checks the settings need
not be the one that trains. So it is kept apart from them, in a file for git to track.
"""

import os
from contextlib import suppress

from aiayn.base import paths
from aiayn.base.files import read_json, write_json
from aiayn.base.progress import notice
from aiayn.training.settings import Precision


def settled_precision() -> Precision | None:
    path = paths.project_root() / paths.PRECISION
    return read_json(path)["auto"] if path.exists() else None


def settle_precision(wanted: Precision) -> Precision:
    """Return the project's. Of several trainings that start together, one decides."""
    path = paths.project_root() / paths.PRECISION
    if not path.exists():
        draft = path.with_name(f".{path.name}.{os.getpid()}.partial")
        write_json(draft, {"auto": wanted})
        with suppress(FileExistsError):
            path.hardlink_to(draft)
            notice(f"{paths.PRECISION} now settles `precision: auto` as {wanted}. Commit it.")
        draft.unlink()
    return read_json(path)["auto"]
