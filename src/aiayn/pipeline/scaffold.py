"""A pipeline in a folder of the user's own, run by the installed package.

`src/aiayn` and `stages` there are links into the package. The same dvc.yaml therefore serves as in
a checkout, and an upgrade makes those stages stale whose code it has changed.
"""

import subprocess
from pathlib import Path

from aiayn.base.errors import UserError
from aiayn.base.files import back_up, write_bytes
from aiayn.base.origin import PACKAGE, TEMPLATE
from aiayn.base.progress import say

_LINKS = {"src/aiayn": PACKAGE, "stages": TEMPLATE / "stages"}
_KEPT_IF_THERE = ("params.yaml", ".dvc/config", "cluster/train.sbatch")
_MERGED = (".gitignore", ".dvcignore", ".dvc/.gitignore")


def set_up(folder: Path) -> None:
    renewing = all((folder / name).is_symlink() for name in _LINKS)
    for name in () if renewing else (*_LINKS, "dvc.yaml", "params.yaml"):
        if (folder / name).exists():
            raise UserError(
                f"{folder / name} exists, and is not from `aiayn init`. Name a new folder."
            )
    folder.mkdir(parents=True, exist_ok=True)
    require_repository(folder)
    for name, target in _LINKS.items():
        (link := folder / name).parent.mkdir(exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(target, target_is_directory=True)
    for name in _KEPT_IF_THERE:
        if not (folder / name).exists():
            write_bytes(folder / name, (TEMPLATE / name).read_bytes())
    for name in _MERGED:
        lines = (folder / name).read_bytes().splitlines() if (folder / name).exists() else []
        lines += [line for line in (TEMPLATE / name).read_bytes().splitlines() if line not in lines]
        write_bytes(folder / name, b"".join(line + b"\n" for line in lines))
    stages, pipeline = folder / "dvc.yaml", (TEMPLATE / "dvc.yaml").read_bytes()
    if stages.exists() and stages.read_bytes() != pipeline:
        say(f"{stages} is renewed. The old one is kept as {back_up(stages)}.")
    write_bytes(stages, pipeline)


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
