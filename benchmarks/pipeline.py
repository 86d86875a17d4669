"""The pipeline's overhead: a tiny pipeline beside an earlier commit's, and many rows beside few.

Each is run in a fresh copy. Its models take 12 steps, so nearly all of its time is overhead.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from textwrap import indent
from typing import NamedTuple

from ruamel.yaml import YAML

ROOT = Path(__file__).resolve().parents[1]
COPIED = ("src", "stages", "dvc.yaml", ".gitignore", ".dvcignore", ".dvc/config", ".dvc/.gitignore")
STUDIES = ("claims", "grids", "extrapolation", "restricted", "table1", "cost", "table4")
TINY = {
    "label": "tiny",
    "pairs": ["en-de"],
    "data": {"train_limit": 300, "eval_limit": 8},
    "bpe": {"vocab_size": 400, "max_length": 100},
    "model": {"N": 1, "d_model": 16},
    "train": {"steps": 12, "batch_tokens": 400, "checkpoint_every": 4, "validate_every": 4},
    "average": {"last_checkpoints": 2},
    "decode": {"extra_length": 3},
    "studies": dict.fromkeys(STUDIES, False),  # `headline` has nothing to do without baselines.
    "big": {"d_model": "x2"},
    "baselines": {},
    "seeds": {},
}
COMMANDS = {
    "aiayn repro": ["-c", "from aiayn.cli.main import main; main()", "repro"],
    "dvc repro": ["-m", "dvc", "repro"],
}
TIMED_SCRIPT = """import time as _time
_started = _time.monotonic()
try:
{script}
finally:
    with open("seconds.txt", "a") as _file:
        print(_time.monotonic() - _started, file=_file)
"""


class Seconds(NamedTuple):
    whole: float
    in_scripts: float  # of all stages together
    own_cpu: float  # of the command's process, and of Slurm's commands


def run(command: str, rows: int, commit: str | None, *options: str) -> Seconds:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        _copy(folder, commit)
        for script in set(folder.glob("stages/*.py")) - {folder / "stages/checkout.py"}:
            script.write_text(TIMED_SCRIPT.format(script=indent(script.read_text(), "    ")))
        ablations = {f"row_{number}": {"seed": 2 + number} for number in range(rows)}
        YAML().dump(TINY | {"ablations": ablations}, folder / "params.yaml")
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        environment = os.environ | {"PYTHONPATH": str(folder / "src"), "PATH": path}
        started = time.monotonic()
        before = os.times()
        done = subprocess.run(
            [sys.executable, *COMMANDS[command], *options],
            cwd=folder,
            env=environment,
            capture_output=True,
            text=True,
        )
        seconds = time.monotonic() - started
        if done.returncode:
            sys.exit(done.stdout + done.stderr)
        in_scripts = sum(map(float, (folder / "seconds.txt").read_text().split()))
        now = os.times()  # The stages are no children of the command's, and so are not counted.
        cpu = (
            now.children_user + now.children_system - before.children_user - before.children_system
        )
        return Seconds(seconds, in_scripts, cpu)


def _copy(folder: Path, commit: str | None) -> None:
    if commit:
        archive = subprocess.check_output(["git", "archive", commit, *COPIED], cwd=ROOT)
        subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
    else:
        (folder / ".dvc").mkdir()
        for name in COPIED:
            (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, folder / name)
    subprocess.run(["git", "init", "--quiet"], cwd=folder, check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--beside", metavar="COMMIT", help="time a pipeline with one row at both")
    parser.add_argument("--rows", type=int, nargs="*", default=[], help="such as 25 250")
    parser.add_argument("--slurm", nargs="*", metavar="KEY=VALUE", help="run the rows as jobs")
    arguments = parser.parse_args()
    for command in COMMANDS if arguments.beside or not arguments.rows else ():
        now = run(command, 1, None).whole
        line = f"{command}: {now:.1f} s"
        if arguments.beside:
            then = run(command, 1, arguments.beside).whole
            line += f", against {then:.1f} s: {now / then:.2f}"
        print(line, flush=True)
    outside = []
    for rows in arguments.rows:
        if arguments.slurm is None:
            seconds = run("aiayn repro", rows, None, "--jobs", "1")
            outside.append(seconds.whole - seconds.in_scripts)
        else:  # Jobs overlap, and their waits in the queue are the cluster's.
            seconds = run("aiayn repro", rows, None, "--slurm", *arguments.slurm)
            outside.append(seconds.own_cpu)
        figures = f"{outside[-1]:.1f} s outside the scripts, {outside[-1] / outside[0]:.1f} times"
        print(f"{rows} rows: {seconds.whole:.1f} s, of which {figures} the first", flush=True)


if __name__ == "__main__":
    main()
