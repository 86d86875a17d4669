"""Copying the small records of runs and studies into a report's runs/. They hold no corpus text.

Each file stands alone, so folders from several machines can be copied together. records.py reads
them. `aiayn repro` calls this too, so it loads no large library.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from aiayn.base import paths
from aiayn.base.errors import UserError
from aiayn.base.files import json_sha256, read_json, visible, write_bytes, write_json
from aiayn.base.skipping import read_unless_skipped, setback
from aiayn.experiment.ensembles import PlannedEnsemble
from aiayn.experiment.plan import Plan, PlannedRun

FORMAT_VERSION = 1
RUNS = "runs"
SETTINGS, ATTENTION = "shared/settings.json", "shared/attention.json"
STUDIES, ENSEMBLES = "studies", "ensembles"


class Exporter:
    def __init__(self, plan: Plan, report: Path | None = None) -> None:
        self.plan = plan
        self.folder = (report or paths.REPORTS / plan["label"]) / RUNS
        self._planned = {run["name"]: run for run in plan["runs"]}
        self._base = plan["runs"][0]["name"]
        self._has_settings = False

    def settings(self) -> None:
        self._has_settings = True
        found = (path for path in paths.CONFIGS.rglob("*.json") if path.parent.name != "code")
        self._write(SETTINGS, {"configs": {p.as_posix(): read_json(p) for p in visible(found)}})

    def run(self, name: str) -> None:
        planned, evaluation = self._planned[name], paths.result("evaluation", name)
        record: dict[str, Any] = {"planned": planned, "basis": basis_of(planned, read_json)}
        if found := setback(evaluation):
            self._write(f"{name}.json", record | {"setback": found._asdict()})
            (self.folder / f"{name}.npz").unlink(missing_ok=True)
            return
        steps = {"training": name, "averaging": name, "evaluation": name}
        steps |= dict.fromkeys(("corpus", "bpe"), planned["pair"])
        record |= {step: read_json(paths.result(step, owner)) for step, owner in steps.items()}
        _withhold_samples(record["evaluation"], planned["pair"])
        write_bytes(self.folder / f"{name}.npz", paths.sentences(name).read_bytes())
        self._write(f"{name}.json", record | {"made_with": self._run_key(name)})

    def study(self, name: str) -> None:
        results = {
            run: read_unless_skipped(path)
            for run in self.plan["runs_of_studies"][name]
            if (path := paths.result("study-training", run)).exists()
        }
        record = {"measured": read_json(paths.result("studies", name))}
        record["trainings"] = {run: found for run, found in results.items() if found}
        key = None if setback(paths.result("studies", name)) else self._study_key(name)
        self._write(f"{STUDIES}/{name}.json", record | {"made_with": key})

    def ensembles(self, pair: str) -> None:
        for path in visible((paths.ENSEMBLES / pair).glob("*.npz")):
            write_bytes(self.folder / ENSEMBLES / path.name, path.read_bytes())
            record = read_json(path.with_suffix(".json"))
            _withhold_samples(record["evaluation"], pair)
            self._write(f"{ENSEMBLES}/{path.stem}.json", record)

    def attention(self) -> None:
        is_shown = self.plan["example"] or not _is_private(self.plan["pairs"][0])
        maps = read_json(paths.ATTENTION) if is_shown else None
        self._write(ATTENTION, {"maps": maps, "made_with": self._attention_key()})

    def everything(self) -> None:
        """All that the plan has."""
        self.attention()
        for name in self._planned:
            self.run(name)
        for name in self.plan["studies"]:
            self.study(name)
        for pair in self.plan["pairs"]:
            self.ensembles(pair)

    def has_run(self, name: str) -> bool:
        """Whether there is a record that was made with the present settings and code."""
        whole = (self.folder / f"{name}.npz").exists()
        return whole and self._has(f"{name}.json", self._run_key(name))

    def has_study(self, name: str) -> bool:
        return self._has(f"{STUDIES}/{name}.json", self._study_key(name))

    def has_ensemble(self, ensemble: PlannedEnsemble) -> bool:
        """Whether there is a record of the very models that its seeds' records are of."""
        try:
            members = read_json(self.folder / ENSEMBLES / f"{ensemble.name}.json")["members"]
            runs = [read_json(self.folder / f"{seed}.json") for seed in ensemble.seeds]
        except UserError:
            return False
        tests = [run["evaluation"]["evaluations"]["test"] for run in runs if "setback" not in run]
        return sorted(members) == sorted(test["weights_sha256"] for test in tests)

    def has_attention(self) -> bool:
        return self._has(ATTENTION, self._attention_key())

    def _has(self, name: str, key: str) -> bool:
        try:
            return bool(read_json(self.folder / name).get("made_with") == key)
        except UserError:
            return False

    def _run_key(self, name: str) -> str:
        pair = self._planned[name]["pair"]
        files = [paths.config(step, pair) for step in ("download", "bpe")]
        files += [paths.config(step, name) for step in ("train", "average", "decode")]
        files += [paths.config("code", s) for s in ("download", "bpe", "train", "evaluate")]
        return json_sha256([read_json(file) for file in files])

    def _study_key(self, name: str) -> str:
        files = [paths.config("studies", name), paths.config("code", f"study-{name}")]
        for run in self.plan["runs_of_studies"][name]:
            files.append(config := paths.config("train", run))
            if data := read_json(config).get("data"):
                files.append(paths.config("studies", data))
        return json_sha256([self._run_key(self._base), *map(read_json, files)])

    def _attention_key(self) -> str:
        return json_sha256([self._run_key(self._base), self.plan["example"]])

    def _write(self, name: str, record: dict[str, Any]) -> None:
        if not self._has_settings:
            self.settings()
        write_json(self.folder / name, {"format_version": FORMAT_VERSION} | record)


def _is_private(pair: str) -> bool:
    """A model can give its training text back word for word, whatever it is asked to translate."""
    return bool(read_json(paths.config("download", pair))["settings"]["train_files"])


def _withhold_samples(evaluation: dict[str, Any], pair: str) -> None:
    if _is_private(pair):
        evaluation["samples"] = []


def basis_of(run: PlannedRun, config: Callable[[Path], Any]) -> str:
    """A hash of the settings of its pair's data and base model, from which every row starts."""
    pair = run["pair"]
    files: list[Path] = [paths.config(step, f"base-{pair}") for step in ("train", "decode")]
    return json_sha256([config(file) for file in (*files, paths.config("bpe", pair))])
