"""Average one run's last checkpoints into a model folder."""

from argparse import ArgumentParser

import checkout  # noqa: F401

from aiayn.base import paths
from aiayn.base.skipping import skip_with
from aiayn.pipeline.stage import running_stage

parser = ArgumentParser(description=__doc__)
parser.add_argument("run")
run = parser.parse_args().run

with running_stage():
    skip_with([paths.CHECKPOINTS / run], [paths.MODELS / run, paths.result("averaging", run)])
    from aiayn.experiment.averaged import average_run

    average_run(run, paths.MODELS / run)
