"""Train one run, alone or as one of its ranks, going on from its last checkpoint if any."""

import os
import shutil
from argparse import ArgumentParser
from pathlib import Path

import checkout  # noqa: F401

from aiayn.base import paths
from aiayn.base.digests import Digests
from aiayn.base.errors import UserError
from aiayn.base.files import file_sha256, json_sha256, read_json, write_json
from aiayn.base.progress import say, warn
from aiayn.base.skipping import DIVERGED, Failure, skip, skip_with
from aiayn.experiment.own_code import read_own_code
from aiayn.models.devices import default_device, fastest_precision, tune_process
from aiayn.models.folder import checkpoint_path
from aiayn.results.dev_sample import DevSample
from aiayn.runner.stage import running_stage
from aiayn.tracking.training import track_training
from aiayn.training.checkpoints import chosen_step
from aiayn.training.job import TrainingJob
from aiayn.training.loop import Diverged
from aiayn.training.precision import precision_for_auto
from aiayn.training.ranks import join_ranks
from aiayn.training.record import TrainingRecord
from aiayn.training.settings import RunSettings, TrainingNotes


def outputs_of(run: str) -> list[Path]:
    return [paths.CHECKPOINTS / run, paths.result("training", run)]


def train_run(run: str, config: RunSettings, data: Path, code: Digests) -> None:
    notes: TrainingNotes = read_json(paths.config("job", run))
    tune_process()
    device = default_device()
    own_code = read_own_code(config)
    auto = None
    if config.train.precision == "auto":
        auto = precision_for_auto(fastest_precision(device), is_gpu=device.type == "cuda")
    with join_ranks(device) as ranks:

        def job_of(name: str) -> TrainingJob:
            root = paths.resume_root()
            return TrainingJob(name, config, data, root, device, ranks, code, own_code, auto)

        job = job_of(run)
        if any(share_training(other, job, notes) for other in notes["same_training"]):
            return
        first = job if notes["trained_as"] == run else job_of(notes["trained_as"])
        if first is not job and ranks.leads:
            say(f"{run} has the settings of {first.run}, and shares its training.")
        try:
            train(first, job)
            return
        except Diverged as error:
            explained = error.explained(notes["section"])
            if notes["is_system"]:
                raise UserError(f"{run} {explained}") from None
    # For any other run, diverging is a result: DVC records it, and the table shows it.
    if ranks.leads:
        warn(f"{run} {explained}")
        shutil.rmtree(first.folder, ignore_errors=True)
        skip(Failure(DIVERGED, f"It {explained}", config.to_json()), outputs_of(run))


def train(first: TrainingJob, job: TrainingJob) -> None:
    """If `first` is another run, its training then waits in .resume/ for that run's own stage."""
    with first.claim() as identity, track_training(identity, job.ranks.leads) as tracker:
        sample = DevSample(first.run, first.description, first.settings, tracker.note_samples)
        translates = not first.config.data  # A study scores its own models.
        record = first.train(identity, tracker.observe, sample.bleu if translates else None)
        if job.ranks.leads:
            write_outputs(job, record, first.folder)
            tracker.finish(record)


def share_training(other: str, job: TrainingJob, notes: TrainingNotes) -> bool:
    """Take the outputs of a run with the same settings, if its stage has made them."""
    checkpoints, result = outputs_of(other)
    if not job.has_written(result):
        return False
    record: TrainingRecord = read_json(result)
    last = checkpoint_path(checkpoints, chosen_step(job.settings, record))
    if not (last.exists() and file_sha256(last) == record["weights_sha256"]):
        return False
    # A row and its trial each get a run of their own in MLflow.
    if notes["same_training"][other] != notes["trained_as"]:
        record["id"] = json_sha256([record["id"], job.run])[: len(record["id"])]
    if job.ranks.leads:
        say(f"{job.run} has the settings of {other}, and shares its training.")
        write_outputs(job, record, checkpoints)
    return True


def write_outputs(job: TrainingJob, record: TrainingRecord, saved: Path) -> None:
    checkpoints, result = outputs_of(job.run)
    job.export_checkpoints(checkpoints, record, saved)
    write_json(result, job.as_own(record))


parser = ArgumentParser(description=__doc__)
parser.add_argument("run")
arguments = parser.parse_args()

with running_stage() as digests:
    task = paths.config("train", arguments.run)
    own_outputs = outputs_of(arguments.run) if os.environ.get("RANK", "0") == "0" else []
    skip_with([task], own_outputs)
    settings = RunSettings.from_json(read_json(task))
    encoded = paths.ENCODED / (settings.data or settings.pair)
    skip_with([encoded], own_outputs)
    train_run(arguments.run, settings, encoded, digests)
