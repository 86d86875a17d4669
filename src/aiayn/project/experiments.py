"""`aiayn experiments`: DVC's list of them, cut down to the scores and settings that differ."""

import json
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from aiayn.base import paths
from aiayn.base.errors import UserError
from aiayn.base.origin import origin
from aiayn.base.progress import warn
from aiayn.base.skipping import STALE
from aiayn.base.terminal import paragraph_text, table_text
from aiayn.experiment.params import params_sha256
from aiayn.experiment.plan import BASE
from aiayn.experiment.tuned import TUNED
from aiayn.report.differences import LEVEL, in_points
from aiayn.results.difference import Difference, SeedNoise, difference
from aiayn.results.record import DEV, DEV_LAST, SACREBLEU, TEST, Record
from aiayn.results.results import Results
from aiayn.results.store import results_at

TITLES = ("Experiment", "Run", "Dev BLEU", "Δ", "Dev PPL", "Test BLEU", "Changed settings")
NUMERIC = (False, False, True, True, True, True, False)
WORKSPACE = "workspace"  # DVC's name for it, in place of a commit's hash

Json = dict[str, Any]


@dataclass(frozen=True)
class Revision:
    """The workspace, a commit or an experiment."""

    name: str
    is_commit: bool
    params: Json
    scores: dict[str, dict[str, dict[str, float]]]  # `Record.metrics`, by run
    results: Results | None  # None if its records are not at hand

    @property
    def pairs(self) -> list[str]:
        return self.params.get("pairs") or []

    def record(self, run: str) -> Record | None:
        return self.results.by_name.get(run) if self.results else None

    def seed_noise(self, pair: str | None = None) -> SeedNoise:
        return self.results.seed_noise(pair=pair) if self.results else SeedNoise()


def list_revisions(options: list[str], sort_by: str | None, descending: bool) -> Iterator[Revision]:
    """The workspace, and each commit followed by its experiments. `options` go to DVC."""
    listing = _dvc_exp_show(options)
    if sort_by:
        _sort_experiments(listing, sort_by, descending)
    for state in listing:
        is_commit = state["rev"] != WORKSPACE
        name = state["rev"][:7] if is_commit else WORKSPACE
        yield _revision(state, state["name"] or name, is_commit)
        for experiment in state["experiments"] or []:
            newest = experiment["revs"][0]
            name = newest["name"] or newest["rev"][:7]
            executor = experiment["executor"]
            if executor and executor["state"] != "success":
                name += f" ({executor['state']})"
            yield _revision(newest, name, is_commit=False)


def _dvc_exp_show(options: list[str]) -> list[Json]:
    if not origin()["commit"]:
        raise UserError(
            "DVC compares experiments with a commit, and this project has none. "
            "Make one: `git add --all && git commit --message Start`."
        )
    command = [sys.executable, "-m", "dvc", "exp", "show", *options, "--json"]
    listing = subprocess.run(command, capture_output=True, encoding="utf-8")
    if listing.returncode:
        raise UserError(f"`dvc exp show` failed: {listing.stderr.strip()}")
    return json.loads(listing.stdout)


def _revision(state: Json, name: str, is_commit: bool) -> Revision:
    params = _files(state, "params").get(str(paths.PARAMS), {})
    scores = {
        Path(file).stem: metrics
        for file, metrics in _files(state, "metrics").items()
        if Path(file).parent == paths.METRICS and DEV_LAST in metrics
    }
    results = None
    if scores:  # A queued experiment has none, and would pass its commit's records off as its own.
        revision = None if state["rev"] == WORKSPACE else state["rev"]
        try:
            results = results_at(revision, str(params.get("label")), params_sha256(params))
        except UserError as error:
            warn(f"{name} gets no Δ. {error}")
    if results:  # metrics/ keeps a run's old scores until it has been scored with its new settings.
        stale = [run for run, failure in results.failures.items() if failure.outcome == STALE]
        scores = {run: figures for run, figures in scores.items() if run not in stale}
        scores |= {record.name: record.metrics() for record in results.records}
    return Revision(name, is_commit, params, scores, results)


def _files(state: Json, kind: str) -> dict[str, Json]:
    """A revision's files of "params" or "metrics", as far as DVC could read them."""
    files = state["data"][kind] if state["data"] else {}
    return {
        name: file["data"] for name, file in files.items() if isinstance(file.get("data"), dict)
    }


def _sort_experiments(listing: list[Json], column: str, descending: bool) -> None:
    """DVC sorts its table, and not its JSON. Those that lack the column come last."""

    def order(experiment: Json) -> tuple[bool, Any]:
        value = _value(experiment, column)
        is_number = isinstance(value, int | float)  # A setting may be 0.1, x2 or a list.
        return not is_number, value if is_number else str(value)

    groups = [state["experiments"] for state in listing if state["experiments"]]
    if groups and all(_value(one, column) is None for group in groups for one in group):
        raise UserError(f"--sort-by is {column}, but no experiment has that score or setting.")
    for group in groups:
        having = [one for one in group if _value(one, column) is not None]
        lacking = [one for one in group if _value(one, column) is None]
        group[:] = sorted(having, key=order, reverse=descending) + lacking


def _value(experiment: Json, column: str) -> Any:
    """`column` is `key` or `file:key`, as for DVC."""
    state = experiment["revs"][0]
    files = _files(state, "metrics") | _files(state, "params")
    file, _, key = column.rpartition(":")
    values = [_flattened(files[name]).get(key) for name in files if file in ("", name)]
    values = [value for value in values if value is not None]
    if len(values) > 1:
        raise UserError(f"Several files have {key}. Give --sort-by as FILE:{key}.")
    return values[0] if values else None


