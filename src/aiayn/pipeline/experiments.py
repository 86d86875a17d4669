"""`dvc exp show`, cut down from hundreds of columns to base's scores and what differs."""

import csv
import io
import subprocess
import sys

from aiayn.base import paths
from aiayn.base.errors import UserError
from aiayn.base.origin import origin
from aiayn.experiment.params import read_params

BASE_SCORES = {"dev BLEU": "dev.sacrebleu", "dev ppl": "dev.ppl", "test BLEU": "test.sacrebleu"}
Row = dict[str, str]


def show_experiments(options: list[str]) -> None:
    """One line for each experiment. Differences are from the current commit."""
    params = read_params(paths.PARAMS)
    if not origin()["commit"]:
        raise UserError(
            "DVC compares experiments with a commit, and this project has none. "
            "Make one: `git add --all && git commit --message Start`."
        )
    command = [sys.executable, "-m", "dvc", "exp", "show", *options, "--csv"]
    listing = subprocess.run(command, capture_output=True, encoding="utf-8")
    if listing.returncode:
        raise UserError(f"`dvc exp show` failed: {listing.stderr.strip()}")
    rows = list(csv.DictReader(io.StringIO(listing.stdout)))
    commit = next(row for row in rows if row["typ"] == "baseline" and row["rev"] != "workspace")
    base = f"base-{params['pairs'][0]}"
    lines = [["Experiment", *BASE_SCORES, "Changed settings; other runs' changed dev BLEU"]]
    for row in rows:
        name = row["Experiment"] or row["rev"]
        if row.get("State") not in (None, "", "Success"):
            name += f" ({row['State'].lower()})"
        scores = [row.get(_column(base, score)) or "-" for score in BASE_SCORES.values()]
        changed = {key: value for key, value in row.items() if value != commit[key]}
        settings = [f"{k}={v or 'null'}" for k, v in changed.items() if k.split(".")[0] in params]
        notes = (" ".join(settings), ", ".join(_other_scores(changed, row, base)))
        lines.append([name, *scores, "; ".join(filter(None, notes))])
    width = max(len(line[0]) for line in lines)
    print(f"sacreBLEU and perplexity of {base}, averaged:")
    for name, *figures, note in lines:
        print(f"{name:{width}}{''.join(f'{figure:>11}' for figure in figures)}  {note}".rstrip())


def _column(run: str, score: str) -> str:
    return f"{paths.METRICS}/{run}.json:{score}"


def _other_scores(changed: Row, row: Row, base: str) -> list[str]:
    """Each run's averaged model counts if it has one, and otherwise its last checkpoint."""
    found = []
    for key, value in changed.items():
        run = key.removeprefix(f"{paths.METRICS}/").partition(".json:")[0]
        averaged, last = _column(run, "dev.sacrebleu"), _column(run, "dev_last.sacrebleu")
        if value and run != base and key == (averaged if averaged in row else last):
            found.append(f"{run} {value}")
    return found
