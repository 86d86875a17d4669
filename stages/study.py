"""Measure one study, or write the data that it trains on."""

from argparse import ArgumentParser
from pathlib import Path

import checkout  # noqa: F401

from aiayn.base import paths
from aiayn.base.skipping import skip_with
from aiayn.pipeline.outputs import remove_leftovers
from aiayn.pipeline.stage import running_stage
from aiayn.tracking.studies import track_study

parser = ArgumentParser(description=__doc__)
parser.add_argument("name")
parser.add_argument("--data", metavar="NAME", help="write work/data/NAME, and measure nothing")
parser.add_argument("--also", type=Path, nargs="+", default=[], help="the stage's other outputs")
arguments = parser.parse_args()
name, data = arguments.name, arguments.data
config = paths.config("studies", data or name)
outputs = [paths.ENCODED / data if data else paths.result("studies", name), *arguments.also]

with running_stage(study=name):
    remove_leftovers()
    skip_with([config], outputs)  # Before the slow imports.
    from aiayn.models.devices import tune_process
    from aiayn.studies.running import run_study

    tune_process()
    run_study(name, config, outputs, prepare=bool(data))
    if not data:
        track_study(name)
