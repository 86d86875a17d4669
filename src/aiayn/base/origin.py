"""Which commit, libraries and machine produced a result."""

import os
import platform
import subprocess
from contextlib import suppress
from importlib import metadata
from pathlib import Path

from typing_extensions import TypedDict

LIBRARIES = "aiayn torch numpy sentencepiece sacrebleu sacremoses dvc mlflow"
CODE = ("src", "stages", "dvc.yaml")
PACKAGE = Path(__file__).resolve().parents[1]
# pyproject.toml puts a checkout's own files into the wheel.
TEMPLATE = PACKAGE / "template" if (PACKAGE / "template").is_dir() else PACKAGE.parents[1]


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


def is_tracked(path: Path) -> bool:
    """Git goes on tracking such a file, whatever a .gitignore says."""
    return bool(_git("--literal-pathspecs", "ls-files", "--", str(path)))


def _git(*arguments: str) -> str | None:
    command = ["git", "--no-optional-locks", *arguments]
    try:
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
    except (OSError, subprocess.CalledProcessError):
        return None


def versions() -> dict[str, str]:
    found = {"python": platform.python_version()}
    for library in LIBRARIES.split():
        with suppress(metadata.PackageNotFoundError):
            found[library] = metadata.version(library)
    return found


def cpuinfo(field: str) -> str:
    """One field of Linux's /proc/cpuinfo; empty on other systems."""
    try:
        lines = Path("/proc/cpuinfo").read_text().splitlines()
    except OSError:
        return ""
    return next((line.partition(":")[2].strip() for line in lines if line.startswith(field)), "")


def processor() -> str:
    return cpuinfo("model name") or platform.processor() or platform.machine()
