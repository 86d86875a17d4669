"""The `studies` section of params.yaml, and the settings files of the studies' stages."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any, Self

from aiayn.base import paths
from aiayn.base.progress import warn
from aiayn.base.skipping import note_of
from aiayn.experiment.resolve import Runs
from aiayn.experiment.rows import switched_off
from aiayn.experiment.runs import Files
from aiayn.experiment.values import built_from, mapping, typed
from aiayn.studies.catalogue import load_study
from aiayn.studies.study import Context, Study


@dataclass(frozen=True)
class StudiesSection:
    all: dict[str, Study]
    switches: dict[str, bool]
    settings: dict[str, Any]  # each study's own dataclass

    @classmethod
    def read(cls, section: object, names: Sequence[str]) -> Self:
        studies = {name: load_study(name) for name in names}
        keys = [field.name for study in studies.values() for field in fields(study.settings)]
        given = mapping(section, "studies", [*names, *keys])
        switches = {name: typed(bool, given.get(name, True), f"studies.{name}") for name in names}
        settings: dict[str, Any] = {
            name: built_from(study.settings, given, "studies") for name, study in studies.items()
        }
        return cls(studies, switches, settings)

    @property
    def top_keys(self) -> list[str]:
        return [study.top_key for study in self.all.values() if study.top_key]

    @property
    def runs(self) -> list[str]:
        return [run for study in self.all.values() for run in study.runs]

    def files(self, params: dict[str, Any], runs: Runs) -> Files:
        """A study that is off gets a note in place of each."""
        files: Files = {}
        pair = runs.pairs[0]
        rows = dict.fromkeys(run["row"] for run in runs.planned if run["pair"] == pair)
        for name, study in self.all.items():
            on, own = self.switches[name], params.get(study.top_key or "", {})
            setup = study.configure(self.settings[name], Context(on, own, pair, runs.base, rows))
            if on and setup.impossible:
                warn(f"The study {name} is left out. {setup.impossible}")
            reason = setup.impossible if on else switched_off(name)
            wanted = {paths.config("studies", name): asdict(setup.task)} | setup.files
            files |= dict.fromkeys(wanted, note_of(reason)) if reason else wanted
        return files
