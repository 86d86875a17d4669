"""Train one run, alone or under torchrun, going on from its last checkpoint if it has one."""

import os
from argparse import ArgumentParser

import checkout  # noqa: F401

from aiayn.base import paths
from aiayn.base.files import read_json
from aiayn.base.skipping import skip_with
from aiayn.pipeline.stage import running_stage

parser = ArgumentParser(description=__doc__)
parser.add_argument("run")
parser.add_argument(
    "--last-only", action="store_true", help="also write its last checkpoint as a model"
)
parser.add_argument("--study", action="store_true", help="the same, for a run on a study's data")
parser.add_argument("--if-stale", action="store_true", help="end at once if it is up to date")
arguments = parser.parse_args()
run, settings = arguments.run, paths.config("train", arguments.run)
result = paths.result("study-training" if arguments.study else "training", run)

with running_stage() as code:
    config, leads = read_json(settings), os.environ.get("RANK", "0") == "0"
    data = paths.ENCODED / config.get("data", config.get("pair", ""))
    last_only = arguments.last_only or arguments.study
    outputs = [paths.CHECKPOINTS / run, result]
    if last_only:
        outputs.append(paths.MODELS / run)
    skip_with([settings, data], outputs if leads else [])
    from aiayn.pipeline.training import train_run

    train_run(run, data, result, code, last_only, arguments.if_stale)
