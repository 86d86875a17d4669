"""A run's averaged model, with its decoding settings."""

import shutil
from dataclasses import replace
from pathlib import Path

from aiayn.base import paths
from aiayn.base.files import link_or_copy, read_json, visible, write_json
from aiayn.models.folder import load_description
from aiayn.training.averaging import average_checkpoints
from aiayn.training.settings import AveragingSettings


def average_run(run: str, out: Path) -> None:
    settings = AveragingSettings(**read_json(paths.config("average", run)))
    steps = average_checkpoints(paths.CHECKPOINTS / run, settings, out)
    replace(load_description(out), decode=read_json(paths.config("decode", run))).save(out)
    write_json(paths.result("averaging", run), {"steps": steps})


def link_model(run: str, out: Path) -> None:
    """For a run whose model is its average already."""
    shutil.rmtree(out, ignore_errors=True)
    out.mkdir(parents=True)
    for path in visible((paths.MODELS / run).iterdir()):
        link_or_copy(path, out / path.name)
