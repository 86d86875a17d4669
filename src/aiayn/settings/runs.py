"""The settings files of one run, and its place in the plan."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from aiayn.base import paths
from aiayn.base.errors import SettingError
from aiayn.base.files import json_sha256
from aiayn.base.plan import PlannedRun
from aiayn.decoding.settings import SearchSettings
from aiayn.model.settings import ModelSettings
from aiayn.settings.values import Values, keys_of
from aiayn.training.settings import BOOKKEEPING, TrainingSettings

Files = dict[Path, Any]  # the contents of files in work/configs
# What a run without averaging may change.
RUN_KEYS = [key for key in keys_of("model", "train", "decode") if key != "keep_checkpoints"]
GRID_KEYS = [key for key in RUN_KEYS if key not in BOOKKEEPING]


def run_files(name: str, pair: str, values: Values) -> Files:
    return {
        paths.config("train", name): training_config(pair, values),
        paths.config("decode", name): asdict(values.build(SearchSettings)),
    }


def training_config(pair: str, values: Values) -> dict[str, Any]:
    model, train = values.build(ModelSettings), values.build(TrainingSettings)
    if (longest := values.get("max_length")) >= model.max_positions:
        raise SettingError(
            values.origins["max_positions"],
            f"is {model.max_positions}, but must exceed {values.origins['max_length']} ({longest})",
        )
    return {"pair": pair, "model": asdict(model), "train": asdict(train)}


def last_only(values: Values) -> Values:
    return values.fixed(keep_checkpoints=1)


def mark_twins(runs: list[PlannedRun], files: Files) -> None:
    """A row that has the settings of an earlier run takes that run's weights."""
    first: dict[str, str] = {}
    for run in runs:
        config = files[paths.config("train", run["name"])]
        key = json_sha256(config | {"train": config["train"] | {"keep_checkpoints": 1}})
        if first.setdefault(key, run["name"]) != run["name"] and not run["system"]:
            run["same_as"] = first[key]
