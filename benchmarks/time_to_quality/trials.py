"""The corpora, systems and trials that benchmarks/quality.yaml lists."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self, TypeVar

from aiayn.base.errors import SettingError, UserError, hint
from aiayn.experiment.params import read_params
from aiayn.experiment.values import mapping

T = TypeVar("T")

FILE = Path(__file__).parents[1] / "quality.yaml"
OURS = "aiayn-fast"  # Every ratio is to this system.
# Every system has these. Its other settings are its own options.
COMMON = ("steps", "vocab_size", "max_length", "train_pairs")


@dataclass(frozen=True)
class Corpus:
    name: str
    pair: str
    target: float  # dev sacreBLEU
    dataset: str | None = None  # one of the pipeline's, or else
    mirror_files: dict[str, list[str]] | None = None  # by split, the source and the target


@dataclass(frozen=True)
class System:
    name: str
    toolkit: str
    precisions: list[str]
    earlier_trials: str | None = None  # a CSV file of those that were run by other means


@dataclass(frozen=True)
class Trial:
    corpus: Corpus
    system: System
    name: str
    settings: dict[str, Any]
    is_best: bool = False

    @property
    def steps(self) -> int:
        return self.settings["steps"]

    @property
    def options(self) -> dict[str, Any]:
        return {key: value for key, value in self.settings.items() if key not in COMMON}

    def with_steps(self, steps: int) -> Self:
        return replace(self, settings=self.settings | {"steps": steps})


@dataclass(frozen=True)
class Training:
    """One run of a trial."""

    trial: Trial
    seed: int
    precision: str
    threads: int

    def __str__(self) -> str:
        trial = self.trial
        name = f"{trial.corpus.name} {trial.system.name} {trial.name}"
        return f"{name}, {trial.steps:,} steps, {self.precision}, seed {self.seed}"

    @property
    def key(self) -> dict[str, Any]:
        """The columns of its record that tell it from any other training."""
        return {
            "corpus": self.trial.corpus.name,
            "system": self.trial.system.name,
            "trial": self.trial.name,
            "steps": self.trial.steps,
            "seed": self.seed,
            "precision": self.precision,
            "threads": self.threads,
            "settings": json.dumps(self.trial.settings, sort_keys=True),
        }


def read_trials(path: Path) -> list[Trial]:
    """A trial's settings lie over its system's on that corpus, and those over its defaults."""
    content = read_params(path)
    trials = []
    try:
        for name, entry in content["corpora"].items():
            listings = entry.pop("systems")
            corpus = Corpus(name, **entry)
            mapping(listings, f"corpora.{name}.systems", content["systems"])
            for system, listing in listings.items():
                trials += _trials_of(corpus, system, content["systems"][system], listing)
    except SettingError as error:
        raise error.in_file(path) from None
    except KeyError as error:
        raise UserError(f"{path} has an entry without the key {error}. Add it.") from None
    return trials


def _trials_of(
    corpus: Corpus, system_name: str, entry: dict[str, Any], listing: dict[str, Any]
) -> list[Trial]:
    where = f"corpora.{corpus.name}.systems.{system_name}"
    mapping(listing, where, ("settings", "best", "trials"))
    system = System(system_name, entry["toolkit"], entry["precisions"], entry.get("earlier_trials"))
    best = listing.get("best", [])
    for name in best:
        if name not in listing["trials"]:
            raise SettingError(f"{where}.best", f"has {name}. {hint(name, listing['trials'])}")
    trials = []
    for name, changes in listing["trials"].items():
        settings = entry["defaults"] | listing.get("settings", {})
        settings |= mapping(changes, f"{where}.trials.{name}")
        if missing := [key for key in COMMON if key not in settings]:
            raise SettingError(f"{where}.trials.{name}", f"lacks {missing[0]}. Set it.")
        if type(settings["steps"]) is not int or settings["steps"] < 1:
            raise SettingError(f"{where}.trials.{name}.steps", "must be a whole number above 0")
        trials.append(Trial(corpus, system, name, settings, name in best))
    return trials


def find_trial(trials: list[Trial], corpus: str, system: str, name: str) -> Trial:
    tree: dict[str, dict[str, dict[str, Trial]]] = {}
    for trial in trials:
        systems = tree.setdefault(trial.corpus.name, {})
        systems.setdefault(trial.system.name, {})[trial.name] = trial
    systems = choose(tree, corpus, "corpus")
    named = choose(systems, system, f"system on {corpus}")
    return choose(named, name, f"trial of {system} on {corpus}")


def choose(choices: dict[str, T], name: str, kind: str) -> T:
    if name not in choices:
        raise UserError(f"{name} is no {kind}. {hint(name, choices)}")
    return choices[name]
