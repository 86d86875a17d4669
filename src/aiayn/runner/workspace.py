"""What a project's folder needs before DVC can work in it: a git repository, and the stages' code.

In a folder of `aiayn init`, that code is two links into the installed package. They hold this
machine's paths, so git ignores them. In a clone, and in the copy that `dvc exp run --temp` makes,
the stage in src/dvc.yaml runs this module to make them again.
"""

import subprocess
from pathlib import Path
from typing import Any

import yaml

from aiayn.base import paths
from aiayn.base.errors import UserError
from aiayn.base.origin import PACKAGE, TEMPLATE

LINKS = {paths.SOURCE: PACKAGE, paths.STAGES: TEMPLATE / "stages"}
STAGE_FILE = Path("src/dvc.yaml")
STAGE_NAME = f"{STAGE_FILE}:link"
STAGE = f"""\
# Git ignores these two links into the installed package. This stage makes them where they lack.
stages:
  link:
    wdir: ..
    cmd: python -m aiayn.runner.workspace
    outs:
      - {paths.SOURCE}: {{cache: false, persist: true}}
      - {paths.STAGES}: {{cache: false, persist: true}}
"""


def has_link_stage(folder: Path) -> bool:
    """Whether `aiayn init` wrote the folder's src/dvc.yaml, in this release or an earlier one."""
    file = folder / STAGE_FILE
    heading = STAGE.partition("aiayn.")[0]  # The module's name has changed.
    return file.is_file() and file.read_bytes().startswith(heading.encode())


def prepare_workspace() -> None:
    """Of the project in the working folder."""
    require_repository(Path())
    if has_link_stage(Path()):
        if STAGE_FILE.read_text("utf-8") != STAGE:
            raise UserError(
                f"{STAGE_FILE} is not that of the installed aiayn. Run `aiayn init .` to renew it."
            )
        if not paths.SOURCE.exists():  # A clone, or a venv that moved.
            make_links(Path())
    if paths.STAGES.is_symlink():
        require_current_stages(TEMPLATE / "dvc.yaml", Path("dvc.yaml"))
    # DVC would stumble over a broken link to a user's file before `configure` can explain it.
    for link in paths.WATCHED.glob("*"):
        if not link.exists():
            link.unlink()


def require_current_stages(installed: Path, own: Path) -> None:
    """With another release's dvc.yaml, DVC would miss edits, and fail a stage after its work.

    The user's own further stages, inputs and outputs are welcome.
    """
    if installed.read_bytes() == own.read_bytes():
        return
    if lacking := _declared_files(installed) - _declared_files(own):
        stage, file = min(lacking)
        raise UserError(
            f"{own} is not that of the installed aiayn: its stage {stage} lacks {file}. Run "
            "`aiayn init .`, which renews it and keeps a copy."
        )


def is_our_stage(stage: dict[str, Any]) -> bool:
    """Of this release or an earlier one. `stage` is an entry of dvc.yaml."""
    return str(stage.get("do", stage).get("cmd")).startswith(f"python {paths.STAGES}/")


def _declared_files(pipeline: Path) -> set[tuple[str, str]]:
    """The name of each of our stages, with each of its inputs and outputs."""
    found = set()
    for name, stage in yaml.safe_load(pipeline.read_bytes())["stages"].items():
        if not is_our_stage(stage):
            continue
        for kind in ("deps", "outs", "metrics", "plots"):
            for file in stage.get("do", stage).get(kind, ()):
                found.add((name, file if isinstance(file, str) else next(iter(file))))
    return found


def require_repository(folder: Path) -> None:
    """DVC needs one, and a copy from a ZIP file comes without."""
    # Only status 1 will do. Within a repository that ignores the folder, DVC refuses to work.
    if _git(folder, "check-ignore", "dvc.yaml").returncode == 1:
        return
    made = _git(folder, "init")
    if made.returncode:
        raise UserError(f"git cannot make a repository in {folder}: {made.stderr.strip()}")


def _git(folder: Path, *arguments: str) -> "subprocess.CompletedProcess[str]":
    try:
        return subprocess.run(["git", *arguments], cwd=folder, capture_output=True, text=True)
    except FileNotFoundError:
        raise UserError("DVC needs git, which is not on the PATH. Install it.") from None


def make_links(folder: Path) -> None:
    for name, target in LINKS.items():
        link = folder / name
        if link.resolve() != target.resolve():
            link.parent.mkdir(exist_ok=True)
            link.unlink(missing_ok=True)
            link.symlink_to(target, target_is_directory=True)


if __name__ == "__main__":
    make_links(Path())
