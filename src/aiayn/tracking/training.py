"""A trained model's MLflow run: logged as it trains, or afterwards from its record."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

from aiayn.tracking.labels import TRAINING, log_dataset, tags_of, tell_apart
from aiayn.tracking.store import Metric, Store, forgiving
from aiayn.training.record import Identity, Point, TrainingRecord

WEIGHTS = "aiayn.weights_sha256"
FLUSH_SECONDS = 5.0


class TrainingRun:
    """An open run. One that was stopped is taken up again, without logging any step twice."""

    def __init__(self, store: Store, identity: Identity) -> None:
        self._store = store
        self.id = store.open(identity["run"], _tags(identity))
        logged = store.client.get_metric_history(self.id, "learning_rate")
        self._last_step = max((metric.step for metric in logged), default=0)
        params: dict[str, Any] = identity["settings"] | {"vocab_size": identity["vocab_size"]}
        if hashes := params.get("files_sha256"):  # MLflow refuses many paths as names.
            params["files_sha256"] = {Path(name).name: sha256 for name, sha256 in hashes.items()}
        # Tags, since they may differ on resuming, and MLflow never lets a parameter change.
        tags: dict[str, Any] = {
            "mlflow.source.git.commit": identity["origin"]["commit"],
            "aiayn.fingerprint": identity["fingerprint"],
            **tags_of(identity),
            "data_sha256": identity["data_sha256"],
            "versions": identity["versions"],
        }
        store.log(
            self.id, params=params, tags={**tags, **identity["origin"], **identity["runtime"]}
        )
        log_dataset(store, self.id, identity)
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
        totals = dict[str, Any](record)  # One from the first release lacks the FLOPs.
        names = [name for name in ("params", "flops", "epochs", "seconds") if name in totals]
        metrics: list[Metric] = [(name, totals[name], record["step"]) for name in names]
        self._store.log(self.id, metrics, tags={WEIGHTS: record["weights_sha256"]})
        self.end("FINISHED")

    def end(self, status: str) -> None:
        self._store.client.set_terminated(self.id, status)


def log_training(store: Store, record: TrainingRecord) -> str:
    """The id of this record's run, which is logged now if MLflow lacks it."""
    if found := store.find(_tags(record), finished=True):
        return str(found.info.run_id)
    run = TrainingRun(store, record)
    run.finish(record)
    return run.id


def _tags(identity: Identity) -> dict[str, str]:
    return {TRAINING: identity["id"]}


class LiveTracker:
    """The trainer's observer. After a failure it waits for the end, to spare training delays."""

    def __init__(self, run: TrainingRun | None) -> None:
        self._run, self._working = run, True
        self._curve: list[Point] = []
        self._flushed = time.monotonic()

    def observe(self, curve: list[Point]) -> None:
        self._curve = curve
        if self._run and self._working and time.monotonic() - self._flushed >= FLUSH_SECONDS:
            self._working = False
            with forgiving():
                self._run.extend(curve)
                self._working, self._flushed = True, time.monotonic()

    def finish(self, record: TrainingRecord) -> None:
        if self._run:
            with forgiving():
                self._run.finish(record)

    def abandon(self, status: str) -> None:
        if self._run:
            with forgiving():
                self._run.extend(self._curve)
                self._run.end(status)


@contextmanager
def track_training(identity: Identity, enabled: bool = True) -> Iterator[LiveTracker]:
    run = None
    if enabled:
        with forgiving():
            run = TrainingRun(Store(), identity)
    tracker = LiveTracker(run)
    try:
        yield tracker
    except BaseException as error:
        tracker.abandon("KILLED" if isinstance(error, KeyboardInterrupt) else "FAILED")
        raise
