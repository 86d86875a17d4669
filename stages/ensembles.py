"""Score the ensemble of each of one pair's systems that has several seeds."""

from argparse import ArgumentParser

import checkout  # noqa: F401

from aiayn.base import paths
from aiayn.base.files import read_typed, write_json
from aiayn.base.skipping import note_of, skip_with
from aiayn.experiment.tasks import EnsemblesTask
from aiayn.runner.outputs import remove_leftovers
from aiayn.runner.stage import running_stage

parser = ArgumentParser(description=__doc__)
parser.add_argument("pair")
pair = parser.parse_args().pair
task_file = paths.config("ensembles", pair)
folder = paths.ENSEMBLES / pair

with running_stage():
    remove_leftovers()
    skip_with([task_file], [folder])
    from aiayn.models.devices import tune_process  # slow to import
    from aiayn.results.evaluation import evaluate_ensemble
    from aiayn.results.record import save_record

    tune_process()
    task = read_typed(task_file, EnsemblesTask)
    for seeds in task.ensembles:
        if record := evaluate_ensemble(seeds, task.code, folder):
            save_record(record, folder / f"{record.name}.json")
    if not folder.exists():
        write_json(folder / "skipped.json", note_of("No system has two models here."))
