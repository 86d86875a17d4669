"""Translate and score with one run's last checkpoint, and with the average of its last few."""

from argparse import ArgumentParser

import checkout  # noqa: F401

from aiayn.base import paths
from aiayn.base.files import read_json, write_json
from aiayn.base.progress import say
from aiayn.base.skipping import skip_with
from aiayn.pipeline.stage import running_stage
from aiayn.tracking.afterwards import logging_afterwards
from aiayn.training.resuming import remove_recorded

parser = ArgumentParser(description=__doc__)
parser.add_argument("run")
parser.add_argument("--last-only", action="store_true", help="its model is its last checkpoint")
arguments = parser.parse_args()
run, is_row = arguments.run, arguments.last_only
result, metrics = paths.result("evaluation", run), paths.METRICS / f"{run}.json"
averaged = paths.AVERAGED / run

with running_stage():
    remove_recorded(paths.resume_root())
    outputs = [result, metrics, paths.translations(run), averaged]
    outputs += [paths.result("averaging", run)] if is_row else []
    skip_with([paths.MODELS / run], outputs)
    with logging_afterwards(run):
        from aiayn.decoding.settings import SearchSettings
        from aiayn.experiment.averaged import average_run, link_model
        from aiayn.experiment.evaluate import evaluate_run
        from aiayn.experiment.record import headline
        from aiayn.models.devices import tune_process

        tune_process()
        (average_run if is_row else link_model)(run, averaged)
        search = SearchSettings(**read_json(paths.config("decode", run)))
        record = evaluate_run(run, search, with_dev=not is_row)
        figures = headline(record)
        write_json(result, record)
        write_json(metrics, figures)
        scores = (f"{name} {own['sacrebleu']:.2f}" for name, own in figures.items())
        say(f"{run}: sacreBLEU {', '.join(scores)}")
