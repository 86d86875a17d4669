"""What tells a training's MLflow run from the others: its name, its tags and its dataset."""

import json
from typing import TYPE_CHECKING, Any

from aiayn.base import paths
from aiayn.base.files import json_sha256, read_json
from aiayn.experiment.plan import SYSTEMS, read_plan
from aiayn.tracking.store import Store
from aiayn.training.record import Identity

if TYPE_CHECKING:
    from mlflow.entities import Run

TRAINING = "aiayn.training"  # the tag with a training's id
_GIVEN_NAME = "aiayn.name"
NAMED_CHANGES = 3


def tags_of(identity: Identity) -> dict[str, Any]:
    """Its place in the report. A run that is in neither table has `table` blank."""
    name, settings = identity["run"], identity["settings"]
    tags = {"run": name, "pair": settings["pair"], "seed": settings["train"]["seed"]}
    if not paths.PLAN.exists():
        return tags
    plan = read_plan()
    tags |= {"label": plan["label"], "table": ""}
    for run in (run for run in plan["runs"] if run["name"] == name):
        is_baseline = run["row"] in plan["baselines"]
        tables = {
            "2": is_baseline or run["row"] in SYSTEMS,
            "3": run["pair"] == plan["pairs"][0] and not (is_baseline or run["study"]),
        }
        tags |= {"table": ", ".join(number for number, is_in in tables.items() if is_in)}
        tags |= {"row": run["row"], "group": run["group"], "study": run["study"]}
    return tags


def log_dataset(store: Store, run_id: str, identity: Identity) -> None:
    """The encoded data. Logging it again changes nothing."""
    from mlflow.entities import Dataset, DatasetInput, InputTag

    pair, own = identity["settings"]["pair"], identity["settings"].get("data")
    download = paths.config("download", pair)
    corpus = own or (read_json(download)["settings"]["dataset"] if download.exists() else "data")
    source = json.dumps({"uri": (paths.ENCODED / (own or pair)).as_posix()})
    digest = json_sha256(identity["data_sha256"])[:8]
    dataset = Dataset(f"{corpus} {pair}", digest, "local", source)
    context = InputTag("mlflow.data.context", "training")
    store.client.log_inputs(run_id, [DatasetInput(dataset, [context])])


def tell_apart(store: Store, name: str) -> None:
    """Rename the trainings of one run after what sets them apart from the one with the plain name.

    That is the newest outside DVC's experiments, or else the oldest. Names that users gave stay.
    """
    query = f"attributes.run_name LIKE '{name}%' and tags.`{TRAINING}` LIKE '%'"
    found = store.client.search_runs([store.experiment_id], query)  # newest first
    runs = [run for run in found if _is_named_by_us(run, name)]
    plain = next((run for run in runs if "dvc_experiment" not in run.data.tags), None)
    taken = set()
    for run in runs[::-1] if runs[1:] else ():
        plain = plain or run
        wanted = name if run is plain else f"{name} ({_differences(run, plain)})"
        wanted += f" {run.info.run_id[:6]}" if wanted in taken else ""
        taken.add(wanted)
        if wanted != run.info.run_name:
            store.client.set_tag(run.info.run_id, _GIVEN_NAME, wanted)
            store.client.update_run(run.info.run_id, name=wanted)


def _is_named_by_us(run: "Run", name: str) -> bool:
    shown = run.info.run_name
    return shown.partition(" (")[0] == name and shown in (name, run.data.tags.get(_GIVEN_NAME))


def _differences(run: "Run", other: "Run") -> str:
    tags, ours, theirs = run.data.tags, run.data.params, other.data.params
    keys = sorted(key for key in {*ours, *theirs} if ours.get(key) != theirs.get(key))
    changes = [f"{key.rpartition('.')[2]} {ours.get(key, 'null')[:20]}" for key in keys]
    if tags.get("label") != other.data.tags.get("label"):
        changes = [tags.get("label", "no label")]
    elif len(changes) > NAMED_CHANGES:
        changes[NAMED_CHANGES:] = ["…"]
    experiment = tags.get("dvc_experiment")
    return ": ".join(filter(None, [experiment, ", ".join(changes)])) or "earlier"
