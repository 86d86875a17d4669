"""Checking params.yaml, and working out what each stage is to do.

Each stage depends on its own small file of settings, so an edit reruns only what it changes.
"""

from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

from aiayn.base import paths
from aiayn.base.errors import SettingError
from aiayn.base.files import without_home
from aiayn.base.skipping import SKIPPED
from aiayn.corpus.settings import USER_FILES
from aiayn.data.vocabulary import Vocabulary
from aiayn.experiment.own_code import read_own_code
from aiayn.experiment.params import read_params
from aiayn.experiment.plan import Plan
from aiayn.experiment.resolve import TOP_KEYS, resolve_runs
from aiayn.experiment.runs import Files
from aiayn.experiment.values import mapping
from aiayn.models.build import build_shell
from aiayn.models.folder import locate_model
from aiayn.models.settings import ModelSettings
from aiayn.studies.catalogue import study_names
from aiayn.studies.setup import StudiesSection
from aiayn.training.memory import Size, size_of
from aiayn.training.settings import RunSettings


def resolve_file(path: Path) -> Files:
    try:
        return resolve(read_params(path))
    except SettingError as error:
        raise SettingError(error.key, error.problem, error.owner, str(path)) from None


def resolve(params: dict[str, Any]) -> Files:
    """The contents of the settings files in work/configs, by path."""
    studies = StudiesSection.read(params.get("studies", {}), study_names())
    mapping(params, "", [*TOP_KEYS, "studies", *studies.top_keys])
    runs = resolve_runs(params, studies.switches, taken=studies.runs)
    files = runs.files | studies.files(params, runs)
    plan = Plan(
        label=runs.label,
        pairs=runs.pairs,
        example=runs.example,
        runs=runs.planned,
        study_runs=[
            run for run in studies.runs if SKIPPED not in files[paths.config("train", run)]
        ],
        skipped=runs.skipped,
        studies={name: study.works_on for name, study in studies.all.items()},
        runs_of_studies={name: list(study.runs) for name, study in studies.all.items()},
        baselines=runs.baselines,
        own=params.get("big", {}) is None and runs.base.get("dataset") == USER_FILES,
    )
    files[paths.PLAN] = plan
    # A user's one model is scored on what `aiayn translate` will give them.
    files[paths.SCORING] = {"line_by_line": not plan["own"]}
    return {path: _without_home(settings) for path, settings in files.items()}


def _without_home(value: Any) -> Any:
    """The settings go into records, model folders and the report's page, which are passed on."""
    if isinstance(value, dict):
        return {_without_home(key): _without_home(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map(_without_home, value))
    return without_home(value) if isinstance(value, str) else value


def trainings(files: Files) -> dict[str, RunSettings]:
    plan: Plan = files[paths.PLAN]
    names = [*(run["name"] for run in plan["runs"]), *plan["study_runs"]]
    return {name: RunSettings.from_json(files[paths.config("train", name)]) for name in names}


def named_files(files: Files) -> list[str]:
    """The user's own that the stages read: text, models to start from, and models' code."""
    hashed = [name for settings in files.values() for name in settings.get("files_sha256", ())]
    own_classes = [run.model.own_class for run in trainings(files).values()]
    return [*hashed, *(own[0] for own in own_classes if own)]


def model_size(run: RunSettings, files: Files) -> Size:
    subwords = files.get(paths.config("bpe", run.pair))
    subwords = subwords or files[paths.config("studies", run.data or "")]["subwords"]
    if name := run.train.init_from:
        subwords = {"vocab_size": len(Vocabulary.load(locate_model(name)))}
    return _size(run.model, subwords["vocab_size"], read_own_code(run))


def model_sizes(files: Files) -> dict[str, dict[str, int]]:
    """For the scheduler, which builds no model."""
    return {name: asdict(model_size(run, files)) for name, run in trainings(files).items()}


@cache
def _size(model: ModelSettings, vocab_size: int, code: bytes | None) -> Size:
    return size_of(build_shell(model, vocab_size, code), vocab_size)
