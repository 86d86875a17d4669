"""The work of a training stage: train a run or take its twin's weights, and write its outputs."""

import shutil
from pathlib import Path

from aiayn.base import paths
from aiayn.base.digests import Digests
from aiayn.base.errors import UserError
from aiayn.base.files import write_json
from aiayn.base.progress import say, warn
from aiayn.base.skipping import DIVERGED, skip
from aiayn.experiment.own_code import read_own_code
from aiayn.experiment.plan import read_plan, run_settings
from aiayn.models.devices import default_device, tune_process
from aiayn.pipeline.twins import first_twin, take_over
from aiayn.tracking.training import track_training
from aiayn.training.job import TrainingJob
from aiayn.training.loop import Diverged
from aiayn.training.ranks import join_ranks


def train_run(
    run: str, data: Path, result: Path, code: Digests, last_only: bool, if_stale: bool
) -> None:
    """The output is the checkpoints to average, and with `last_only` a model of the last."""
    tune_process()
    with join_ranks(device := default_device()) as ranks:

        def job_of(name: str) -> TrainingJob:
            config = run_settings(name)
            own = read_own_code(config)
            return TrainingJob(name, config, data, paths.resume_root(), device, ranks, code, own)

        job = job_of(run)
        if if_stale and job.has_written(result):
            say(f"{run} is up to date.")
            return
        worker = job_of(first) if (first := first_twin(run)) else job
        if first and (record := take_over(worker, job)):
            if ranks.leads:
                write_json(result, job.as_own(record))
            return
        try:
            _train(worker, job, result, last_only)
            return
        except Diverged as error:
            explained = error.explained(_section_of(run))
            if not last_only:
                raise UserError(f"{run} {explained}") from None
    # For a row, diverging is a result: DVC records it, and the table shows it.
    if ranks.leads:
        warn(f"{run} {explained}")
        shutil.rmtree(worker.folder, ignore_errors=True)
        skip(f"It {explained}", [paths.MODELS / run, paths.CHECKPOINTS / run, result], DIVERGED)


def _train(worker: TrainingJob, job: TrainingJob, result: Path, last_only: bool) -> None:
    """`worker` is `job` itself, or its twin."""
    with worker.claim() as identity, track_training(identity, job.ranks.leads) as tracker:
        record = worker.train(identity, tracker.observe)
        if not job.ranks.leads:
            return
        worker.export_checkpoints(paths.CHECKPOINTS / job.run, record)
        if last_only:
            worker.export_model(paths.MODELS / job.run, record)
        write_json(result, job.as_own(record))
        tracker.finish(record)


def _section_of(run: str) -> str:
    """The place in params.yaml that sets this run's learning rate, and the fewest others'."""
    planned = next((one for one in read_plan()["runs"] if one["name"] == run), None)
    if not planned:
        return run.partition("-")[0]  # `short` or `parser`
    row = planned["row"]
    section = "baselines" if row in read_plan()["baselines"] else "ablations"
    return {"base": "train", "big": "big"}.get(row, f"{section}.{row}")
