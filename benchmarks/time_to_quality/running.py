"""One training of any system: run it, time it, and score its translation of the dev set."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import IO, Any

from contest import ENVIRONMENT

from aiayn.base.errors import UserError
from aiayn.base.files import json_sha256
from aiayn.base.origin import PACKAGE, origin, processor
from aiayn.base.progress import say, warn
from aiayn.models.devices import has_bf16
from aiayn.scoring.metrics import sacrebleu_for
from time_to_quality.corpora import Text, load_text, require_text
from time_to_quality.records import Outcome, Record
from time_to_quality.toolkits import OUTPUTS, SOURCES, TOOLKITS, Command
from time_to_quality.trials import System, Training

DIVERGED_STATUS = 3  # of systems/quality_aiayn.py
# The peers go on with weights that have blown up, and only their output shows it.
DIVERGED_BELOW = 0.5  # sacreBLEU
_PRINT_VERSIONS = (
    "import sys; from importlib.metadata import version; "
    "print(', '.join(f'{name} {version(name)}' for name in sys.argv[1:]))"
)


@dataclass(frozen=True)
class Machine:
    work: Path  # for the text, the subwords and the logs
    peers_python: str


def can_train(system: System, precision: str) -> bool:
    return precision in system.precisions and (precision != "bf16" or has_bf16())


def require_ready(training: Training, machine: Machine) -> None:
    """What is missing from the machine is not held against a system."""
    system = training.trial.system
    if not can_train(system, training.precision):
        raise UserError(f"{system.name} cannot train in {training.precision} here. Use fp32.")
    require_text(training.trial.corpus)
    _versions(system.toolkit, machine.peers_python)


def run_training(training: Training, machine: Machine) -> Record:
    require_ready(training, machine)
    toolkit = training.trial.system.toolkit
    text = load_text(training.trial, machine.work)
    log = machine.work / "logs" / f"{toolkit}-{json_sha256(training.key)[:12]}.log"
    log.parent.mkdir(parents=True, exist_ok=True)
    say(f"{training}: the log is {log}")
    with tempfile.TemporaryDirectory() as name, log.open("w") as file:
        folder = Path(name)
        commands = TOOLKITS[toolkit](training, text, folder, machine.peers_python)
        start, cpu_start = time.perf_counter(), _cpu_seconds()
        statuses = (_call(command, training, folder, file) for command in commands.train)
        status = next(filter(None, statuses), 0)
        seconds, cpu_seconds = time.perf_counter() - start, _cpu_seconds() - cpu_start
        score = None if status else _dev_score(commands.translate, training, text, folder, file)
    outcome: Outcome = "scored"
    if score is None:
        outcome = "diverged" if (toolkit, status) == ("aiayn", DIVERGED_STATUS) else "failed"
    elif score < DIVERGED_BELOW:
        outcome = "diverged"
    record = Record(
        **training.key,
        outcome=outcome,
        dev_sacrebleu=score if outcome == "scored" else None,
        minutes=round(seconds / 60, 3),
        cpu_minutes=round(cpu_seconds / 60, 3),
        processor=processor(),
        versions=_versions(toolkit, machine.peers_python),
    )
    if outcome == "scored":
        say(f"{training}: {score} in {record.minutes:.2f} min, {record.cpu_minutes:.2f} of CPU")
    else:
        warn(f"{training}: it {outcome}. See {log}.")
    return record


def _dev_score(
    translate: Command, training: Training, text: Text, folder: Path, log: IO[str]
) -> float | None:
    printed = folder / "printed"
    with (folder / SOURCES).open() as sources, printed.open("w") as file:
        if _call(translate, training, folder, log, stdin=sources, stdout=file):
            return None
    written = folder / OUTPUTS if (folder / OUTPUTS).exists() else printed
    outputs = written.read_text("utf-8").split("\n")[:-1]
    if len(outputs) != len(text.dev):
        print(f"{len(outputs):,} translations for {len(text.dev):,} sources", file=log)
        return None
    if training.trial.system.toolkit != "aiayn":
        # What is no number is a marker, such as <unk>.
        tokens = ([int(word) for word in line.split() if word.isdigit()] for line in outputs)
        outputs = [text.vocabulary.decode(line) for line in tokens]
    references = [target for _, target in text.dev]
    bleu = sacrebleu_for(training.trial.corpus.pair.split("-")[1])
    return round(bleu.corpus_score(outputs, [references]).score, 2)


def _call(command: Command, training: Training, folder: Path, log: IO[str], **streams: Any) -> int:
    environment = os.environ | ENVIRONMENT
    environment["OMP_NUM_THREADS"] = str(training.threads)
    environment["CUDA_VISIBLE_DEVICES"] = ""
    environment["PYTHONPATH"] = str(PACKAGE.parent)  # A relative one would not hold in `folder`.
    streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log} | streams
    with subprocess.Popen(command, cwd=folder, env=environment, **streams) as process:
        try:
            return process.wait()
        finally:
            process.terminate()  # Unlike a kill, this lets torchrun end its workers.


def _cpu_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system


@cache
def _versions(toolkit: str, peers_python: str) -> str:
    python = sys.executable if toolkit == "aiayn" else peers_python
    command = [python, "-c", _PRINT_VERSIONS, toolkit, "torch"]
    try:
        found = subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
    except (OSError, subprocess.CalledProcessError):
        raise UserError(f"{python} lacks {toolkit}. Run `make .venv-peers/installed`.") from None
    source = origin()
    changed = " with changes" if source["code_modified"] else ""
    return f"{found}, commit {(source['commit'] or 'unknown')[:7]}{changed}"
