"""`--slurm` on a real Slurm, through a cluster's ordinary life."""

import os
import re
import shutil
import signal
import tempfile
from collections import Counter

import pandas as pd
import psutil
import pytest

from project import LABEL, RUNS, Project, kill, wait_for
from real_slurm import RealSlurm, is_at_hand

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not is_at_hand(), reason="this needs root, Slurm, munge and iproute2"),
]

BASE = "train-base@en-de"
RECORD = "work/results/training/base-en-de.json"
PACE = '''
import itertools
import os
import time

CALLS = itertools.count()


def paced(step, settings):
    """Slow for as long as the file `hold` is there. A schedule is first tried on every step."""
    if next(CALLS) > settings.steps and os.path.exists("hold"):
        time.sleep(0.5)
    return 1.0


def spoilt(step, settings):
    raise ValueError("my mistake")
'''


@pytest.fixture
def slurm():
    with tempfile.TemporaryDirectory() as folder, RealSlurm(folder) as cluster:
        yield cluster


@pytest.fixture
def start(slurm, project):
    """Starts `aiayn` on the cluster's login node. All are ended afterwards."""
    started = []

    def command(*arguments):
        source = str(project.root / "src")
        started.append(project.start(*slurm.prefix, "aiayn", *arguments, PYTHONPATH=source))
        return started[-1]

    yield command
    for process in started:
        if process.poll() is None:
            kill(process)


def finish(process, status=0):
    output = process.communicate(timeout=600)[0]
    assert (process.returncode, "Traceback" in output) == (status, False), output
    return output


def hold(project, steps=400):
    """The trainings then crawl, and save only when they must."""
    (project.root / "pace.py").write_text(PACE)
    (project.root / "hold").touch()
    recipe = dict.fromkeys(["steps", "checkpoint_every", "validate_every"], steps)
    project.edit(lambda p: p["train"].update(recipe, schedule="pace.py:paced"))
    project.edit(lambda p: p["average"].update(last_checkpoints=1))
    shutil.rmtree(project.root / "work/logs")


def log_of(project, stage=BASE):
    path = project.root / f"work/logs/{stage}.log"
    return path.read_text() if path.exists() else ""


def wait_for_start(project, number, process, stage=BASE):
    """Return the step from which the stage's training has begun for that time."""

    def steps():
        return re.findall(r"from step ([\d,]+)", log_of(project, stage))

    wait_for(lambda: len(steps()) >= number, process, 300)
    return int(steps()[number - 1].replace(",", ""))


def submitted(slurm):
    return Counter(name.partition(".")[0] for name in slurm.jobs().values())


def unbroken_weights(project):
    shutil.rmtree(project.root / ".resume")
    project.run("python", "stages/train.py", "base-en-de")
    return project.read(RECORD)["weights_sha256"]


def in_mlflow(project):
    client = project.mlflow()
    return {
        run.info.run_name: (
            run.info.status,
            run.data.params,
            {key: value for key, value in run.data.metrics.items() if "second" not in key},
            [point.value for point in client.get_metric_history(run.info.run_id, "loss")],
            [
                one.path
                for at in ("", "samples")
                for one in client.list_artifacts(run.info.run_id, at)
            ],
            len(run.outputs.model_outputs) if run.outputs else 0,
        )
        for run in project.mlflow_runs()
    }


def test_all_ends_as_after_a_local_run(slurm, finished, tmp_path):
    project = Project(tmp_path / "it's $(touch made)")
    project.create()
    (tmp_path / "mlflow.py").write_text("raise SystemExit('A job has imported MLflow.')")
    site = f"comment: \"a'; touch made #$(touch made)\"\nsetup: ['export PYTHONPATH={tmp_path}']\n"
    (project.root / "slurm.yaml").write_text(site)
    command = (*slurm.prefix, "aiayn", "repro", "--slurm")
    assert "MLflow is not updated" not in project.run(*command)

    assert sum(submitted(slurm).values()) == 2 * len(RUNS) + 1  # with the study `attention`
    assert slurm.field(1, "Comment") == "a'; touch made #$(touch made)"
    assert not list(project.root.rglob("made"))
    assert "slurm.yaml" not in project.run("git", "status", "--short")
    assert not project.stale()
    assert "Everything is up to date" in project.run(*command, "time=3", "nodes=2")
    for run in RUNS:
        for file in (f"work/results/averaging/{run}.json", f"metrics/{run}.json"):
            assert project.read(file) == finished.read(file)
    tables = list(finished.root.joinpath("reports", LABEL).glob("table*.csv"))
    assert len(tables) >= 2
    for table in tables:
        ours = pd.read_csv(project.root / table.relative_to(finished.root))
        untimed = [column for column in ours if "second" not in column]
        pd.testing.assert_frame_equal(ours[untimed], pd.read_csv(table)[untimed])
    assert in_mlflow(project) == in_mlflow(finished)


def test_a_job_saves_at_its_time_limit_and_on_pre_emption(slurm, project, start):
    hold(project)
    process = start("repro", BASE, "--slurm", "time=1", "nodelist=n1")
    after_the_limit = wait_for_start(project, 2, process)
    slurm.run("sbatch", "-p", "urgent", "-w", "n1", "-o", "/dev/null", "--wrap", "true")
    assert 1 < after_the_limit < wait_for_start(project, 3, process)

    def unfinished():
        return [run for run in project.mlflow_runs("base-en-de") if run.info.status != "FINISHED"]

    wait_for(unfinished, process)
    [running] = unfinished()
    (project.root / "hold").unlink()
    assert "(job 1, running)" in finish(process)
    assert submitted(slurm)[BASE] == 1
    assert project.mlflow().get_run(running.info.run_id).info.status == "FINISHED"
    assert project.read(RECORD)["weights_sha256"] == unbroken_weights(project)


