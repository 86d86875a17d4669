"""Translate and score with one run: its averaged model for Table 2, its last one for Table 3."""

from argparse import ArgumentParser

import checkout  # noqa: F401

from aiayn.base import paths
from aiayn.base.files import read_json, write_json
from aiayn.base.progress import say
from aiayn.base.skipping import skip_with
from aiayn.base.stage import running_stage
from aiayn.training.waiting import remove_recorded

parser = ArgumentParser(description=__doc__)
parser.add_argument("run")
parser.add_argument("--last-only", action="store_true", help="the run has no averaged model")
arguments = parser.parse_args()
run = arguments.run
result, metrics = paths.result("evaluation", run), paths.METRICS / f"{run}.json"

with running_stage():
    remove_recorded(paths.resume_root())
    skip_with([paths.MODELS / run], [result, metrics, paths.translations(run)])
    from aiayn.compute.hardware import tune_process
    from aiayn.decoding.settings import SearchSettings
    from aiayn.metrics.evaluate import evaluate_run
    from aiayn.metrics.record import headline
    from aiayn.tracking.results import log_run
    from aiayn.tracking.store import Store, forgiving

    tune_process()
    search = SearchSettings(**read_json(paths.config("decode", run)))
    record = evaluate_run(run, search, averaged=not arguments.last_only)
    figures = headline(record)
    write_json(result, record)
    write_json(metrics, figures)
    say(f"{run}: sacreBLEU " + ", ".join(f"{k} {v['sacrebleu']:.2f}" for k, v in figures.items()))
    with forgiving():
        log_run(Store(), run)
