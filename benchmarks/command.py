"""Time `aiayn translate` as a whole command, beside a script on CTranslate2, on Multi30k's test."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from itertools import islice
from pathlib import Path
from statistics import median

from contest import SYSTEMS

from aiayn.base import paths
from aiayn.base.errors import clean_exit
from aiayn.base.files import write_text
from aiayn.base.resources import cores
from aiayn.corpus.prepare import prepare_corpus, read_split
from aiayn.corpus.settings import CorpusSettings
from aiayn.export.folder import export_model
from aiayn.models.folder import load_description

OURS = "aiayn"
ROUNDS = 7


def seconds_of(command: list[str | Path], with_mkl: bool) -> float:
    """CTranslate2 has two matrix libraries, and which is faster depends on the processor."""
    variables = dict.fromkeys(("CT2_USE_MKL", "CT2_USE_EXPERIMENTAL_PACKED_GEMM"), f"{with_mkl:d}")
    environment = os.environ | variables | {"OMP_NUM_THREADS": str(cores())}
    started = time.perf_counter()
    subprocess.run(command, env=environment, check=True, capture_output=True)
    return time.perf_counter() - started


def measure(model: Path, lines: int, folder: Path) -> dict[str, float]:
    """The median of rounds in alternating order."""
    pair = load_description(model).pair
    prepare_corpus(pair, CorpusSettings("multi30k"), folder, paths.downloads())
    text = folder / "input.txt"
    pairs = islice(read_split(folder, pair, "test"), lines)
    write_text(text, "".join(f"{source}\n" for source, _ in pairs))
    export_model(model, "ctranslate2", folder / "export", int8=False)
    script = [sys.executable, SYSTEMS / "command_ctranslate2.py", folder / "export", text]
    entrants = {
        OURS: ([Path(sys.executable).with_name(OURS), "translate", model, text], False),
        "CTranslate2 with oneDNN": (script, False),
        "CTranslate2 with MKL": (script, True),
    }
    rounds: dict[str, list[float]] = {name: [] for name in entrants}
    for number in range(ROUNDS):
        for name in list(entrants)[:: -1 if number % 2 else 1]:
            rounds[name].append(seconds_of(*entrants[name]))
    return {name: median(seconds) for name, seconds in rounds.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="the folder of a model for Multi30k")
    parser.add_argument("--lines", type=int, default=500)
    arguments = parser.parse_args()
    with clean_exit(), tempfile.TemporaryDirectory() as folder:
        seconds = measure(arguments.model, arguments.lines, Path(folder))
    for name, taken in seconds.items():
        print(f"{name}: {taken:.2f} s")
    ours = seconds.pop(OURS)
    print(f"CTranslate2's best time over ours: {min(seconds.values()) / ours:.2f}")


if __name__ == "__main__":
    main()
