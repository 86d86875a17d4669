"""Check params.yaml, and write the settings and the code digests of every later stage."""

from pathlib import Path

import checkout  # noqa: F401

from aiayn.base.errors import clean_exit
from aiayn.project.configure import configure
from aiayn.runner.workspace import require_current_stages

with clean_exit():
    require_current_stages(Path(__file__).resolve().parents[1] / "dvc.yaml", Path("dvc.yaml"))
    configure()
