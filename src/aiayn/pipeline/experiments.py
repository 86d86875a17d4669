"""`dvc exp show`, cut down to the settings that vary and the scores that answer to them."""

import csv
import io
import re
import subprocess
import sys

from aiayn.base import paths
from aiayn.base.errors import UserError
from aiayn.settings.params import read_params

_DVC_SHOW = [sys.executable, "-m", "dvc", "exp", "show"]


def show_experiments(extra: list[str]) -> None:
    """Show base's scores, any other run's sacreBLEU that varies, and the settings that vary."""
    params = read_params(paths.PARAMS)
    listing = subprocess.run([*_DVC_SHOW, *extra, "--csv"], capture_output=True, text=True)
    if listing.returncode:
        raise UserError(f"`dvc exp show` failed: {listing.stderr.strip()}")
    header, *rows = csv.reader(io.StringIO(listing.stdout.strip()))
    base = f"{paths.METRICS.name}/base-{params['pairs'][0]}.json:"
    kept = ["Experiment", "State"]
    for name, *cells in zip(header, *rows, strict=True):
        varies = len(set(cells)) > 1
        is_setting = name.removeprefix(f"{paths.PARAMS}:").split(".")[0] in params
        score = name.rpartition(":")[2]
        if name.startswith(base):
            wanted = score in ("dev.sacrebleu", "dev.ppl", "test.sacrebleu")
        else:
            wanted = varies and (is_setting or _is_main_score(name, header))
        if wanted:
            kept.append(name)
    others = f"^(?!({'|'.join(map(re.escape, kept))})$)"
    subprocess.run([*_DVC_SHOW, *extra, "--no-pager", "--drop", others], check=False)


def _is_main_score(column: str, header: list[str]) -> bool:
    """A run's dev sacreBLEU: of its averaged model if it has one, else of its last checkpoint."""
    file, _, score = column.rpartition(":")
    averaged = f"{file}:dev.sacrebleu" in header
    return score == ("dev.sacrebleu" if averaged else "dev_last.sacrebleu")
