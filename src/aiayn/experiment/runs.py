"""The settings files of one run, and its place in the plan."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from aiayn.base import paths
from aiayn.base.digests import source_digest
from aiayn.base.errors import SettingError, UserError
from aiayn.base.files import json_sha256, locate
from aiayn.decoding.settings import SearchSettings
from aiayn.experiment.fine_tuning import hashes_of, with_its_shape
from aiayn.experiment.own_code import digest_of
from aiayn.experiment.plan import PlannedRun
from aiayn.experiment.values import Values, keys_of
from aiayn.models.build import build_shell
from aiayn.models.settings import ModelSettings
from aiayn.training.settings import BOOKKEEPING, AveragingSettings, RunSettings, TrainingSettings

Files = dict[Path, Any]  # the contents of files in work/configs
# What a row may change.
RUN_KEYS = [key for key in keys_of("model", "train", "decode") if key != "keep_checkpoints"]
GRID_KEYS = [key for key in RUN_KEYS if key not in BOOKKEEPING]


def run_files(name: str, pair: str, values: Values, strict: bool = False) -> Files:
    """Unless `strict`, a run with too few checkpoints averages those that it has."""
    return {
        paths.config("train", name): training_settings(pair, values).to_json(),
        paths.config("average", name): asdict(_averaging(values, strict)),
        paths.config("decode", name): asdict(values.build(SearchSettings)),
    }


def training_settings(pair: str, values: Values, data: str | None = None) -> RunSettings:
    """A run on a study's `data` always starts from random weights."""
    values = values.fixed(init_from=None) if data else with_its_shape(values)
    model, train = values.build(ModelSettings), values.build(TrainingSettings)
    if (longest := values.get("max_length")) >= model.max_positions:
        raise SettingError(
            values.origins["max_positions"],
            f"is {model.max_positions}, but must exceed {values.origins['max_length']} ({longest})",
        )
    hashes = hashes_of(values) if train.init_from else None
    return RunSettings(pair, model, train, data, _checked_own_code(model, values), hashes)


def _checked_own_code(model: ModelSettings, values: Values) -> str | None:
    """Building a user's model now finds most mistakes in it before anything is trained."""
    if not model.own_class:
        return digest_of(model.architecture)
    file, key = model.own_class[0], values.origins["architecture"]
    try:
        digest = source_digest(code := locate(file).read_bytes(), Path(file))
        build_shell(model, values.get("vocab_size"), code)
    except SettingError as error:
        raise SettingError(key, error.problem) from None
    except UserError as error:
        raise SettingError(key, f"is wrong: {error}") from None
    return digest


def _averaging(values: Values, strict: bool) -> AveragingSettings:
    settings, kept = values.build(AveragingSettings), values.build(TrainingSettings).kept_steps()
    if strict and settings.last_checkpoints > len(kept):
        keep, every, steps = (
            values.origins[key] for key in ("keep_checkpoints", "checkpoint_every", "steps")
        )
        raise SettingError(
            values.origins["last_checkpoints"],
            f"is {settings.last_checkpoints}, but training leaves {len(kept)} checkpoint(s). "
            f"Lower it, or change {keep}, {every} or {steps}.",
        )
    return AveragingSettings(min(settings.last_checkpoints, len(kept)))


def last_only(values: Values) -> Values:
    return values.fixed(keep_checkpoints=1)


def mark_twins(runs: list[PlannedRun], files: Files) -> None:
    """A row that has the settings of an earlier run takes that run's weights."""
    first: dict[str, str] = {}
    for run in runs:
        key = json_sha256(files[paths.config("train", run["name"])])
        if first.setdefault(key, run["name"]) != run["name"] and not run["system"]:
            run["same_as"] = first[key]
