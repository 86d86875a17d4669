"""Two runs with the same settings train once. The later one takes the earlier one's weights."""

from aiayn.base import paths
from aiayn.base.files import file_sha256, read_json
from aiayn.base.progress import say
from aiayn.experiment.plan import read_plan
from aiayn.models.folder import checkpoint_path
from aiayn.training.checkpoints import chosen_step
from aiayn.training.job import TrainingJob
from aiayn.training.record import TrainingRecord


def first_twin(run: str) -> str | None:
    runs = read_plan()["runs"] if paths.PLAN.exists() else []
    return next((planned["same_as"] for planned in runs if planned["name"] == run), None)


def take_over(first: TrainingJob, job: TrainingJob) -> TrainingRecord | None:
    """Write the model of `job` from the outputs of `first`, if its stage has made them.

    If not, the caller does the training of `first`, which then waits in .resume/ for that stage.
    """
    if job.ranks.leads:
        say(f"{job.run} has the settings of {first.run}, and shares its training.")
    if not first.has_written(path := paths.result("training", first.run)):
        return None
    record: TrainingRecord = read_json(path)
    saved = paths.CHECKPOINTS / first.run
    last = checkpoint_path(saved, chosen_step(first.settings, record))
    if not (last.exists() and file_sha256(last) == record["weights_sha256"]):
        return None
    if job.ranks.leads:
        job.export_model(paths.MODELS / job.run, record, saved)
        job.export_checkpoints(paths.CHECKPOINTS / job.run, record, saved)
    return record