def _flattened(values: Json, prefix: str = "") -> Json:
    """With keys such as `model.dropout`."""
    flat: Json = {}
    for key, value in values.items():
        if isinstance(value, dict):
            flat |= _flattened(value, f"{prefix}{key}.")
        else:
            flat[f"{prefix}{key}"] = value
    return flat


def revisions_text(revisions: list[Revision]) -> str:
    """A line for each one's base model, and one for each other run that it changed."""
    commit = next(revision for revision in revisions if revision.is_commit)
    lines = [line for revision in revisions for line in _lines(revision, commit)]
    seeds = "and for the spread of the experiment's own seeds, or else of that commit's."
    if not commit.seed_noise().degrees:
        seeds = "alone, unless the experiment has a row with several seeds: that commit has none."
    caption = (
        "BLEU is sacreBLEU, and Δ is on the dev set. A base model is scored with averaged "
        "checkpoints, and set against that of the last commit. Any other run is scored with its "
        "last checkpoint, and its row is set against the experiment's base, as in Table 3. "
        f"The {LEVEL} interval allows for the choice of sentences {seeds}"
    )
    return f"{table_text(TITLES, lines, NUMERIC)}\n\n{paragraph_text(caption)}"


def _lines(revision: Revision, commit: Revision) -> Iterator[list[str]]:
    settings = _changed_settings(revision, commit)
    if revision.name == WORKSPACE and settings and not revision.results:  # It was only edited.
        revision = replace(revision, scores={})
    runs = _runs_to_show(revision, commit, settings)
    for run, own_settings in _settings_by_run(runs, settings).items():
        is_base = run in [f"{BASE}-{pair}" for pair in revision.pairs]
        scores = revision.scores.get(run, {})
        dev = scores.get(DEV if is_base else DEV_LAST, {})
        found = _difference(run, revision, commit, DEV if is_base else DEV_LAST)
        yield [
            revision.name if run == runs[0] else "",
            run,
            _figure(dev.get("sacrebleu"), places=2),
            in_points(found.value, *found.interval()) if found else "-",
            _figure(dev.get("ppl"), places=3),
            _figure(scores.get(TEST, {}).get("sacrebleu"), places=2),
            " ".join(own_settings),
        ]


def _figure(value: float | None, places: int) -> str:
    return "-" if value is None else f"{value:.{places}f}"


def _changed_settings(revision: Revision, commit: Revision) -> list[str]:
    """As in `model.dropout=0.3`."""
    new, old = _flattened(revision.params), _flattened(commit.params)
    changed = [key for key in new | old if new.get(key) != old.get(key)]
    changed = [key for key in changed if not key.startswith(f"{TUNED}.")]  # Those are no settings.
    shown = {key: "null" if value is None else value for key, value in new.items()}
    return [f"{key}={shown.get(key, 'absent')}" for key in changed]


def _runs_to_show(revision: Revision, commit: Revision, settings: list[str]) -> list[str]:
    """A new base changes every run. Then only those with new settings of their own are shown."""
    base = "-".join([BASE, *revision.pairs[:1]])
    changed = [run for run, scores in revision.scores.items() if scores != commit.scores.get(run)]
    if base in changed:
        owners = {BASE}
        for setting in settings:  # as in big.dropout, baselines.recurrent.N or ablations.heads_1.h
            owners.update(setting.partition("=")[0].split(".")[:2])
        owners |= {f"{row}-{pair}" for row in owners for pair in revision.pairs}
        changed = [run for run in changed if run in owners]
    return list(dict.fromkeys([base, *changed]))


def _settings_by_run(runs: list[str], settings: list[str]) -> dict[str, list[str]]:
    """A row's own settings stand on its line, and all others on the first."""
    found: dict[str, list[str]] = {run: [] for run in runs}
    for setting in settings:
        row, _, own = setting.removeprefix("ablations.").partition(".")
        if setting.startswith("ablations.") and row in runs:
            found[row].append(own)
        else:
            found[runs[0]].append(setting)
    return found


def _difference(
    run: str, revision: Revision, commit: Revision, evaluation: str
) -> Difference | None:
    """None if there is nothing to set it against, or a record is not at hand."""
    record = revision.record(run)
    if not (record and revision.results):
        return None
    if record.row != BASE:
        return _row_minus_base(record, revision.results, commit)
    earlier = commit.record(run)
    if not earlier or earlier.metrics() == record.metrics():
        return None
    if _dev_text(earlier) != _dev_text(record):
        return None
    terms = [(1, [record]), (-1, [earlier])]
    return difference(terms, commit.seed_noise(record.pair), SACREBLEU, evaluation)


def _row_minus_base(record: Record, results: Results, commit: Revision) -> Difference | None:
    row, pair = record.row, record.pair
    if not results.seeds_of(BASE, pair):
        return None
    found = results.difference({row: 1, BASE: -1}, pair=pair)
    if found.seeds.degrees:
        return found
    terms = [(1, results.seeds_of(row, pair)), (-1, results.seeds_of(BASE, pair))]
    return difference(terms, commit.seed_noise(pair), SACREBLEU, DEV_LAST)


def _dev_text(record: Record) -> dict[str, str]:
    """Its files' hashes."""
    hashes = record.corpus["sha256"]
    return {file: sha256 for file, sha256 in hashes.items() if file.startswith("dev.")}
