"""The links from a folder of `aiayn init` into the installed package.

They hold this machine's paths, so git ignores them. In a clone, and in the copy that
`dvc exp run --temp` makes, the stage in src/dvc.yaml runs this module to make them again.
"""

from pathlib import Path

from aiayn.base import paths
from aiayn.base.origin import PACKAGE, TEMPLATE

LINKS = {paths.SOURCE: PACKAGE, paths.STAGES: TEMPLATE / "stages"}
STAGE_FILE = Path("src/dvc.yaml")
STAGE_NAME = f"{STAGE_FILE}:link"
STAGE = f"""\
# Git ignores these two links into the installed package. This stage makes them where they lack.
stages:
  link:
    wdir: ..
    cmd: python -m aiayn.runner.links
    outs:
      - {paths.SOURCE}: {{cache: false, persist: true}}
      - {paths.STAGES}: {{cache: false, persist: true}}
"""


def make_links(folder: Path) -> None:
    for name, target in LINKS.items():
        link = folder / name
        if link.resolve() != target.resolve():
            link.parent.mkdir(exist_ok=True)
            link.unlink(missing_ok=True)
            link.symlink_to(target, target_is_directory=True)


if __name__ == "__main__":
    make_links(Path())
