"""Train one run, alone or under torchrun, going on from its last checkpoint if it has one."""

from argparse import ArgumentParser

import checkout  # noqa: F401

from aiayn.base import paths
from aiayn.base.errors import clean_exit
from aiayn.base.files import read_json, write_json
from aiayn.base.origin import unchanged_code
from aiayn.base.skipping import skip_with
from aiayn.compute.hardware import default_device, tune_process
from aiayn.tracking.training import track_training
from aiayn.training.job import TrainingJob
from aiayn.training.ranks import join_ranks
from aiayn.training.record import write_curves
from aiayn.training.twins import first_twin, take_over

parser = ArgumentParser(description=__doc__)
parser.add_argument("run")
parser.add_argument("--last-only", action="store_true", help="write a model, not checkpoints")
parser.add_argument("--study", action="store_true", help="the same, for a run on a study's data")
parser.add_argument("--if-stale", action="store_true", help="end at once if it is up to date")
arguments = parser.parse_args()
run, settings = arguments.run, paths.config("train", arguments.run)
result = paths.result("study-training" if arguments.study else "training", run)

tune_process()
with clean_exit(), join_ranks(device := default_device()) as ranks:
    config = read_json(settings)
    data = paths.ENCODED / config.get("data", config.get("pair", ""))
    skip_with([settings, data], [paths.MODELS / run, result] if ranks.leads else [])
    job = worker = TrainingJob(run, config, data, paths.resume_root(), device, ranks)
    if arguments.if_stale and job.has_written(result):
        parser.exit(0, f"{run} is up to date.\n")
    if first := first_twin(run):
        config = read_json(paths.config("train", first))
        worker = TrainingJob(first, config, data, paths.resume_root(), device, ranks)
    if not (first and (record := take_over(worker, job))):
        with worker.claim() as identity, track_training(identity, ranks.leads) as tracker:
            with unchanged_code():
                record = worker.train(identity, tracker.observe)
            if ranks.leads and (arguments.last_only or arguments.study):
                worker.export_model(paths.MODELS / run)
            elif ranks.leads:
                worker.export_checkpoints(paths.CHECKPOINTS / run)
                write_curves(paths.METRICS / "curves" / f"{run}.csv", record["curve"])
            if ranks.leads:
                write_json(result, job.as_own(record))
            tracker.finish(record)
    elif ranks.leads:
        write_json(result, job.as_own(record))
