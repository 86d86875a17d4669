"""The plan, cut into one small file for each stage, so that an edit reruns only what it changes.

`configure` writes them into work/configs/, dvc.yaml names them as `deps`, and the stages read
them. A stage that has nothing to do gets a note of why.
"""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from aiayn.base import paths
from aiayn.base.skipping import note_of
from aiayn.decoding.settings import SearchSettings
from aiayn.experiment.plan import RUNS, DataSettings, Plan, Run, StudyInputs
from aiayn.experiment.studies import MEASURED, PARSER, SHORT, TREES
from aiayn.training.settings import AveragingSettings, TrainingNotes

RUN_STEPS = ("train", "job", "average", "evaluate")


@dataclass(frozen=True)
class AveragingTask:
    average: AveragingSettings
    decode: SearchSettings
    choose_for: Run | None  # Its model is its last checkpoint instead, if that is better on dev.


@dataclass(frozen=True)
class EvaluationTask:
    run: Run
    code: str
    in_table2: bool
    dev_only: bool


@dataclass(frozen=True)
class EnsemblesTask:
    ensembles: list[list[Run]]
    code: str


@dataclass(frozen=True)
class StudyTask:
    inputs: StudyInputs
    code: str


def task_files(plan: Plan) -> dict[Path, Any]:
    """Their contents, by path."""
    files: dict[Path, Any] = {}
    for pair in plan.pairs:
        files |= _pair_files(plan, pair)
    for run in plan.runs:
        files |= _run_files(plan, run)
    for name, reason in plan.left_out.items():
        files |= {paths.config(step, name): note_of(reason) for step in RUN_STEPS}
    return files | _study_files(plan)


def _pair_files(plan: Plan, pair: str) -> dict[Path, Any]:
    data = plan.data(pair)
    download = {
        "settings": asdict(data.corpus),
        "files_sha256": data.files_sha256,
        "held_out_sha256": data.held_out_sha256,
    }
    bpe = {"settings": asdict(data.subwords), "files_sha256": data.vocabulary_sha256}
    ensembles: dict[str, Any] = note_of("No system has several seeds.")
    if plan.ensembles(pair):
        ensembles = asdict(EnsemblesTask(plan.ensembles(pair), plan.code.get(RUNS, "")))
    return {
        paths.config("download", pair): download,
        paths.config("bpe", pair): bpe,
        paths.config("ensembles", pair): ensembles,
    }


def _run_files(plan: Plan, run: Run) -> dict[Path, Any]:
    others = (other for other in plan.same_training(run) if other is not run)
    notes = TrainingNotes(
        trained_as=plan.trained_as(run).name,
        same_training={other.name: plan.trained_as(other).name for other in others},
        section=plan.section_of(run),
        is_system=plan.is_system(run),
    )
    count = min(run.average.last_checkpoints, len(run.training.train.kept_steps()))
    is_trial = run.name in plan.trials
    choose_for = None if run.paper_method or is_trial else run
    averaging = AveragingTask(AveragingSettings(count), run.decode, choose_for)
    files: dict[Path, Any] = {
        paths.config("train", run.name): run.training.to_json(),
        paths.config("job", run.name): notes,
        paths.config("average", run.name): asdict(averaging),
    }
    if not run.training.data:  # A study scores its own models.
        evaluation = EvaluationTask(
            run, plan.code.get(RUNS, ""), 2 in plan.tables_of(run), is_trial
        )
        files[paths.config("evaluate", run.name)] = asdict(evaluation)
    return files


def _study_files(plan: Plan) -> dict[Path, Any]:
    tasks: dict[str, Any] = {}
    for study in MEASURED:
        tasks[study] = asdict(StudyTask(plan.study_inputs(study), plan.code.get(study, "")))
    tasks[SHORT] = {"pair": plan.pairs[0], "short_length": plan.studies.short_length}
    if parser := plan.by_name.get(PARSER):
        tasks[TREES] = _treebank_task(plan, parser.data)
    data_of = {"extrapolation": [SHORT], "table4": [TREES]}
    for study, reason in plan.studies_left_out.items():
        if study in MEASURED:
            tasks |= dict.fromkeys([study, *data_of.get(study, [])], note_of(reason))
    return {paths.config("studies", name): task for name, task in tasks.items()}


def _treebank_task(plan: Plan, data: DataSettings) -> dict[str, Any]:
    return {
        "treebank": {"name": plan.studies.treebank, "files": plan.treebank_files},
        "limits": asdict(data.corpus),
        "subwords": asdict(data.subwords),
        "files_sha256": data.files_sha256,
    }
