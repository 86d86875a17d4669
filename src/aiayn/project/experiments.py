"""`dvc exp show`, cut down from hundreds of columns to the scores and settings that differ."""

import csv
import io
import subprocess
import sys
from typing import Any

from aiayn.base import paths
from aiayn.base.errors import UserError
from aiayn.base.origin import origin
from aiayn.experiment.params import read_params
from aiayn.experiment.record import DEV, DEV_LAST, TEST
from aiayn.project.revisions import Revision, Score, difference, seed_noise
from aiayn.report.differences import LEVEL, in_points
from aiayn.report.terminal import plain_paragraph, plain_table
from aiayn.scoring.noise import SeedNoise

TITLES = ("Experiment", "Run", "Dev BLEU", "Δ", "Dev PPL", "Test BLEU", "Changed settings")
NUMERIC = (False, False, True, True, True, True, False)


def show_experiments(options: list[str]) -> None:
    """A line for each experiment's base model, and one for each other run that it changed."""
    params = read_params(paths.PARAMS)
    revisions = _revisions(options, f"base-{params['pairs'][0]}")
    commit = next(one for one in revisions if one.row["typ"] == "baseline" and one.rev)
    noise, lines = seed_noise(commit, params["pairs"][0]), []
    for revision in revisions:
        name, settings = revision.name, _changed_settings(revision, commit, params)
        runs = _runs_to_show(revision, commit, params["pairs"], settings)
        for run, own in _settings_by_run(runs, settings).items():
            score, against = _compared(run, revision, commit, params["pairs"])
            figures = [revision.figure(run, score.evaluation, "sacrebleu")]
            figures += [_difference(score, against, noise)]
            figures += [revision.figure(run, score.evaluation, "ppl")]
            figures += [revision.figure(run, TEST, "sacrebleu")]
            lines.append([name, run, *(figure or "-" for figure in figures), " ".join(own)])
            name = ""
    seeds = "and for the spread of that commit's seeds"
    if not noise.degrees:
        seeds = "alone, as no row of that commit has several seeds"
    print(plain_table(TITLES, lines, NUMERIC), end="\n\n")
    print(
        plain_paragraph(
            "BLEU is sacreBLEU. Δ is on the dev set: a base model minus that of the last commit, "
            "or another run minus its experiment's base. Table 2's runs are scored with averaged "
            "checkpoints. Rows are scored, and set against the base, with last checkpoints. "
            f"The {LEVEL} interval allows for the choice of sentences {seeds}."
        )
    )


def _revisions(options: list[str], base: str) -> list[Revision]:
    if not origin()["commit"]:
        raise UserError(
            "DVC compares experiments with a commit, and this project has none. "
            "Make one: `git add --all && git commit --message Start`."
        )
    command = [sys.executable, "-m", "dvc", "exp", "show", *options, "--csv"]
    listing = subprocess.run(command, capture_output=True, encoding="utf-8")
    if listing.returncode:
        raise UserError(f"`dvc exp show` failed: {listing.stderr.strip()}")
    return [Revision.of(row, base) for row in csv.DictReader(io.StringIO(listing.stdout))]


def _changed_settings(revision: Revision, commit: Revision, params: dict[str, Any]) -> list[str]:
    changed = (key for key, value in revision.row.items() if value != commit.row[key])
    return [f"{k}={revision.row[k] or 'null'}" for k in changed if k.split(".")[0] in params]


def _runs_to_show(
    revision: Revision, commit: Revision, pairs: list[str], settings: list[str]
) -> list[str]:
    """A new base changes every run. Then only those with new settings of their own are shown."""
    base = f"base-{pairs[0]}"
    changed = [run for run in revision.runs if revision.scores(run) != commit.scores(run)]
    if base in changed:
        # As in big.dropout, baselines.recurrent.N or ablations.heads_1.h.
        owners = {"base", *(part for one in settings for part in one.split("=")[0].split(".")[:2])}
        owners |= {f"{system}-{pair}" for system in owners for pair in pairs}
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


def _compared(
    run: str, revision: Revision, commit: Revision, pairs: list[str]
) -> tuple[Score, Score]:
    pair = revision.row.get(f"seeds.{run}.pair")
    pair = pair or next((pair for pair in pairs if run.endswith(f"-{pair}")), pairs[0])
    evaluation, base = DEV if revision.figure(run, DEV, "sacrebleu") else DEV_LAST, f"base-{pair}"
    against = commit if run == base else revision
    return Score(revision, run, evaluation), Score(against, base, evaluation)


def _difference(score: Score, against: Score, noise: SeedNoise) -> str:
    ours, theirs = (one.revision.scores(one.run) for one in (score, against))
    gap = None if ours == theirs else difference(score, against, noise)
    return in_points(gap.value, *gap.interval()) if gap else ""
