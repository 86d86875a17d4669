"""Everything that only a GPU can show: the CUDA tests, Multi30k's systems, and training speed.

It needs no install of this project, and no network. The figures go into one JSON file, which is
written anew after each part, so that a run that is cut short still leaves what it found.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import multi30k
import torch

import gpu
from aiayn.base.errors import UserError, clean_exit
from aiayn.base.files import write_json
from aiayn.base.origin import origin, processor, versions
from aiayn.base.progress import duration, say
from aiayn.models.devices import default_device, device_name, tune_process

ROOT = Path(__file__).resolve().parents[1]
TESTS = ROOT / "tests/gpu"
REHEARSAL = {"shapes": ["small"], "batch_tokens": 200, "steps": 1, "compile": False}
REHEARSED_STEPS, REHEARSED_SENTENCES = 5, 4


def run_tests() -> dict[str, int]:
    """Each file in a process of its own, since most of their time goes to the host."""
    with ThreadPoolExecutor() as pool:
        outcomes = sum(pool.map(_run_file, sorted(TESTS.glob("test_*.py"))), Counter[str]())
    return {outcome: outcomes[outcome] for outcome in ("passed", "failed", "skipped")}


def _run_file(path: Path) -> Counter[str]:
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "junit.xml")
        options = ["-q", f"--confcutdir={TESTS}", f"--junitxml={report}", f"--basetemp={folder}/t"]
        done = subprocess.run(
            [sys.executable, "-m", "pytest", *options, path],
            cwd=ROOT,
            env=os.environ | {"OMP_NUM_THREADS": "1"},
            capture_output=True,
            text=True,
        )
        say(done.stdout + done.stderr if done.returncode else f"{path.name}: done")
        if not report.exists():
            return Counter(failed=1)
        [suite] = ElementTree.parse(report).getroot()
    tests, skipped = int(suite.attrib["tests"]), int(suite.attrib["skipped"])
    failed = int(suite.attrib["failures"]) + int(suite.attrib["errors"])
    return Counter(passed=tests - failed - skipped, failed=failed, skipped=skipped)


def check(arguments: argparse.Namespace) -> None:
    started, device = time.monotonic(), default_device()
    if device.type != "cuda" and not arguments.rehearse:
        raise UserError("There is no usable GPU. `make check-gpu OPTIONS=--rehearse` needs none.")
    found: dict[str, Any] = {
        "device": device_name(device),
        "processor": processor(),
        "rehearsal": arguments.rehearse,
        "commit": origin()["commit"],
        "versions": versions() | {"cuda": torch.version.cuda},
    }

    def note(**parts: object) -> None:
        found.update(parts, seconds=round(time.monotonic() - started))
        write_json(arguments.output, found)

    systems = list(multi30k.SYSTEMS) if multi30k.is_at_hand() else []
    if not systems:
        say("Multi30k is left out, as AIAYN_MIRROR names no folder that holds it.")
    limits = (REHEARSED_STEPS, REHEARSED_SENTENCES) if arguments.rehearse else (None, None)
    # Nothing here is timed, so the systems train side by side, and beside the tests.
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        trainings = {name: pool.submit(multi30k.train_and_score, name, *limits) for name in systems}
        note(tests=run_tests())
        say(f"CUDA tests: {found['tests']}")
        note(multi30k={name: training.result() for name, training in trainings.items()})
        say(f"Multi30k: {found['multi30k']}")
    note(sharing=gpu.measure_sharing(arguments), training=[])
    say(f"Tokens a second in all, by the number of small runs on the card: {found['sharing']}")
    for line in gpu.measure(arguments):
        note(training=[*found["training"], line])
        say(gpu.describe(line))
    say(f"The figures are in {arguments.output}, after {duration(found['seconds'])}.")
    ours = [line for line in found["training"] if line["system"] == "aiayn"]
    if found["tests"]["failed"] or any("error" in line for line in ours):
        raise UserError("A test or a benchmark failed; the cause is above.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    gpu.add_options(parser)
    parser.add_argument("--rehearse", action="store_true", help="at a size that suits a CPU")
    parser.add_argument("--output", type=Path, default=Path("work/check-gpu.json"))
    if parser.parse_args().rehearse:
        parser.set_defaults(**REHEARSAL)
    tune_process()
    with clean_exit():
        check(parser.parse_args())


if __name__ == "__main__":
    main()
