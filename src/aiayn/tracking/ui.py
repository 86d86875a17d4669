"""MLflow's pages: serving them on this machine, with saved views of Table 3 and of Table 2."""

import json
import os
import socket
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass

from aiayn.base.errors import UserError
from aiayn.base.files import json_sha256
from aiayn.base.progress import say, warn
from aiayn.tracking.results import log_everything
from aiayn.tracking.store import (
    URI,
    Store,
    is_server,
    local_database,
    local_folder,
    tracking_uri,
    without_password,
)
from aiayn.tracking.training import configured_plan

HOST = "127.0.0.1"
_VIEW_TAG = "mlflow.sharedViewState."  # MLflow's pages keep a view in such a tag of the experiment.
_NAME_PIXELS = 240
_PIXELS_A_LETTER = 7


@dataclass(frozen=True)
class View:
    """A table's runs, sorted by the first score."""

    table: int
    scores: Sequence[str]
    settings: Sequence[str]
    tags: Sequence[str]

    def state(self, label: str) -> dict[str, object]:
        terms = [f"tags.table LIKE '%{self.table}%'"]
        quote = next((sign for sign in "'\"" if sign not in label), None)  # There are no escapes.
        if quote:
            terms.append(f"tags.label = {quote}{label}{quote}")
        names = {"metrics": self.scores, "params": self.settings, "tags": self.tags}
        columns = [f"{kind}.`{name}`" for kind in names for name in names[kind]]
        widths = {column: _PIXELS_A_LETTER * (len(column) - 2) for column in columns}
        return {
            "searchFilter": " and ".join(terms),
            "orderByKey": columns[0],
            "orderByAsc": False,
            "selectedColumns": columns,
            "columnOrder": columns,
            "columnWidths": widths | {"attributes.`Run Name`": _NAME_PIXELS},
            "chartsSearchFilter": "dev_ppl",
        }


_SHAPE = [f"model.{key}" for key in ("N", "d_model", "d_ff", "h", "d_k", "d_v", "dropout")]
VIEWS = (
    View(
        table=3,
        scores=["dev_last/sacrebleu", "dev_last/ppl"],
        settings=[*_SHAPE, "train.label_smoothing", "model.positions", "train.steps"],
        tags=["group", "seed"],
    ),
    View(
        table=2,
        scores=["test/sacrebleu", "dev/sacrebleu", "dev/ppl"],
        settings=["pair", "model.architecture", "model.N", "model.d_model", "train.steps"],
        tags=["seed"],
    ),
)


def open_ui(port: int) -> None:
    """Log what MLflow lacks, then become its server. A remote store has a UI of its own."""
    pages = _update_store()
    uri = tracking_uri()
    if is_server(uri):
        say(f"The runs are on the server that {URI} names, under these addresses:")
        _print_links(pages, "")
        return
    try:
        socket.create_server((HOST, port)).close()
    except (OSError, OverflowError) as error:
        raise UserError(f"Port {port} cannot be used ({error}). Try `make ui PORT=5001`.") from None
    say("Open one of these in a few seconds. Ctrl-C stops the server.")
    _print_links(pages, f"http://{HOST}:{port}/")
    command = [sys.executable, "-m", "mlflow", "ui", "--workers", "1"]
    command += ["--artifacts-destination", str(local_folder() / "artifacts")]
    command += ["--host", HOST, "--port", str(port), "--uvicorn-opts=--no-access-log"]
    # Not as an argument, which every user of the machine could read.
    settings = {"MLFLOW_BACKEND_STORE_URI": uri, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    os.execve(sys.executable, command, os.environ | settings)


def _update_store() -> dict[str, str]:
    """Return the pages' addresses within the UI, by their names."""
    say("Logging the results that MLflow lacks.")
    try:
        store = Store()
        try:
            log_everything(store)
        except UserError as error:  # A record that cannot be read must not hide the stored runs.
            warn(f"Not every result is in MLflow. {error}")
        return _save_views(store)
    except UserError:
        raise
    except Exception as error:
        cure = f"If {local_database()} is damaged, moving it aside rebuilds it."
        if os.environ.get(URI):
            cure = f"Check {URI}."
        cause = without_password(str(error))
        raise UserError(f"MLflow cannot be updated: {cause}. {cure}") from None


def _save_views(store: Store) -> dict[str, str]:
    all_runs = f"#/experiments/{store.experiment_id}/runs?workflowType=machine_learning"
    pages = {}
    if plan := configured_plan():
        for view in VIEWS:
            key = f"table{view.table}-{json_sha256(plan.label)[:6]}"
            saved = {
                "name": f"Table {view.table}: {plan.label}",
                "createdAt": int(time.time() * 1000),
                "state": json.dumps(view.state(plan.label)),
            }
            store.client.set_experiment_tag(store.experiment_id, _VIEW_TAG + key, json.dumps(saved))
            pages[f"Table {view.table}"] = f"{all_runs}&viewStateShareKey={key}"
    return pages | {"All runs": all_runs}


def _print_links(pages: dict[str, str], server: str) -> None:
    for name, page in pages.items():
        print(f"{name + ':':10}{server}{page}", flush=True)
