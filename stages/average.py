"""Write one run's model, which is the average of its last checkpoints, and its curves."""

from argparse import ArgumentParser
from dataclasses import asdict, replace

import checkout  # noqa: F401

from aiayn.base import paths
from aiayn.base.files import file_sha256, read_json, read_typed, write_json
from aiayn.base.progress import say
from aiayn.base.skipping import skip_with
from aiayn.experiment.tasks import AveragingTask
from aiayn.runner.stage import running_stage

parser = ArgumentParser(description=__doc__)
parser.add_argument("run")
name = parser.parse_args().run
checkpoints = paths.CHECKPOINTS / name
model = paths.MODELS / name

with running_stage():
    skip_with([checkpoints], [model, paths.result("averaging", name), paths.curves(name)])
    from aiayn.models.folder import WEIGHTS, load_description  # slow to import
    from aiayn.training.averaging import average_checkpoints
    from aiayn.training.record import write_curves
    from aiayn.training.settings import AveragingSettings

    task = read_typed(paths.config("average", name), AveragingTask)
    steps = average_checkpoints(checkpoints, task.average, model)
    if task.choose_for and len(steps) > 1:
        from aiayn.models.devices import tune_process
        from aiayn.results.evaluation import dev_sacrebleu, last_checkpoint

        tune_process()
        averaged = dev_sacrebleu(task.choose_for, model / WEIGHTS)
        last = dev_sacrebleu(task.choose_for, last_checkpoint(name))
        if last > averaged:
            say(f"{name}: one checkpoint beats the average on dev, {last:.1f} to {averaged:.1f}")
            steps = average_checkpoints(checkpoints, AveragingSettings(1), model)
    replace(load_description(model), decode=asdict(task.decode)).save(model)
    averaging = {"steps": steps, "weights_sha256": file_sha256(model / WEIGHTS)}
    write_json(paths.result("averaging", name), averaging)
    write_curves(paths.curves(name), read_json(paths.result("training", name))["curve"])
