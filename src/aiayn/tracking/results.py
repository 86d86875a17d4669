"""Logging what is on disk and not yet in MLflow: runs with their scores, studies, the report."""

import json
import multiprocessing
import signal
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TYPE_CHECKING, Any

from aiayn.base import paths
from aiayn.base.errors import UserError
from aiayn.base.files import file_sha256, json_sha256, read_json, read_typed, visible
from aiayn.base.origin import origin
from aiayn.experiment.plan import Plan, Run, read_plan
from aiayn.experiment.studies import OWN_SETTINGS
from aiayn.results.freshness import why_stale
from aiayn.results.record import (
    DEV_LAST,
    TEST,
    Evaluation,
    Measured,
    Record,
    StudyRecord,
)
from aiayn.results.store import RecordFolder, read_report
from aiayn.tracking.outbox import is_in_a_job
from aiayn.tracking.serving import log_model
from aiayn.tracking.store import Metric, Store, forgiving, import_mlflow, uploading
from aiayn.tracking.training import (
    WEIGHTS,
    configured_plan,
    deliver_letters,
    is_run_of,
    log_training,
)
from aiayn.training.record import TrainingRecord

if TYPE_CHECKING:
    from mlflow.entities import Run as MlflowRun

_TRANSLATIONS = "translations.json"
_TRANSLATIONS_HASH = "aiayn.translations"  # a tag
_COLUMNS = ("source", "translation", "reference")


def log_everything(store: Store) -> None:
    """Every planned run and study that has results, and the report if there is one."""
    deliver_letters(store)
    plan = configured_plan()
    if not plan:
        return
    for run in plan.runs:
        log_run(store, run, plan)
    for study in OWN_SETTINGS:
        _log_study_of_stage(store, study, plan)
    _log_report(store, plan.label)


def log_run(store: Store, run: Run, plan: Plan) -> None:
    record = RecordFolder(paths.RESULTS).record(run.name, plan)
    if isinstance(record, Record):
        _log_record(store, record, plan)
        if not why_stale(record, plan):
            return
    try:  # It may be trained, and not yet scored.
        training = read_typed(paths.result("training", run.name), TrainingRecord)
    except UserError:  # The file is absent, or a note of why the stage was skipped.
        return
    log_training(store, training, plan)


def _log_record(store: Store, record: Record, plan: Plan) -> None:
    """Its training, with a child for each evaluation. The parent shows the current scores."""
    name = record.name
    parent = log_training(store, record.training, plan)
    for evaluation in record.evaluations:
        _log_evaluation(store, parent.info.run_id, record, evaluation)
    if is_run_of(parent, name):  # Another run with this training may decode with other settings.
        _show_scores(store, parent, record)
        with forgiving(f"The translations of {name} are not in MLflow"):
            _log_translations(store, parent, record)
    if plan.is_system(record.run):
        weights = record.evaluations[TEST].weights_sha256
        with forgiving(f"The model {name} is not in MLflow"):  # A server may refuse its size.
            log_model(store, parent.info.run_id, name, paths.MODELS / name, weights)


def _log_evaluation(store: Store, parent_id: str, record: Record, name: str) -> None:
    evaluation = record.evaluations[name]
    decode = asdict(record.run.decode)
    identity = {
        "mlflow.parentRunId": parent_id,
        "aiayn.evaluation": json_sha256([name, decode, asdict(evaluation)]),
    }
    if store.find(identity, finished=True):
        return
    steps = None if name == DEV_LAST else record.averaged_steps
    params = {"split": evaluation.split, "decode": decode, "averaged_steps": steps}
    tags = {"signature": evaluation.scores["signature"], WEIGHTS: evaluation.weights_sha256}
    child_id = store.open(f"{record.name} {name}", identity)
    store.log(child_id, _as_metrics(_scores(evaluation)), params, {**tags, **origin()})
    store.client.set_terminated(child_id)


def _show_scores(store: Store, logged: "MlflowRun", record: Record) -> None:
    scores = {
        f"{name}/{key}": value
        for name, evaluation in record.evaluations.items()
        for key, value in _scores(evaluation).items()
    }
    changed = {key: value for key, value in scores.items() if logged.data.metrics.get(key) != value}
    store.log(logged.info.run_id, _as_metrics(changed))


def _scores(evaluation: Evaluation) -> dict[str, float]:
    figures = {**evaluation.scores, "ppl": evaluation.ppl}
    return {key: value for key, value in figures.items() if isinstance(value, float)}


def _as_metrics(figures: Mapping[str, float]) -> list[Metric]:
    return [(key, value, 0) for key, value in figures.items()]


