"""A pipeline in a folder of the user's own, run by the installed package.

`src/aiayn` and `stages` there are links into the package. The same dvc.yaml therefore serves as in
a checkout, and an upgrade makes those stages stale whose code it has changed.
"""

import re
import subprocess
from collections.abc import Iterable
from pathlib import Path

import yaml

from aiayn.base.errors import UserError
from aiayn.base.files import back_up, write_bytes, write_text
from aiayn.base.origin import TEMPLATE
from aiayn.base.progress import say
from aiayn.runner.links import LINKS, STAGE, STAGE_FILE, make_links

_KEPT_IF_THERE = ("params.yaml", ".dvc/config", "cluster/train.sbatch")
_MERGED = (".gitignore", ".dvcignore", ".dvc/.gitignore")


def set_up(folder: Path) -> None:
    has_links = all((folder / name).is_symlink() for name in LINKS)
    is_clone = (folder / STAGE_FILE).is_file() and (folder / STAGE_FILE).read_text() == STAGE
    if not (has_links or is_clone):
        for path in (*LINKS, STAGE_FILE, Path("dvc.yaml"), Path("params.yaml")):
            if (folder / path).exists():
                raise UserError(
                    f"{folder / path} exists, and is not from `aiayn init`. Name a new folder."
                )
    folder.mkdir(parents=True, exist_ok=True)
    require_repository(folder)
    make_links(folder)
    write_text(folder / STAGE_FILE, STAGE)
    for name in _KEPT_IF_THERE:
        if not (folder / name).exists():
            write_bytes(folder / name, (TEMPLATE / name).read_bytes())
    for name in _MERGED:
        _add_lines(folder / name, (TEMPLATE / name).read_bytes().splitlines())
    keep_from_git(folder, LINKS)
    stages, pipeline = folder / "dvc.yaml", (TEMPLATE / "dvc.yaml").read_bytes()
    if stages.exists() and stages.read_bytes() != pipeline:
        say(f"{stages} is renewed. The old one is kept as {back_up(stages)}.")
    write_bytes(stages, pipeline)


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


def _declared_files(path: Path) -> set[tuple[str, str]]:
    """Each stage's name with each of its inputs and outputs."""
    found = set()
    for name, stage in yaml.safe_load(path.read_bytes())["stages"].items():
        for kind in ("deps", "outs", "metrics", "plots"):
            for file in stage.get("do", stage).get(kind, ()):
                found.add((name, file if isinstance(file, str) else next(iter(file))))
    return found


def keep_from_git(folder: Path, files: Iterable[Path]) -> None:
    """`files` are within `folder`, and start from it."""
    escaped = (re.sub(rb"[][*?\\ ]", rb"\\\g<0>", bytes(file)) for file in files)
    _add_lines(folder / ".gitignore", [b"/" + name for name in escaped])


def _add_lines(path: Path, wanted: list[bytes]) -> None:
    lines = path.read_bytes().splitlines() if path.exists() else []
    lines += [line for line in wanted if line not in lines]
    write_bytes(path, b"".join(line + b"\n" for line in lines))


def require_repository(folder: Path) -> None:
    """DVC needs one, and a copy from a ZIP file comes without."""

    def git(*arguments: str) -> "subprocess.CompletedProcess[str]":
        return subprocess.run(["git", *arguments], cwd=folder, capture_output=True, text=True)

    try:
        # Within a repository that ignores the folder, DVC would refuse to work.
        if git("check-ignore", "dvc.yaml").returncode != 1 and (made := git("init")).returncode:
            raise UserError(f"git cannot make a repository in {folder}: {made.stderr.strip()}")
    except FileNotFoundError:
        raise UserError("DVC needs git, which is not on the PATH. Install it.") from None
