"""A run's averaged model."""

from pathlib import Path

from aiayn.base import paths
from aiayn.base.files import read_json, write_json
from aiayn.training.averaging import average_checkpoints
from aiayn.training.settings import AveragingSettings


def average_run(run: str, out: Path) -> None:
    settings = AveragingSettings(**read_json(paths.config("average", run)))
    steps = average_checkpoints(paths.CHECKPOINTS / run, settings, out)
    write_json(paths.result("averaging", run), {"steps": steps})
