"""Real signals and a really failing write, under `dvc repro`."""

import os
import random
import shutil
import signal
import time
from pathlib import Path

import psutil
import pytest

from project import kill, wait_for

pytestmark = pytest.mark.slow

KILLS = 21
STAGE = ("dvc", "repro", "--single-item", "train-base")
RECORD = "work/results/training/base-en-de.json"


def newest_step(project):
    names = (path.stem for path in project.root.glob(".resume/base-*/step-*.safetensors"))
    return max((int(name.removeprefix("step-")) for name in names), default=0)


def unbroken_weights(project):
    shutil.rmtree(project.root / ".resume")
    assert "from step 1\n" in project.dvc(*STAGE[1:], "--force")
    return project.read(RECORD)["weights_sha256"]


def freeze_during_a_save(project, process):
    """Stop the stage while one of a checkpoint's files is still partial."""
    [folder] = (path for path in project.root.glob(".resume/base-*") if path.is_dir())
    stage = psutil.Process(process.pid).children(recursive=True)[-1]
    while True:
        assert process.poll() is None
        if partial := [path for path in folder.iterdir() if path.suffix == ".partial"]:
            stage.suspend()
            wait_for(lambda: stage.status() == psutil.STATUS_STOPPED, process)
            if any(path.exists() for path in partial):
                return stage
            stage.resume()


def test_after_many_kills_the_weights_are_those_of_an_unbroken_run(project):
    project.edit(lambda p: p["train"].update(steps=600, checkpoint_every=2, validate_every=50))
    project.repro("bpe")
    rng, before = random.Random(0), len(project.mlflow_runs("base-en-de"))
    for number in range(KILLS):
        goal, process = newest_step(project) + rng.randrange(2, 16), project.start(*STAGE)
        sent = (signal.SIGKILL, signal.SIGINT, signal.SIGTERM)[number % 3]
        if number % 7 == 6:  # While DVC, torch or MLflow is starting.
            time.sleep(rng.uniform(0.2, 4))
        else:
            wait_for(lambda goal=goal: newest_step(project) >= goal, process)
            if number % 2:
                time.sleep(rng.uniform(0, 0.05))
            else:
                stage = freeze_during_a_save(project, process)
                os.killpg(process.pid, sent)
                if sent != signal.SIGKILL:
                    stage.resume()
                    sent = 0
        output = kill(process, sent)
        assert process.returncode != 0, output
        assert number % 7 == 6 or "Traceback" not in output
        assert number == 0 or "from step 1\n" not in output

    assert "resuming from the checkpoint" in project.dvc(*STAGE[1:])
    record, runs = project.read(RECORD), project.mlflow_runs("base-en-de")
    assert record["settings"]["model"]["dropout"] > 0
    assert (len(runs), runs[0].info.status) == (before + 1, "FINISHED")
    logged = project.mlflow().get_metric_history(runs[0].info.run_id, "loss")
    curve = [(point["step"], point["loss"]) for point in record["curve"]]
    assert sorted((metric.step, metric.value) for metric in logged) == curve
    assert record["weights_sha256"] == unbroken_weights(project)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no /dev/full")
def test_a_full_disk_is_named_and_loses_nothing(project):
    project.edit(lambda p: p["train"].update(steps=200, checkpoint_every=5, validate_every=50))
    project.repro("bpe")
    process = project.start(*STAGE)
    wait_for(lambda: newest_step(project), process)
    [folder] = (path for path in project.root.glob(".resume/base-*") if path.is_dir())
    (folder / ".record.json.partial").symlink_to("/dev/full")
    assert "error: the disk is full at" in process.communicate()[0]
    assert "resuming from the checkpoint at step 200" in project.dvc(*STAGE[1:])
    assert project.read(RECORD)["weights_sha256"] == unbroken_weights(project)
