"""Train one run, alone or under torchrun, going on from its last checkpoint if it has one."""

from argparse import ArgumentParser

import checkout  # noqa: F401

from aiayn.base import paths
from aiayn.base.errors import clean_exit
from aiayn.base.files import read_json, write_json
from aiayn.base.origin import unchanged_code
from aiayn.model.hardware import default_device, tune_process
from aiayn.tracking.training import track_training
from aiayn.training.job import TrainingJob
from aiayn.training.ranks import join_ranks
from aiayn.training.record import write_curves

parser = ArgumentParser(description=__doc__)
parser.add_argument("run")
parser.add_argument("--last-only", action="store_true", help="write a model, not checkpoints")
parser.add_argument("--if-stale", action="store_true", help="end at once if it is up to date")
arguments = parser.parse_args()
run = arguments.run

tune_process()
device = default_device()
with clean_exit(), join_ranks(device) as ranks:
    config = read_json(paths.config("train", run))
    data = paths.ENCODED / config["pair"]
    job = TrainingJob(run, config, data, paths.resume_root(), device, ranks)
    if arguments.if_stale and job.has_written(paths.result("training", run)):
        parser.exit(0, f"{run} is up to date.\n")
    with job.claim() as identity, track_training(identity, enabled=ranks.leads) as tracker:
        with unchanged_code():
            record = job.train(identity, tracker.observe)
        if ranks.leads:
            if arguments.last_only:
                job.export_model(paths.MODELS / run)
            else:
                job.export_checkpoints(paths.CHECKPOINTS / run)
                write_curves(paths.METRICS / "curves" / f"{run}.csv", record["curve"])
            write_json(paths.result("training", run), record)
            tracker.finish(record)
