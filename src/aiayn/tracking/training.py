"""A training's MLflow run, with its name, tags and curves: logged as it trains, or afterwards."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from filelock import FileLock

from aiayn.base import paths
from aiayn.base.errors import UserError
from aiayn.base.files import json_sha256
from aiayn.experiment.plan import Plan, read_plan
from aiayn.tracking.outbox import Letter, OutboxRun, is_in_a_job, read_letters
from aiayn.tracking.store import Store, forgiving, local_folder
from aiayn.training.record import Identity, Point, TrainingRecord

if TYPE_CHECKING:
    from mlflow.entities import Run as MlflowRun

TRAINING = "aiayn.training"  # the tag with a training's id
WEIGHTS = "aiayn.weights_sha256"
_GIVEN_NAME = "aiayn.name"  # the tag with the name that `tell_apart` last gave
SAMPLES = "samples"  # the folder of artifacts with each validation's translations
FLUSH_SECONDS = 5.0
NAMED_CHANGES = 3


class TrainingRun:
    """An open run. One that was stopped is taken up again, without logging any step twice."""

    def __init__(self, store: Store, identity: Identity, plan: Plan | None) -> None:
        self._store = store
        self.id = store.open(identity["run"], {TRAINING: identity["id"]})
        logged = store.client.get_metric_history(self.id, "learning_rate")
        self._last_step = max((metric.step for metric in logged), default=0)
        params: dict[str, Any] = identity["settings"] | {"vocab_size": identity["vocab_size"]}
        if hashes := params.get("files_sha256"):  # MLflow refuses many paths as names.
            params["files_sha256"] = {Path(name).name: sha256 for name, sha256 in hashes.items()}
        # Tags, since they may differ on resuming, and MLflow never lets a parameter change.
        tags: dict[str, Any] = {
            "mlflow.source.git.commit": identity["origin"]["commit"],
            "aiayn.fingerprint": identity["fingerprint"],
            "data_sha256": identity["data_sha256"],
            "versions": identity["versions"],
            **_place_tags(identity, plan),
            **identity["origin"],
            **identity["runtime"],
        }
        store.log(self.id, params=params, tags=tags)
        self._log_dataset(identity, plan)
        tell_apart(store, identity["run"])

    def extend(self, curve: list[Point]) -> None:
        if points := [point for point in curve if point["step"] > self._last_step]:
            metrics = [
                (name, cast(float, value), point["step"])
                for point in points
                for name, value in point.items()
                if name != "step"
            ]
            self._store.log(self.id, metrics)
            self._last_step = points[-1]["step"]

    def finish(self, record: TrainingRecord) -> None:
        self.extend(record["curve"])
        totals = {
            "params": record["params"],
            "flops": record["flops"],
            "epochs": record["epochs"],
            "seconds": record["seconds"],
        }
        metrics = [(name, value, record["step"]) for name, value in totals.items()]
        self._store.log(self.id, metrics, tags={WEIGHTS: record["weights_sha256"]})
        self.end("FINISHED")

    def catch_up(self, letter: Letter) -> None:
        for step, text in letter.samples:
            if step > self._last_step or letter.status:
                self.add_samples(step, text)
        self.extend(letter.curve)
        if letter.record:
            self.finish(letter.record)
        elif letter.status:
            self.end(letter.status)

    def add_samples(self, step: int, text: str) -> None:
        self._store.client.log_text(self.id, text, f"{SAMPLES}/step-{step:07}.txt")

    def end(self, status: str) -> None:
        self._store.client.set_terminated(self.id, status)

    def _log_dataset(self, identity: Identity, plan: Plan | None) -> None:
        """The encoded data. Logging it again changes nothing."""
        from mlflow.entities import Dataset, DatasetInput, InputTag

        pair = identity["settings"]["pair"]
        study_data = identity["settings"].get("data")
        corpus = plan.data(pair).corpus.dataset if plan and pair in plan.pairs else "data"
        source = json.dumps({"uri": (paths.ENCODED / (study_data or pair)).as_posix()})
        digest = json_sha256(identity["data_sha256"])[:8]
        dataset = Dataset(f"{study_data or corpus} {pair}", digest, "local", source)
        context = InputTag("mlflow.data.context", "training")
        self._store.client.log_inputs(self.id, [DatasetInput(dataset, [context])])


class LiveTracker:
    """The trainer's observer. After a failure it waits for the end, to spare training delays."""

    def __init__(self, run: TrainingRun | OutboxRun | None) -> None:
        self._run = run
        self._is_working = True
        self._curve: list[Point] = []
        self._samples: dict[int, str] = {}  # by step, until they are logged
        self._flushed = time.monotonic()

    def note_samples(self, step: int, text: str) -> None:
        self._samples[step] = text

    def observe(self, curve: list[Point]) -> None:
        self._curve = curve
        if self._run and self._is_working and time.monotonic() - self._flushed >= FLUSH_SECONDS:
            self._is_working = False
            with forgiving():
                self._flush(self._run)
                self._is_working = True
                self._flushed = time.monotonic()

    def finish(self, record: TrainingRecord) -> None:
        if self._run:
            with forgiving():
                self._flush(self._run)
                self._run.finish(record)

    def abandon(self, status: str) -> None:
        if self._run:
            with forgiving():
                self._flush(self._run)
                self._run.end(status)

    def _flush(self, run: TrainingRun | OutboxRun) -> None:
        while self._samples:
            run.add_samples(*self._samples.popitem())
        run.extend(self._curve)