def test_a_training_outlasts_a_kill_a_dead_node_and_the_controllers_restart(slurm, project, start):
    hold(project)
    process = start("repro", BASE, "--slurm")
    wait_for_start(project, 1, process)
    slurm.run("scancel", "1")
    assert wait_for_start(project, 2, process) > 1
    slurm.wait_until_saved(2)
    slurm.kill("controller")
    slurm.start_controller()
    slurm.kill(slurm.field(2, "NodeList"))
    wait_for_start(project, 3, process)
    (project.root / "hold").unlink()
    assert "ended without a result (job 1, cancelled)" in finish(process)
    assert project.read(RECORD)["weights_sha256"] == unbroken_weights(project)


def test_jobs_outlive_the_login_shell_and_ctrl_c_cancels_them(slurm, project, start):
    hold(project)
    command = ("repro", "base", "heads_1", "big", "--jobs", "2", "--slurm")
    process = start(*command)
    wait_for_start(project, 1, process)
    assert "2 job(s) are left to Slurm" in kill(process, signal.SIGHUP)
    assert "`scancel " in finish(start("repro"), status=2)

    process = start(*command)
    assert sum("taking up" in process.stdout.readline() for _ in range(3)) == 2
    assert "Cancelling 2 job(s)" in kill(process, signal.SIGINT)
    assert (len(slurm.jobs()), slurm.jobs("pending,running")) == (2, {})
    assert "stopped, and saved at step" in log_of(project)

    process = start(*command)
    wait_for(lambda: len(slurm.jobs("running")) == 2, process)
    assert wait_for_start(project, 1, process) > 1
    kill(process)
    (project.root / "hold").unlink()
    slurm.wait_until_idle()
    finish(start(*command))
    assert sorted(submitted(slurm).values()) == [1, 1, 1, 1, 2, 2]
    assert not [stage for stage in project.stale() if stage.startswith(("train-b", "evaluate"))]


def test_a_users_error_fails_its_row_once_and_a_refusal_is_one_message(slurm, project, start):
    (project.root / "pace.py").write_text(PACE)
    rows = {"mine": {"schedule": "pace.py:spoilt"}, "other": {"h": 2}}
    project.edit(lambda params: params["ablations"].update(rows))
    output = finish(start("repro", "--slurm", "partition=nowhere"), status=2)
    [message] = [line for line in output.splitlines() if "nowhere" in line]
    assert message.startswith("error: sbatch refused train-ablation@")
    assert "invalid partition" in message

    output = finish(start("repro", "--slurm"), status=2)
    assert "my mistake" in output
    assert "error: train-ablation@mine failed; the cause is above" in output
    stages = ("train-ablation@mine", "train-ablation@other", "evaluate-ablation@other")
    assert submitted(slurm) == dict.fromkeys(stages, 1)


@pytest.mark.parametrize("keys", [["nodes=2"], ["partition=cards", "gpus_per_node=2"]])
def test_a_run_over_two_ranks_outlasts_its_warning_and_a_ranks_death(slurm, project, start, keys):
    hold(project, steps=200)
    project.edit(lambda params: params["model"].update(dropout=0.0))
    process = start("repro", "base", "--slurm", "cpus_per_task=1", *keys)
    wait_for_start(project, 1, process)
    assert slurm.field(1, "NodeList") == ("n[1-2]" if keys == ["nodes=2"] else "g1")
    slurm.run("scancel", "--signal=USR2", "1")
    assert wait_for_start(project, 2, process) > 1
    for one in psutil.process_iter(["cwd", "environ"]):
        if one.info["cwd"] == str(project.root) and one.info["environ"].get("RANK") == "1":
            os.kill(one.pid, signal.SIGKILL)
    wait_for_start(project, 3, process)
    (project.root / "hold").unlink()
    finish(process)
    assert submitted(slurm) == {BASE: 2, "evaluate@base-en-de": 1}
    assert slurm.field(3, "NumTasks") == "1"
    together = project.read(RECORD)
    unbroken_weights(project)
    assert together["runtime"]["ranks"] == 2
    for ours, alone in zip(together["curve"][:5], project.read(RECORD)["curve"], strict=False):
        assert ours["loss"] == pytest.approx(alone["loss"], rel=1e-3)


def test_tuning_goes_on_after_the_login_shell_has_died(slurm, project, start):
    hold(project, steps=100)
    command = ("tune", "heads_1", "--vary", "dropout=0,0.2", "--slurm")
    process = start(*command)
    wait_for(lambda: len(slurm.jobs("running")) == 2, process)
    kill(process, signal.SIGHUP)
    (project.root / "hold").unlink()
    output = finish(start(*command))
    assert "ablations.heads_1.dropout" in output
    assert set(submitted(slurm).values()) == {1}
    assert "_trial_" not in (project.root / "params.yaml").read_text()
    assert sum("trial" in run.data.tags for run in project.mlflow_runs()) == 2
