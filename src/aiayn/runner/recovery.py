"""DVC writes its own files in place, so a kill or a full disk can leave them cut short."""

import json
import subprocess
from pathlib import Path
from typing import Any

from dvc.exceptions import DvcException
from dvc.rwlock import RWLOCK_FILE
from dvc.schema import COMPILED_LOCKFILE_SCHEMA
from dvc.utils import strictyaml

from aiayn.base import paths
from aiayn.base.files import back_up, write_bytes
from aiayn.base.progress import say


def mend_rwlock(repo: Any) -> None:
    """That file lists only what running commands are using. The caller holds `repo.lock`."""
    path = Path(repo.tmp_dir, RWLOCK_FILE)
    try:
        json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        path.unlink(missing_ok=True)


def mend_lock_file() -> bool:
    """Replace a damaged dvc.lock by the committed one, and return whether it was damaged.

    The stages that ended since that commit come back from DVC's run cache.
    """
    if not _is_cut_short(paths.DVC_LOCK):
        return False
    copy = back_up(paths.DVC_LOCK)
    committed = subprocess.run(["git", "show", f"HEAD:./{paths.DVC_LOCK}"], capture_output=True)
    write_bytes(paths.DVC_LOCK, committed.stdout)
    if _is_cut_short(paths.DVC_LOCK):  # There was none, or it is no better.
        paths.DVC_LOCK.unlink()
    say(f"{paths.DVC_LOCK} is damaged, and is made again from DVC's cache. It is kept as {copy}.")
    return True


def _is_cut_short(path: Path) -> bool:
    """A merge conflict is the user's to resolve."""
    if not path.exists() or b"\n<<<<<<< " in path.read_bytes():
        return False
    try:
        strictyaml.load(str(path), COMPILED_LOCKFILE_SCHEMA)
    except DvcException:
        return True
    return False
