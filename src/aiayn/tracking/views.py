"""Saved views of MLflow's list of runs: one for Table 3, and one for Table 2."""

import json
import time
from collections.abc import Sequence

from aiayn.base.files import json_sha256
from aiayn.experiment.plan import read_plan
from aiayn.tracking.store import Store

_TAG = "mlflow.sharedViewState."  # MLflow's pages keep a view in such a tag of the experiment.
_SHAPE = [f"model.{key}" for key in ("N", "d_model", "d_ff", "h", "d_k", "d_v", "dropout")]
_NAME_PIXELS, _PIXELS_A_LETTER = 240, 7


def save_views(store: Store) -> dict[str, str]:
    """Each view's address within the UI, by its name."""
    label = read_plan()["label"]
    settings = [*_SHAPE, "train.label_smoothing", "model.positions", "train.steps"]
    states = {
        3: _state(3, label, ["dev_last/sacrebleu", "dev_last/ppl"], settings, ["group", "seed"]),
        2: _state(
            2,
            label,
            ["test/sacrebleu", "dev/sacrebleu", "dev/ppl"],
            ["pair", "model.architecture", "model.N", "model.d_model", "train.steps"],
            ["seed"],
        ),
    }
    addresses = {}
    for table, state in states.items():
        key, now = f"table{table}-{json_sha256(label)[:6]}", int(time.time() * 1000)
        view = {"name": f"Table {table}: {label}", "createdAt": now, "state": json.dumps(state)}
        store.client.set_experiment_tag(store.experiment_id, _TAG + key, json.dumps(view))
        addresses[f"Table {table}"] = f"{runs_page(store)}&viewStateShareKey={key}"
    return addresses


def runs_page(store: Store) -> str:
    return f"#/experiments/{store.experiment_id}/runs?workflowType=machine_learning"


def _state(
    table: int, label: str, scores: Sequence[str], settings: Sequence[str], tags: Sequence[str]
) -> dict[str, object]:
    """Sorted by the first score."""
    terms = [f"tags.table LIKE '%{table}%'"]
    if quote := next((sign for sign in "'\"" if sign not in label), None):  # It has no escapes.
        terms.append(f"tags.label = {quote}{label}{quote}")
    columns = {"metrics": scores, "params": settings, "tags": tags}
    selected = [f"{kind}.`{name}`" for kind, names in columns.items() for name in names]
    widths = {name: _PIXELS_A_LETTER * (len(name) - 2) for name in selected}
    return {
        "searchFilter": " and ".join(terms),
        "orderByKey": selected[0],
        "orderByAsc": False,
        "selectedColumns": selected,
        "columnOrder": selected,
        "columnWidths": widths | {"attributes.`Run Name`": _NAME_PIXELS},
        "chartsSearchFilter": "dev_ppl",
    }
