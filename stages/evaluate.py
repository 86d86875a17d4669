"""Translate and score with one run's model and with its last checkpoint, and write its record."""

from argparse import ArgumentParser

import checkout  # noqa: F401

from aiayn.base import paths
from aiayn.base.files import read_typed, write_json
from aiayn.base.progress import say
from aiayn.base.skipping import skip_with
from aiayn.experiment.tasks import EvaluationTask
from aiayn.runner.stage import running_stage
from aiayn.tracking.results import logging_afterwards

parser = ArgumentParser(description=__doc__)
parser.add_argument("run")
name = parser.parse_args().run
record_file = paths.record(name)
metrics_file = paths.METRICS / f"{name}.json"

with running_stage():
    outputs = [record_file, record_file.with_suffix(".npz"), metrics_file, paths.translations(name)]
    skip_with([paths.MODELS / name], outputs)
    with logging_afterwards(name):
        from aiayn.models.devices import tune_process  # slow to import
        from aiayn.results.evaluation import evaluate_run
        from aiayn.results.record import save_record
        from aiayn.training.resuming import remove_recorded

        remove_recorded(paths.resume_root())
        tune_process()
        record = evaluate_run(read_typed(paths.config("evaluate", name), EvaluationTask))
        save_record(record, record_file)
        write_json(metrics_file, record.metrics())
        scores = (f"{key} {own['sacrebleu']:.2f}" for key, own in record.metrics().items())
        say(f"{name}: sacreBLEU {', '.join(scores)}")
