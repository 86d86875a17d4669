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
    fields = (line.partition(":") for line in lines)
    return next((value.strip() for name, _, value in fields if name.strip() == field), "")


def processor() -> str:
    name, family = cpuinfo("model name"), cpuinfo("cpu family")
    # A virtual machine may give every generation one name, such as "AMD EPYC".
    if family and not any(letter.isdigit() for letter in name):
        return f"{name} (family {family} model {cpuinfo('model')})"
    return name or platform.processor() or platform.machine()
