"""Time and memory of the real stages at the paper's scale. docs/performance.md gives the method."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import pandas as pd

from aiayn.base import paths
from aiayn.base.errors import UserError, clean_exit
from aiayn.base.files import read_json, write_json, write_text
from aiayn.base.origin import processor
from aiayn.base.progress import say
from aiayn.base.resources import cores
from aiayn.corpus.lines import read_pairs
from aiayn.experiment.presets import preset_values
from aiayn.experiment.resolve import resolve
from aiayn.experiment.tasks import task_files
from aiayn.models.build import build_shell
from aiayn.runner.workspace import make_links
from aiayn.training.memory import size_of, training_bytes
from aiayn.training.settings import RunSettings

STAGES = Path(__file__).resolve().parents[1] / "stages"
PAIR, FILES, BASE, BIG = "en-fr", ["grown.en", "grown.fr"], "base-en-fr", "big-en-fr"
# A child's peak memory starts from its parent's, so a small process goes between.
MEASURE = """
import resource, subprocess, sys
status = subprocess.call([sys.executable, *sys.argv[1:]])
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)
sys.exit(status)
"""


def grow(sample: list[Path], pairs: int) -> None:
    """Repeat the sample. Each copy of a line ends in its round's number, so that all differ."""
    lines = [pair for pair in read_pairs(*sample) if all(pair)]
    for side, name in enumerate(FILES):
        with Path(name).open("w", encoding="utf-8") as file:
            for number, pair in enumerate(islice(cycle(lines), pairs)):
                file.write(f"{pair[side]} {number // len(lines)}\n")


def configure(steps: int) -> None:
    """The `paper` preset with 37,000 subword tokens, on the grown files, for a few steps."""
    params = preset_values("paper") | {"pairs": [PAIR]}
    params.update(ablations={}, seeds={}, overrides={}, grids={})
    params["data"].update(dataset="files", train_files=FILES, held_out=100)
    few = {"steps": steps, "checkpoint_every": steps, "keep_checkpoints": 1}
    params["train"].update(few)
    params["big"].update(few, last_checkpoints=1)
    params["average"].update(last_checkpoints=1)
    params["studies"].update(table4=False)
    make_links(Path())  # A stage notes the digests of its project's code.
    for path, settings in task_files(resolve(params)).items():
        write_json(path, settings)


def run_stage(script: str, name: str) -> dict[str, float]:
    """The seconds and the peak memory of one stage, as a process of its own."""
    command = [sys.executable, "-c", MEASURE, STAGES / script, name]
    environment = {key: value for key, value in os.environ.items() if "MLFLOW_TRACKING" not in key}
    started, figures, pipe = time.monotonic(), {}, subprocess.PIPE
    process = subprocess.Popen(command, env=environment, stdout=pipe, stderr=pipe, text=True)
    for line in process.stderr or ():
        say(line.rstrip())
        if line.endswith("from step 1\n"):
            figures["first_step_seconds"] = round(time.monotonic() - started, 1)
    printed = process.communicate()[0]
    if process.returncode:
        raise UserError(f"{script} failed; the cause is above.")
    seconds, peak = round(time.monotonic() - started, 1), round(int(printed.split()[-1]) / 1e6)
    return {"seconds": seconds, "peak_mb": peak, **figures}


def train(run: str, pairs: int) -> dict[str, float]:
    figures, record = run_stage("train.py", run), read_json(paths.result("training", run))
    settings, vocab_size = RunSettings.from_json(record["settings"]), record["vocab_size"]
    size, recipe = size_of(build_shell(settings.model, vocab_size), vocab_size), settings.train
    estimate = training_bytes(size, recipe, pairs, False, recipe.tokens_at_once(gpu=False))
    tokens = max(record["tally"]["source"], record["tally"]["target"]) // recipe.steps
    return figures | {
        "estimated_mb": round(estimate / 1e6),
        "params": record["params"],
        "updates": recipe.steps,
        "tokens_an_update": tokens,
        "seconds_an_update": round(record["seconds"] / recipe.steps, 1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sample", type=Path, nargs=2, help="aligned English and French text")
    parser.add_argument("--pairs", type=int, nargs="+", default=[450_000, 4_500_000])
    parser.add_argument("--steps", type=int, default=2, help="of base and big; 0 skips training")
    parser.add_argument("--output", type=Path, default=paths.REPORTS / "scale.csv")
    arguments = parser.parse_args()
    sample = [path.resolve() for path in arguments.sample]
    rows: list[dict[str, Any]] = []
    with clean_exit():
        for pairs in arguments.pairs:
            with tempfile.TemporaryDirectory() as folder, chdir(folder):
                grow(sample, pairs)
                configure(max(arguments.steps, 1))
                found = {stage: run_stage(f"{stage}.py", PAIR) for stage in ("download", "bpe")}
                if pairs == arguments.pairs[-1] and arguments.steps:
                    found |= {"train-base": train(BASE, pairs), "train-big": train(BIG, pairs)}
            rows += [{"pairs": pairs, "stage": stage, **found[stage]} for stage in found]
    table = pd.DataFrame(rows).convert_dtypes().assign(threads=cores(), processor=processor())
    write_text(arguments.output, table.to_csv(index=False))
    print(table.astype(object).fillna("").to_string(index=False))


if __name__ == "__main__":
    main()
