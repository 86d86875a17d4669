"""What someone needs to check a report or to make it again."""

import platform
from typing import Any

from aiayn.base import paths
from aiayn.base.files import json_sha256
from aiayn.base.origin import origin, processor, versions
from aiayn.base.resources import cores
from aiayn.base.skipping import SKIPPED
from aiayn.experiment.record import TEST
from aiayn.experiment.records import Records
from aiayn.experiment.results import Run
from aiayn.training.record import TrainingRecord


def provenance(records: Records) -> dict[str, Any]:
    """The top level describes the making of the report. A cached run may be older, and says so."""
    results, config = records.results, records.config
    tasks = {name: config(paths.config("studies", name)) for name in results.plan["studies"]}
    return {
        "label": results.label,
        "params_sha256": config(paths.SEEN)["params_sha256"],
        **origin(),
        "versions": versions(),
        "hardware": {"processor": processor(), "cores": cores(), "system": platform.system()},
        "data": {
            pair: {
                **config(paths.config("download", pair)),
                "bpe": config(paths.config("bpe", pair)),
                **results.corpora[pair],
            }
            for pair in results.pairs
        },
        "runs": {run.name: _run(run) for run in results.runs}
        | {name: _training(record) for name, record in records.study_trainings.items()},
        "studies": {name: task for name, task in tasks.items() if SKIPPED not in task},
    }


def _run(run: Run) -> dict[str, Any]:
    found = _training(run.training) | {"decode": run.evaluation["search"], "same_as": run.same_as}
    if run.system:  # Its weights in work/models/<run>/ are averaged.
        found["weights_sha256"] = run.evaluation["evaluations"][TEST]["weights_sha256"]
    return found | {"averaged_steps": run.averaged_steps}


def _training(record: TrainingRecord) -> dict[str, Any]:
    return {
        "settings": record["settings"],
        **record["origin"],
        **record["runtime"],
        "torch": record["versions"]["torch"],
        "seconds": round(record["seconds"], 1),
        "encoded_data_sha256": json_sha256(record["data_sha256"]),
        "weights_sha256": record["weights_sha256"],
        "last_checkpoint_sha256": record["weights_sha256"],
    }
