"""Average one run's last checkpoints into a model folder."""

from argparse import ArgumentParser

import checkout  # noqa: F401

from aiayn.base import paths
from aiayn.experiment.averaged import average_run
from aiayn.pipeline.stage import running_stage

parser = ArgumentParser(description=__doc__)
parser.add_argument("run")
run = parser.parse_args().run

with running_stage():
    average_run(run, paths.MODELS / run)
