"""Average one run's last checkpoints into a model folder."""

from argparse import ArgumentParser

import checkout  # noqa: F401

from aiayn.averaging.average import average_checkpoints
from aiayn.averaging.settings import AveragingSettings
from aiayn.base import paths
from aiayn.base.files import read_json, write_json
from aiayn.base.stage import running_stage

parser = ArgumentParser(description=__doc__)
parser.add_argument("run")
run = parser.parse_args().run

with running_stage():
    settings = AveragingSettings(**read_json(paths.config("average", run)))
    steps = average_checkpoints(paths.CHECKPOINTS / run, settings, paths.MODELS / run)
    write_json(paths.result("averaging", run), {"steps": steps})
