"""Average one run's last checkpoints into a model folder, and write its curves."""

from argparse import ArgumentParser

import checkout  # noqa: F401

from aiayn.base import paths
from aiayn.base.files import read_json
from aiayn.base.skipping import skip_with
from aiayn.pipeline.stage import running_stage

parser = ArgumentParser(description=__doc__)
parser.add_argument("run")
run = parser.parse_args().run

with running_stage():
    outputs = [paths.MODELS / run, paths.result("averaging", run), paths.curves(run)]
    skip_with([paths.CHECKPOINTS / run], outputs)
    from aiayn.experiment.averaged import average_run
    from aiayn.training.record import write_curves

    average_run(run, paths.MODELS / run)
    write_curves(paths.curves(run), read_json(paths.result("training", run))["curve"])
