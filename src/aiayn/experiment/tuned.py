"""What `aiayn tune` keeps in params.yaml: its trials while it works, and then the section `tuned`.

A trial is an entry of `seeds` with the key `trial`, since dvc.yaml has stages for those on any
pair. DVC needs nothing of `tuned`.
"""

from dataclasses import MISSING, dataclass, fields, is_dataclass
from typing import Any

from aiayn.base.errors import SettingError
from aiayn.base.files import json_sha256, typed_from
from aiayn.experiment.plan import Plan, Run, Tuning
from aiayn.experiment.values import mapping
from aiayn.training.settings import BOOKKEEPING

TRIAL, TUNED = "trial", "tuned"
TUNED_COMMENT = (
    "From `aiayn tune`. A row counts as tuned while its settings have the digest `best`."
)
_NOT_TUNED_FOR = ("name", "row", "seed", *BOOKKEEPING)

TrialEntries = dict[str, dict[str, Any]]  # of `seeds`, by name


@dataclass(frozen=True)
class TunedEntry:
    """Digests, and not a count, so that a trial of two calls counts once."""

    keys: list[str]  # whose search came to its end
    best: str
    trials: list[str]


def read_tuned(params: dict[str, Any]) -> dict[str, TunedEntry]:
    entries = {}
    for name, entry in mapping(params.get(TUNED, {}), TUNED).items():
        try:
            entries[name] = typed_from(entry, TunedEntry)
        except (TypeError, ValueError):
            problem = "is not as `aiayn tune` wrote it. Remove it, and tune that row again."
            raise SettingError(f"{TUNED}.{name}", problem) from None
    return entries


def current_tunings(entries: dict[str, TunedEntry], plan: Plan) -> dict[str, Tuning]:
    """Of the rows that have the settings of a search's best trial: their own, or another row's."""
    tunings = {}
    for run in plan.scored_runs:
        name, digest = f"{run.row}-{run.pair}", settings_digest(run)
        found = {
            row: entry for row, entry in entries.items() if entry.keys and entry.best == digest
        }
        if found:
            entry = found.get(name) or next(iter(found.values()))
            tunings[name] = Tuning(entry.keys, len(set(entry.trials)))
    return tunings


def settings_digest(run: Run) -> str:
    """Of its settings but the seed, its own code and its data."""
    return json_sha256(_without_defaults(run))[:8]


def trial_names(params: dict[str, Any]) -> list[str]:
    """`params` need not have been checked."""
    seeds = params.get("seeds")
    entries = seeds.items() if isinstance(seeds, dict) else ()
    return [name for name, entry in entries if isinstance(entry, dict) and TRIAL in entry]


def with_trials(params: dict[str, Any], entries: TrialEntries) -> dict[str, Any]:
    return params | {"seeds": params["seeds"] | entries}


def without_trials(params: dict[str, Any]) -> dict[str, Any]:
    if not (trials := trial_names(params)):
        return params
    seeds = {name: entry for name, entry in params["seeds"].items() if name not in trials}
    return params | {"seeds": seeds}


def _without_defaults(value: Any) -> Any:
    """So that a later release can add a setting, and the digest stays."""
    if not is_dataclass(value):
        return value
    changed = {}
    for field in fields(value):
        own = getattr(value, field.name)
        default = field.default if field.default_factory is MISSING else field.default_factory()
        if own != default and field.name not in _NOT_TUNED_FOR:
            changed[field.name] = _without_defaults(own)
    return changed