def _log_translations(store: Store, logged: "MlflowRun", record: Record) -> None:
    """As a table. MLflow's `log_table` would append to that of an earlier evaluation."""
    path = paths.examples(record.name)
    examples = read_json(path) if path.exists() else record.samples
    rows = [[one["source"], one["translation"], one["reference"]] for one in examples]
    if rows and logged.data.tags.get(_TRANSLATIONS_HASH) != json_sha256(rows):
        run_id = logged.info.run_id
        store.client.log_dict(run_id, {"columns": _COLUMNS, "data": rows}, _TRANSLATIONS)
        listing = json.dumps([{"path": _TRANSLATIONS, "type": "table"}])
        tags = {"mlflow.loggedArtifacts": listing, _TRANSLATIONS_HASH: json_sha256(rows)}
        store.log(run_id, tags=tags)


def log_for_jobs(run: str | None, study: str | None) -> bool:
    """What a cluster's jobs do not log themselves: all their trainings so far, and this newly
    scored run or measured study. Return whether that worked.
    """
    with forgiving():
        store = Store()
        deliver_letters(store)
        if run:
            log_stage(run)
        if study:
            track_study(study)
        return True
    return False


def track_study(name: str) -> None:
    """For a study's stage, once that has written its record."""
    if name in OWN_SETTINGS and not is_in_a_job():  # The picture of attention has no figures.
        with forgiving():
            _log_study_of_stage(Store(), name, read_plan())


def _log_study_of_stage(store: Store, name: str, plan: Plan) -> None:
    record = RecordFolder(paths.RESULTS).study(name, plan)
    if isinstance(record, StudyRecord):
        _log_study(store, name, record.inputs.settings, record.measured, plan.label)


def _log_studies_of_report(store: Store, folder: Path) -> None:
    """Those without a stage."""
    from aiayn.studies.catalogue import measure_all  # slow to import

    results = read_report(folder)
    studies = results.plan.studies
    settings = {"margin": studies.margin, "assumed_gflops": studies.assumed_gflops}
    for name, measured in measure_all(results).items():
        if name not in OWN_SETTINGS and isinstance(measured, Measured):
            _log_study(store, name, settings, measured, results.plan.label)


def _log_study(
    store: Store, name: str, settings: dict[str, Any], measured: Measured, label: str
) -> None:
    figures = asdict(measured)
    identity = {"aiayn.study": json_sha256([name, settings, figures])}
    if store.find(identity, finished=True):
        return
    run_id = store.open(f"study {name}", identity)
    store.log(run_id, _as_metrics(measured.metrics), settings, {"label": label, **origin()})
    with uploading():
        store.client.log_dict(run_id, figures, f"{name}.json")
    store.client.set_terminated(run_id)


def _log_report(store: Store, label: str) -> None:
    from aiayn.report.publishing import own_files  # slow to import

    folder = paths.REPORTS / label
    files = visible(folder / name for name in own_files(folder))  # not the user's notes
    if not files:
        return
    with forgiving("The report's studies are not in MLflow"):
        _log_studies_of_report(store, folder)
    identity = {"aiayn.report": json_sha256([file_sha256(path) for path in files])}
    if store.find(identity, finished=True):
        return
    run_id = store.open(f"report {label}", identity)
    store.log(run_id, tags={"label": label, **origin()})
    with uploading():
        for path in files:
            subfolder = "/".join(path.parent.relative_to(folder).parts)
            store.client.log_artifact(run_id, str(path), subfolder or None)
    store.client.set_terminated(run_id)


@contextmanager
def logging_afterwards(run: str | None = None) -> Iterator[None]:
    """Once the block has succeeded, log this run, or else everything.

    DVC runs one stage at a time, so a fork has a core on which to import MLflow meanwhile. Enter
    this before torch has started a thread or CUDA.
    """
    if is_in_a_job():
        yield
        return
    if "mlflow" in sys.modules:  # as under `aiayn repro`
        yield
        log_stage(run)
        return
    forks = multiprocessing.get_context("fork")
    receiver, sender = forks.Pipe(duplex=False)
    child = forks.Process(target=_log_when_told, args=(run, receiver, sender))
    child.start()
    try:
        yield
        sender.send(True)
        child.join()
    finally:
        child.kill()


def _log_when_told(run: str | None, receiver: Connection, sender: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent answers Ctrl-C.
    sender.close()  # So that the pipe ends if the parent is killed.
    with suppress(Exception):  # Logging will say what is wrong.
        import_mlflow()
    with suppress(EOFError):
        receiver.recv()
        log_stage(run)


def log_stage(run: str | None) -> None:
    """This run, or else everything."""
    with forgiving():
        if run:
            plan = read_plan()
            log_run(Store(), plan.by_name[run], plan)
        else:
            log_everything(Store())
