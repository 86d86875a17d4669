"""The share of a training's time that its dev BLEU takes, for runs of the project in this folder.

Run `aiayn repro bpe` first. Nothing is kept, and nothing goes to MLflow.
"""

import tempfile
import time
from argparse import ArgumentParser
from pathlib import Path

from aiayn.base import paths
from aiayn.experiment.own_code import read_own_code
from aiayn.experiment.resolve import load_plan
from aiayn.models.devices import default_device, tune_process
from aiayn.results.dev_sample import DevSample
from aiayn.training.job import TrainingJob
from aiayn.training.ranks import Ranks


def share_of_bleu(run, folder):
    data = paths.ENCODED / run.pair
    code = read_own_code(run.training)
    job = TrainingJob(run.name, run.training, data, folder, default_device(), Ranks(), None, code)
    sample = DevSample(run.name, job.description, job.settings, lambda step, text: None)
    seconds = []

    def timed_bleu(*arguments):
        started = time.perf_counter()
        score = sample.bleu(*arguments)
        seconds.append(time.perf_counter() - started)
        return score

    with job.claim() as identity:
        record = job.train(identity, lambda curve: None, timed_bleu)
    return sum(seconds) / record["seconds"]


parser = ArgumentParser(description=__doc__)
parser.add_argument("runs", nargs="+", metavar="RUN")
names = parser.parse_args().runs
tune_process()
plan = load_plan()
for name in names:
    with tempfile.TemporaryDirectory() as folder:
        print(f"{name}: {share_of_bleu(plan.by_name[name], Path(folder)):.1%}")
