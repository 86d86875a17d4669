"""Measure one study and write its record, or write the data that it trains on."""

from argparse import ArgumentParser
from importlib import import_module
from pathlib import Path

import checkout  # noqa: F401

from aiayn.base import paths
from aiayn.base.files import read_json, read_typed
from aiayn.base.progress import say, warn
from aiayn.base.skipping import LEFT_OUT, Failure, failure_at, skip, skip_with
from aiayn.experiment.tasks import StudyTask
from aiayn.runner.stage import running_stage

parser = ArgumentParser(description=__doc__)
parser.add_argument("name")
parser.add_argument("--data", metavar="NAME", help="write work/data/NAME, and measure nothing")
parser.add_argument("--also", type=Path, nargs="+", default=[], help="the stage's other outputs")
arguments = parser.parse_args()
name = arguments.name
task_file = paths.config("studies", arguments.data or name)
output = paths.ENCODED / arguments.data if arguments.data else paths.result("studies", name)

with running_stage(study=name):
    skip_with([task_file], [output, *arguments.also])
    from aiayn.models.devices import tune_process  # slow to import
    from aiayn.results.record import NothingToMeasure, StudyRecord, save_record
    from aiayn.tracking.results import track_study

    tune_process()
    study = import_module(f"aiayn.studies.{name}")
    try:
        if arguments.data:
            study.prepare(read_json(task_file))
        else:
            task = read_typed(task_file, StudyTask)
            trainings = {
                run.name: read_json(paths.result("training", run.name))
                for run in task.inputs.runs
                if run.training.data and not failure_at(paths.MODELS / run.name)
            }
            measured = study.measure(task.inputs)
            save_record(StudyRecord(name, task.inputs, task.code, measured, trainings), output)
            say(f"{name}: measured")
            track_study(name)
    except NothingToMeasure as reason:
        warn(f"The study {name} is left out. {reason}")
        skip(Failure(LEFT_OUT, str(reason)), [output, *arguments.also])
