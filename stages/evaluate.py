"""Translate and score with one run's last checkpoint, and with the average of its last few."""

from argparse import ArgumentParser

import checkout  # noqa: F401

from aiayn.base import paths
from aiayn.base.files import read_json, write_json
from aiayn.base.progress import say
from aiayn.base.skipping import skip_with
from aiayn.pipeline.stage import running_stage
from aiayn.pipeline.waiting import remove_recorded

parser = ArgumentParser(description=__doc__)
parser.add_argument("run")
parser.add_argument("--last-only", action="store_true", help="its model is its last checkpoint")
arguments = parser.parse_args()
run, is_row = arguments.run, arguments.last_only
result, metrics = paths.result("evaluation", run), paths.METRICS / f"{run}.json"
averaged = (paths.AVERAGED if is_row else paths.MODELS) / run

with running_stage():
    remove_recorded(paths.resume_root())
    outputs = [result, metrics, paths.translations(run), averaged, paths.result("averaging", run)]
    skip_with([paths.MODELS / run], outputs)
    from aiayn.decoding.settings import SearchSettings
    from aiayn.experiment.averaged import average_run
    from aiayn.experiment.evaluate import evaluate_run
    from aiayn.experiment.record import DEV, DEV_LAST, TEST, headline
    from aiayn.kernels.hardware import tune_process
    from aiayn.tracking.results import log_run
    from aiayn.tracking.store import Store, forgiving

    tune_process()
    if is_row:
        average_run(run, averaged)
    search = SearchSettings(**read_json(paths.config("decode", run)))
    names = (DEV_LAST, TEST) if is_row else (DEV, DEV_LAST, TEST)
    record = evaluate_run(run, search, averaged, names)
    figures = headline(record)
    write_json(result, record)
    write_json(metrics, figures)
    say(f"{run}: sacreBLEU " + ", ".join(f"{k} {v['sacrebleu']:.2f}" for k, v in figures.items()))
    with forgiving():
        log_run(Store(), run)
