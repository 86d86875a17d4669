"""The stages from `bpe`'s encoding to `average`, or else translation, without DVC and MLflow.

It runs in a folder that time_to_quality/toolkits.py has filled.
"""

import sys
from pathlib import Path

import torch

from aiayn.base.files import read_json
from aiayn.data.prepare import prepare_data
from aiayn.data.vocabulary import Vocabulary
from aiayn.experiment.plan import Run
from aiayn.experiment.resolve import resolve
from aiayn.models.devices import tune_process
from aiayn.models.folder import WEIGHTS
from aiayn.training.averaging import average_checkpoints
from aiayn.training.job import TrainingJob
from aiayn.training.loop import Diverged
from aiayn.training.ranks import Ranks

TEXT, DATA, CHECKPOINTS, MODEL = map(Path, ("text", "data", "checkpoints", "model"))
DIVERGED_STATUS = 3


def train(run: Run) -> None:
    prepare_data(run.pair, run.data.subwords, TEXT, DATA, vocabulary=Vocabulary.load(TEXT))
    job = TrainingJob(run.name, run.training, DATA, Path("resume"), torch.device("cpu"), Ranks())
    try:
        with job.claim() as identity:
            record = job.train(identity, lambda curve: None)
    except Diverged:
        sys.exit(DIVERGED_STATUS)
    job.export_checkpoints(CHECKPOINTS, record)
    average_checkpoints(CHECKPOINTS, run.average, MODEL)


def translate(run: Run) -> None:
    from aiayn.results import evaluation  # Training is not to pay for this import.

    sources = sys.stdin.buffer.read().decode().split("\n")[:-1]
    outputs = evaluation.translate(run, evaluation.load_model(run, MODEL / WEIGHTS), sources)
    Path("dev.output").write_text("".join(f"{found.text}\n" for found in outputs), "utf-8")


tune_process()
task = {"train": train, "translate": translate}[sys.argv[1]]
task(resolve(read_json(Path("params.json"))).by_name["trial"])
