"""A study's MLflow run: its settings, its headline figures, and its record as an artifact."""

from aiayn.base import paths
from aiayn.base.files import json_sha256
from aiayn.base.origin import origin
from aiayn.experiment.measured import read_study
from aiayn.experiment.plan import read_plan
from aiayn.tracking.store import Store, forgiving, uploading


def log_study(store: Store, name: str) -> None:
    path = paths.result("studies", name)
    if not (path.exists() and (study := read_study(name))):
        return
    identity = {"aiayn.study": json_sha256([name, study])}
    if not store.find(identity, finished=True):
        run_id = store.open(f"study {name}", identity)
        metrics = [(key, value, 0) for key, value in study["metrics"].items()]
        store.log(run_id, metrics, study["settings"], {"label": read_plan()["label"], **origin()})
        with uploading():
            store.client.log_artifact(run_id, str(path))
        store.client.set_terminated(run_id)


def track_study(name: str) -> None:
    with forgiving():
        log_study(Store(), name)
