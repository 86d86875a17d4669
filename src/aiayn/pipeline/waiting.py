"""Clearing `.resume/` of the finished trainings that DVC has recorded. See resume.py."""

import hashlib
import shutil
import uuid
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

RECORD = "record.json"  # of a finished training; the stage's own is a copy of it


def remove_recorded(root: Path, dvc_lock: Path = Path("dvc.lock")) -> None:
    """Remove the finished trainings whose records DVC has taken into its cache."""
    recorded = dvc_lock.read_bytes() if dvc_lock.exists() else b""
    for record in root.glob(f"*/{RECORD}"):
        with suppress(Timeout, FileNotFoundError), FileLock(lock_of(record.parent), timeout=0):
            if (
                hashlib.md5(record.read_bytes(), usedforsecurity=False).hexdigest().encode()
                in recorded
            ):
                # Renamed first, so that a crash cannot leave half a training to resume from.
                record.parent.rename(root / f".old-{uuid.uuid4().hex}")
    for folder in root.glob(".old-*"):
        shutil.rmtree(folder, ignore_errors=True)


def lock_of(folder: Path) -> Path:
    return Path(f"{folder}.lock")
