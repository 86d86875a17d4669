"""What someone needs to check a report or to make it again."""

import platform
from typing import Any

from aiayn.base import paths
from aiayn.base.files import json_sha256, read_json
from aiayn.base.origin import cores, origin, processor, versions
from aiayn.metrics.record import TEST
from aiayn.reporting.results import Results, Run


def provenance(results: Results) -> dict[str, Any]:
    """The top level describes the making of the report. A cached run may be older, and says so."""
    return {
        "label": results.label,
        **origin(),
        "versions": versions(),
        "hardware": {"processor": processor(), "cores": cores(), "system": platform.system()},
        "decode": results.base.evaluation["search"],
        "data": {
            pair: {
                **read_json(paths.config("download", pair)),
                "bpe": read_json(paths.config("bpe", pair)),
                **results.corpora[pair],
            }
            for pair in results.pairs
        },
        "runs": {run.name: _run(run) for run in results.runs},
    }


def _run(run: Run) -> dict[str, Any]:
    record = run.training
    # The weights in work/models/<run>/: averaged in Table 2, and otherwise the last checkpoint.
    model = run.evaluation["evaluations"][TEST] if run.system else record
    return {
        "settings": record["settings"],
        **record["origin"],
        **record["runtime"],
        "torch": record["versions"]["torch"],
        "seconds": round(record["seconds"], 1),
        "encoded_data_sha256": json_sha256(record["data_sha256"]),
        "averaged_steps": run.averaged_steps,
        "weights_sha256": model["weights_sha256"],
        "last_checkpoint_sha256": record["weights_sha256"],
    }
