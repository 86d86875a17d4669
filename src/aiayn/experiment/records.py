"""Reading a report's runs/ back, and refusing records that do not belong together."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

from aiayn.base import paths
from aiayn.base.errors import UserError
from aiayn.base.files import read_json, visible
from aiayn.base.progress import warn
from aiayn.base.skipping import Setback
from aiayn.experiment import exporting
from aiayn.experiment.plan import Plan
from aiayn.experiment.reading import is_current
from aiayn.experiment.record import BLEU_COUNTS, TEST
from aiayn.experiment.results import EnsembleResult, Results, Run, Scored
from aiayn.scoring.metrics import sacrebleu_of
from aiayn.training.record import TrainingRecord

MISSING = "missing"  # the outcome of a planned run without a record


@dataclass(frozen=True)
class Records:
    results: Results
    configs: dict[str, Any]  # the settings files, by their paths in the project
    studies: dict[str, Any]  # each one's `Measured`, or its note
    study_trainings: dict[str, TrainingRecord]
    attention: dict[str, Any] | None

    def config(self, path: Path) -> Any:
        return self.configs[path.as_posix()]


def read_records(folder: Path) -> Records:
    """`folder` is a report's runs/."""
    if not (folder / exporting.SETTINGS).is_file():
        raise UserError(f"{folder} holds no records. Name a report's folder, as reports/demo.")
    with _opened(folder / exporting.SETTINGS) as record:
        configs = record["configs"]
        plan: Plan = configs[paths.PLAN.as_posix()]
        records = Records(Results(plan, [], {}, {}, []), configs, {}, {}, None)
        planned = [run["name"] for run in plan["runs"]]
    others = [path.stem for path in visible(folder.glob("*.json")) if path.stem not in planned]
    for run in plan["runs"]:
        if (path := folder / f"{run['name']}.json").exists():
            _add_run(records, path)
        else:
            records.results.setbacks.append((run, Setback(MISSING, "It has no record.")))
    for name in others:
        _add_run(records, folder / f"{name}.json")
    if not records.results.runs or records.results.base.name != planned[0]:
        raise UserError(f"{folder} has no scores of {planned[0]}, on which every table rests.")
    for path in visible(folder.glob(f"{exporting.ENSEMBLES}/*.json")):
        _add_ensemble(records.results, path)
    for path in visible(folder.glob(f"{exporting.STUDIES}/*.json")):
        with _opened(path) as record:
            records.studies[path.stem] = record["measured"]
            records.study_trainings.update(record["trainings"])
    if not (folder / exporting.ATTENTION).exists():
        return records
    with _opened(folder / exporting.ATTENTION) as record:
        return replace(records, attention=record["maps"])


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        record = read_json(path)
        if record["format_version"] > exporting.FORMAT_VERSION:
            raise UserError(f"{path} has a newer format than this aiayn reads. Upgrade aiayn.")
        yield record
    except (LookupError, TypeError, ValueError, OSError, EOFError, BadZipFile) as error:
        raise UserError(f"{path}, or its .npz, is damaged ({error!r}). Restore it.") from None


def _add_run(records: Records, path: Path) -> None:
    results = records.results
    with _opened(path) as record:
        planned, pair = record["planned"], record["planned"]["pair"]
        if planned["name"] != path.stem:
            raise _refusal(path, f"it is the record of {planned['name']}")
        if pair not in results.plan["pairs"]:
            raise _refusal(path, f"the report has no pair {pair}")
        if record["basis"] != exporting.basis_of(planned, records.config):
            raise _refusal(path, "it starts from another base model or vocabulary")
        if "setback" in record:
            results.setbacks.append((planned, Setback(**record["setback"])))
            return
        run = Run(
            **planned,
            training=record["training"],
            evaluation=record["evaluation"],
            averaged_steps=record["averaging"]["steps"],
            sentences=path.with_suffix(".npz"),
        )
        is_planned = any(one["name"] == run.name for one in results.plan["runs"])
        if is_planned and not is_current(run, records.config):
            raise _refusal(path, f"its settings are not those in {exporting.SETTINGS}")
        if (
            results.corpora.setdefault(pair, record["corpus"])["sha256"]
            != record["corpus"]["sha256"]
        ):
            raise _refusal(path, f"its {pair} text is not that of the other runs")
        results.encodings.setdefault(pair, record["bpe"])
        _require_fit(run, results.runs, path)
        _require_its_counts(run, path)
        results.runs.append(run)


def _require_fit(run: Run, earlier: list[Run], path: Path) -> None:
    for other in (other for other in earlier if other.pair == run.pair):
        if other.training["data_sha256"] != run.training["data_sha256"]:
            raise _refusal(path, f"its encoded data is not that of {other.name}")
        if other.row != run.row:
            continue
        differing = [key for key, value in run.settings.items() if value != other.settings[key]]
        if differing != ["seed"] or other.trained_with.code_digest != run.trained_with.code_digest:
            raise _refusal(path, f"it and {other.name} must differ in their seed alone")


def _require_its_counts(scored: Scored, path: Path) -> None:
    for name in scored.evaluation["evaluations"]:
        counted = sacrebleu_of(scored.array(name, BLEU_COUNTS).sum(axis=0).astype(int).tolist())
        if abs(counted - scored.scores(name)["sacrebleu"]) > 1e-6:
            raise _refusal(path, "its scores are not those of the counts in its .npz")


def _add_ensemble(results: Results, path: Path) -> None:
    with _opened(path) as record:
        fields = {key: record[key] for key in ("name", "row", "pair", "members", "evaluation")}
        ensemble = EnsembleResult(**fields, sentences=path.with_suffix(".npz"))
        runs = results.seeds_of(ensemble.row, ensemble.pair)
        weights = [run.evaluation["evaluations"][TEST]["weights_sha256"] for run in runs]
        if sorted(weights) != sorted(ensemble.members):
            warn(f"{path} is left out: it is not the ensemble of that system's present seeds.")
            return
        _require_its_counts(ensemble, path)
        results.ensembles.append(ensemble)


def _refusal(path: Path, cause: str) -> UserError:
    return UserError(f"{path} does not belong with the other records: {cause}. Remove it.")
