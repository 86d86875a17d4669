"""Translate and score with one run: its averaged model for Table 2, its last one for Table 3."""

from argparse import ArgumentParser
from dataclasses import asdict

import checkout  # noqa: F401

from aiayn.base import paths
from aiayn.base.errors import clean_exit
from aiayn.base.files import read_json, write_json
from aiayn.base.origin import unchanged_code
from aiayn.base.progress import say
from aiayn.base.skipping import skip_with
from aiayn.compute.hardware import tune_process
from aiayn.decoding.settings import SearchSettings
from aiayn.metrics.evaluate import evaluate
from aiayn.metrics.record import DEV, DEV_LAST, TEST, EvaluationRecord, headline
from aiayn.model.folder import WEIGHTS, checkpoint_path, checkpoint_steps
from aiayn.tracking.results import log_run
from aiayn.tracking.store import Store, forgiving
from aiayn.training.resume import remove_recorded

parser = ArgumentParser(description=__doc__)
parser.add_argument("run")
parser.add_argument("--last-only", action="store_true", help="the run has no averaged model")
arguments = parser.parse_args()
run = arguments.run

tune_process()
with clean_exit(), unchanged_code():
    remove_recorded(paths.resume_root())
    result, metrics = paths.result("evaluation", run), paths.METRICS / f"{run}.json"
    skip_with([paths.MODELS / run], [result, metrics, paths.translations(run)])
    search = SearchSettings(**read_json(paths.config("decode", run)))
    model, checkpoints = paths.MODELS / run / WEIGHTS, paths.CHECKPOINTS / run
    tasks = {DEV_LAST: (model, "dev")}
    if not arguments.last_only:
        last = checkpoint_path(checkpoints, checkpoint_steps(checkpoints)[-1])
        tasks = {DEV: (model, "dev"), DEV_LAST: (last, "dev"), TEST: (model, "test")}
    record = EvaluationRecord(search=asdict(search), evaluations={})
    for name, (weights, split) in tasks.items():
        output = paths.translations(run) / f"{name}.txt"
        record["evaluations"][name] = evaluate(weights, split, search, output)
    figures = headline(record)
    write_json(result, record)
    write_json(metrics, figures)
    say(f"{run}: sacreBLEU " + ", ".join(f"{k} {v['sacrebleu']:.2f}" for k, v in figures.items()))
    with forgiving():
        log_run(Store(), run)
