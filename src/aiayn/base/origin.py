"""Which commit, libraries and machine produced a result."""

import os
import platform
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path
from typing import TypedDict

from aiayn.base.errors import UserError

LIBRARIES = ("aiayn", "torch", "numpy", "sentencepiece", "sacrebleu", "sacremoses", "dvc", "mlflow")
CODE = ("src", "stages", "dvc.yaml")


class Origin(TypedDict):
    commit: str | None
    code_modified: bool
    dvc_experiment: str | None


def origin() -> Origin:
    return {
        "commit": os.environ.get("DVC_EXP_BASELINE_REV") or _git("rev-parse", "HEAD"),
        "code_modified": bool(_git("status", "--porcelain", "--", *CODE)),
        "dvc_experiment": os.environ.get("DVC_EXP_NAME"),
    }


def _git(*arguments: str) -> str | None:
    command = ["git", "--no-optional-locks", *arguments]
    try:
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
    except (OSError, subprocess.CalledProcessError):
        return None


@contextmanager
def unchanged_code() -> Iterator[None]:
    """Fail if the code in use is edited meanwhile.

    DVC hashes a stage's code after the stage, and would file the old code's result under the new.
    """
    modules = [
        module
        for name, module in sys.modules.items()
        if name.startswith(("aiayn.", "__main__")) and not name.startswith("aiayn.tracking")
    ]
    files = [Path(file) for module in modules if (file := getattr(module, "__file__", None))]
    before = {file: file.read_bytes() for file in files}
    yield
    for file, content in before.items():
        if not file.exists() or file.read_bytes() != content:
            raise UserError(
                f"{file} was edited while this stage ran, so its result is not accepted. "
                "Run again. If you undo the edit first, a training goes on from where it is."
            )


def versions() -> dict[str, str]:
    found = {"python": platform.python_version()}
    for library in LIBRARIES:
        try:
            found[library] = metadata.version(library)
        except metadata.PackageNotFoundError:
            continue
    return found


def cores() -> int:
    """The cores that this process may use, which a scheduler can make fewer than the machine's."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def cpu_fact(field: str) -> str:
    """One field of Linux's /proc/cpuinfo; empty on other systems."""
    try:
        lines = Path("/proc/cpuinfo").read_text().splitlines()
    except OSError:
        return ""
    return next((line.partition(":")[2].strip() for line in lines if line.startswith(field)), "")


def processor() -> str:
    return cpu_fact("model name") or platform.processor() or platform.machine()
