"""Logging what is on disk and not yet in MLflow: trainings, evaluations, studies, the report."""

import json
from typing import TYPE_CHECKING, Any

from aiayn.base import paths
from aiayn.base.files import file_sha256, json_sha256, read_json, visible
from aiayn.base.origin import origin
from aiayn.base.skipping import read_unless_skipped
from aiayn.experiment.plan import read_plan
from aiayn.experiment.record import DEV, DEV_LAST, Evaluation, EvaluationRecord, is_of
from aiayn.report.publishing import own_files
from aiayn.tracking.labels import log_dataset, tags_of, tell_apart
from aiayn.tracking.serving import log_model
from aiayn.tracking.store import Metric, Store, forgiving, uploading
from aiayn.tracking.studies import log_study
from aiayn.tracking.training import WEIGHTS, log_training
from aiayn.training.record import TrainingRecord

if TYPE_CHECKING:
    from mlflow.entities import Run

_TABLE, _TABLE_HASH = "translations.json", "aiayn.translations"
_COLUMNS = ("source", "translation", "reference")


def log_run(store: Store, run: str) -> None:
    """One run, with a child for each evaluation. The parent shows the current scores."""
    if not (training := _record("training", run) or _record("study-training", run)):
        return
    parent = log_training(store, training)
    logged, changed = store.client.get_run(parent), []
    # A twin shares its training with another row, and may decode with other settings.
    is_own = logged.data.tags.get("run", logged.info.run_name.partition(" (")[0]) == run
    if is_own:
        _renew_labels(store, logged, training)
    if not ((record := _record("evaluation", run)) and is_of(record, training)):
        return
    shown = logged.data.metrics
    for name, evaluation in record["evaluations"].items():
        _log_evaluation(store, parent, run, name, record)
        scores = [(f"{name}/{key}", value, 0) for key, value, _ in _scores(evaluation)]
        changed += [score for score in scores if shown.get(score[0]) != score[1]]
    if is_own:
        store.log(parent, changed)
        with forgiving(f"The translations of {run} are not in MLflow"):
            _log_translations(store, logged, run, record)
    if averaged := record["evaluations"].get(DEV):  # Only Table 2's runs have this.
        with forgiving(f"The model {run} is not in MLflow"):  # A server may refuse its size.
            log_model(store, parent, run, paths.MODELS / run, averaged["weights_sha256"])


def _renew_labels(store: Store, logged: "Run", training: TrainingRecord) -> None:
    """A row's group or the label may change without a new training, and old runs lack them."""
    tags = {key: str(value) for key, value in tags_of(training).items() if value is not None}
    if not tags.items() <= logged.data.tags.items():
        store.log(logged.info.run_id, tags=tags)
        log_dataset(store, logged.info.run_id, training)
    tell_apart(store, training["run"])


def _log_translations(store: Store, logged: "Run", run: str, record: EvaluationRecord) -> None:
    """As a table. MLflow's `log_table` would append to that of an earlier evaluation."""
    examples = read_json(path) if (path := paths.examples(run)).exists() else []
    rows = [[one[key] for key in _COLUMNS] for one in (*examples, *record.get("samples", ()))]
    if rows and logged.data.tags.get(_TABLE_HASH) != json_sha256(rows):
        store.client.log_dict(logged.info.run_id, {"columns": _COLUMNS, "data": rows}, _TABLE)
        listing = json.dumps([{"path": _TABLE, "type": "table"}])
        tags = {"mlflow.loggedArtifacts": listing, _TABLE_HASH: json_sha256(rows)}
        store.log(logged.info.run_id, tags=tags)


def _record(step: str, name: str) -> Any:
    path = paths.result(step, name)
    return read_unless_skipped(path) if path.exists() else None


def log_everything(store: Store) -> None:
    """Every configured run and study that has results, and the report if there is one."""
    if not paths.PLAN.exists():
        return
    plan = read_plan()
    for run in [*(run["name"] for run in plan["runs"]), *plan["study_runs"]]:
        log_run(store, run)
    for study in plan.get("studies", ()):
        log_study(store, study)
    folder = paths.REPORTS / plan["label"]
    if files := visible(folder / name for name in own_files(folder)):  # not the user's notes
        identity = {"aiayn.report": json_sha256([file_sha256(path) for path in files])}
        if not store.find(identity, finished=True):
            run_id = store.open(f"report {plan['label']}", identity)
            store.log(run_id, tags={"label": plan["label"], **origin()})
            with uploading():
                for path in files:
                    within = path.parent.relative_to(folder).parts
                    store.client.log_artifact(run_id, str(path), "/".join(within) or None)
            store.client.set_terminated(run_id)


def _log_evaluation(
    store: Store, parent: str, run: str, name: str, record: EvaluationRecord
) -> None:
    evaluation, search = record["evaluations"][name], record["search"]
    identity = {
        "mlflow.parentRunId": parent,
        "aiayn.evaluation": json_sha256([name, search, evaluation]),
    }
    if store.find(identity, finished=True):
        return
    steps = None
    if name != DEV_LAST and paths.result("averaging", run).exists():
        steps = read_json(paths.result("averaging", run))["steps"]
    child = store.open(f"{run} {name}", identity)
    params = {"split": evaluation["split"], "decode": search, "averaged_steps": steps}
    tags = {"signature": evaluation["scores"]["signature"], WEIGHTS: evaluation["weights_sha256"]}
    store.log(child, _scores(evaluation), params, {**tags, **origin()})
    store.client.set_terminated(child)


def _scores(evaluation: Evaluation) -> list[Metric]:
    figures = {**evaluation["scores"], "ppl": evaluation["ppl"]}
    return [(key, value, 0) for key, value in figures.items() if isinstance(value, float)]