@contextmanager
def track_training(identity: Identity, enabled: bool = True) -> Iterator[LiveTracker]:
    run: TrainingRun | OutboxRun | None = None
    if enabled and is_in_a_job():
        run = OutboxRun(identity)
    elif enabled:
        with forgiving():
            run = TrainingRun(Store(), identity, configured_plan())
    tracker = LiveTracker(run)
    try:
        yield tracker
    except BaseException as error:
        tracker.abandon("KILLED" if isinstance(error, KeyboardInterrupt) else "FAILED")
        raise


def deliver_letters(store: Store) -> None:
    """Log what the trainings in a cluster's jobs have left in the outbox so far."""
    with FileLock(local_folder() / "outbox.lock"):
        for path, letter in read_letters():
            is_over = store.find({TRAINING: letter.identity["id"]}, finished=True)
            if not is_over:
                TrainingRun(store, letter.identity, configured_plan()).catch_up(letter)
            if is_over or letter.status:
                path.unlink()


def log_training(store: Store, record: TrainingRecord, plan: Plan) -> "MlflowRun":
    """This record's run, which is logged now if MLflow lacks it."""
    logged = store.find({TRAINING: record["id"]}, finished=True)
    if not logged:
        run = TrainingRun(store, record, plan)
        run.finish(record)
        return store.client.get_run(run.id)
    if is_run_of(logged, record["run"]):
        # A row's group, or the label, may change without a new training.
        tags = _place_tags(record, plan)
        if not tags.items() <= logged.data.tags.items():
            store.log(logged.info.run_id, tags=tags)
        tell_apart(store, record["run"])
    return logged


def is_run_of(logged: "MlflowRun", name: str) -> bool:
    """Runs with identical settings share one training, which is logged as the first one's."""
    return logged.data.tags.get("run") == name


def configured_plan() -> Plan | None:
    """None until this release's `configure` has run."""
    try:
        return read_plan()
    except UserError:
        return None


def _place_tags(identity: Identity, plan: Plan | None) -> dict[str, str]:
    """Its place in the report. A run that is in neither table has `table` blank."""
    settings = identity["settings"]
    tags = {
        "run": identity["run"],
        "pair": settings["pair"],
        "seed": str(settings["train"]["seed"]),
    }
    if plan and (run := plan.by_name.get(identity["run"])):
        tags["label"] = plan.label
        tags["table"] = ", ".join(map(str, plan.tables_of(run)))
        tags["row"] = run.row
        tags["group"] = plan.rows[run.row].group
        tags["study"] = plan.rows[run.row].study or ""
        if run.name in plan.trials:
            tags["trial"] = json.dumps(plan.trials[run.name], ensure_ascii=False)
    return tags


def tell_apart(store: Store, name: str) -> None:
    """Rename the trainings of one run after what sets them apart from the one with the plain name.

    That is the newest outside DVC's experiments, or else the oldest. Names that users gave stay.
    """
    query = f"attributes.run_name LIKE '{name}%' and tags.`{TRAINING}` LIKE '%'"
    found = store.client.search_runs([store.experiment_id], query)  # newest first
    runs = [run for run in found if _is_named_by_us(run, name)]
    if len(runs) < 2:
        return
    plain = next((run for run in runs if "dvc_experiment" not in run.data.tags), runs[-1])
    taken = set()
    for run in reversed(runs):
        wanted = name if run is plain else f"{name} ({_what_sets_apart(run, plain)})"
        if wanted in taken:
            wanted += f" {run.info.run_id[:6]}"
        taken.add(wanted)
        if wanted != run.info.run_name:
            store.client.set_tag(run.info.run_id, _GIVEN_NAME, wanted)
            store.client.update_run(run.info.run_id, name=wanted)


def _is_named_by_us(run: "MlflowRun", name: str) -> bool:
    shown = run.info.run_name
    return shown.partition(" (")[0] == name and shown in (name, run.data.tags.get(_GIVEN_NAME))


def _what_sets_apart(run: "MlflowRun", other: "MlflowRun") -> str:
    tags = run.data.tags
    ours, theirs = run.data.params, other.data.params
    keys = sorted(key for key in {*ours, *theirs} if ours.get(key) != theirs.get(key))
    changes = [f"{key.rpartition('.')[2]} {ours.get(key, 'null')[:20]}" for key in keys]
    if tags.get("label") != other.data.tags.get("label"):
        changes = [tags.get("label", "no label")]
    elif len(changes) > NAMED_CHANGES:
        changes[NAMED_CHANGES:] = ["…"]
    parts = [tags.get("dvc_experiment"), ", ".join(changes)]
    return ": ".join(filter(None, parts)) or "earlier"
