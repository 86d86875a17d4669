"""The cluster's executor, with submitit's local executor for a queue and a script for a stage."""

import json
import os
import shutil
import signal
import time
from contextlib import closing, suppress
from pathlib import Path

import psutil
import pytest
import submitit

from aiayn.base import paths
from aiayn.base.errors import Terminated
from aiayn.base.files import write_json, write_text
from aiayn.runner import cluster
from aiayn.runner.executor import Command
from aiayn.runner.job import Task, files_digest, saved_tickets
from aiayn.runner.schedule import Demand
from aiayn.runner.slurm import JobState
from aiayn.runner.slurm_settings import SlurmSettings
from aiayn.runner.steps import Step

STAGE = "train@mine"
# Each time that it starts, it does the next thing on its list.
SCRIPT = """
import json, os, pathlib, signal, sys, time

def save(*_):
    if action == "save":
        pathlib.Path(".resume/mine-0123456789abcdef/step-%d" % number).mkdir(parents=True)
    sys.exit(143)

number = len(os.listdir("starts"))
action = json.load(open("actions.json"))[number]
signal.signal(signal.SIGTERM, save)
pathlib.Path("starts", str(number)).touch()
while action in ("save", "wait") and not os.path.exists("go"):
    time.sleep(0.02)
if action == "die":
    os.kill(os.getpid(), signal.SIGKILL)
pathlib.Path("output").write_text(os.environ["OMP_NUM_THREADS"] + os.environ["MY_TOKEN"])
sys.exit(2 if action == "refuse" else 0)
"""


class LocalQueue:
    settings = SlurmSettings(time=5)
    gpus = 0
    threads = 3

    def __init__(self):
        self.jobs = {}

    def tasks(self, trains):
        return 1

    def submit(self, ticket, need, log):
        job = submitit.LocalExecutor(ticket.folder).submit(Task(ticket, self.threads, 0, 30))
        self.jobs[ticket.name] = job
        return JobState(job.job_id)

    def states(self):
        return {
            name: JobState(job.job_id, "FAILED" if job.done() else "RUNNING")
            for name, job in self.jobs.items()
        }

    def cancel(self, names):
        for job in (self.jobs[name] for name in names):
            with suppress(psutil.NoSuchProcess):
                for process in psutil.Process(int(job.job_id)).children(recursive=True):
                    process.kill()

    def warn_of_the_end(self):
        [*_, job] = self.jobs.values()
        [task] = psutil.Process(int(job.job_id)).children()
        for process in (*task.children(), task):  # as Slurm does
            process.send_signal(signal.SIGUSR2)


@pytest.fixture
def queue(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MY_TOKEN", "secret")
    for name in ("FEWEST_POLL_SECONDS", "IDLE_TICK_SECONDS"):
        monkeypatch.setattr(cluster, name, 0.05)
    monkeypatch.setattr(cluster.ClusterExecutor, "_log_to_mlflow", lambda *_: None)
    monkeypatch.setattr(cluster.Executor, "close", lambda _: None)  # The jobs are its children.
    write_text(paths.STAGES / "train.py", SCRIPT)
    write_json(paths.config("job", "mine"), {"trained_as": "mine"})
    write_text(Path("input"), "first")
    Path("starts").mkdir()
    local = LocalQueue()
    yield local
    local.cancel(local.jobs)


def new_executor(queue):
    return cluster.ClusterExecutor(cluster.Cluster(queue, estimate=None), None)


def start(queue, *actions):
    """In a new executor, as a new command would."""
    if actions:
        Path("actions.json").write_text(json.dumps(actions))
    executor = new_executor(queue)
    executor.earlier_jobs()
    command = Command([], ".", dict(os.environ), Step("train", ("mine",)), ["input"], ["output"])
    executor.start(STAGE, command, Path("log"), Demand(heavy=True), None)
    return executor


def until(condition):
    deadline = time.monotonic() + 60
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def failure_of(executor):
    return until(lambda: executor.wait(0))[STAGE]


def starts():
    return len(list(Path("starts").iterdir()))


def test_a_job_gets_its_threads_and_the_environment_and_writes_no_secret_down(queue):
    executor = start(queue, "finish")
    assert executor.places()[STAGE] == f"job {next(iter(queue.jobs.values())).job_id}, queued"
    assert (failure_of(executor), Path("output").read_text()) == (None, "3secret")
    files = [path for path in paths.JOBS.rglob("*") if path.is_file()]
    assert len(files) > 3
    assert not any(b"secret" in path.read_bytes() for path in files)
    executor.release(STAGE)
    assert not saved_tickets()


def test_a_users_error_is_not_tried_again(queue):
    assert "status 2" in failure_of(start(queue, "refuse", "finish"))
    assert starts() == len(queue.jobs) == 1


@pytest.mark.parametrize(("deaths", "succeeds"), [(2, True), (3, False)])
def test_a_killed_job_is_tried_three_times(queue, deaths, succeeds):
    failure = failure_of(start(queue, *["die"] * deaths, "finish"))
    assert failure is None if succeeds else "last of 3 times" in failure
    assert len(queue.jobs) == 3


@pytest.mark.parametrize(("action", "jobs"), [("save", 1), ("wait", 2)])
def test_at_its_end_only_a_job_that_has_saved_is_requeued(queue, action, jobs):
    executor = start(queue, action, "finish")
    until(starts)
    queue.warn_of_the_end()
    assert (failure_of(executor), starts(), len(queue.jobs)) == (None, 2, jobs)


def test_the_next_command_takes_up_a_job_both_running_and_finished(queue, capsys):
    executor = start(queue, "wait")
    with pytest.raises(Terminated), closing(executor), executor.stopping():
        raise Terminated
    assert "1 job(s) are left to Slurm" in capsys.readouterr().err
    executor = start(queue)
    Path("go").touch()
    assert failure_of(executor) is None
    until(lambda: all(job.done() for job in queue.jobs.values()))
    assert (failure_of(start(queue)), len(queue.jobs)) == (None, 1)


@pytest.mark.parametrize(("action", "changed"), [("wait", "input"), ("finish", "output")])
def test_a_job_is_not_taken_up_if_its_files_have_changed(queue, action, changed):
    start(queue, action, "finish")
    [job] = queue.jobs.values()
    until(starts if action == "wait" else job.done)
    Path(changed).write_text("other")
    assert (failure_of(start(queue)), len(queue.jobs), job.done()) == (None, 2, True)


def test_an_earlier_job_for_a_stage_that_is_up_to_date_is_cancelled(queue):
    start(queue, "wait")
    until(starts)
    new_executor(queue).release(STAGE)
    assert ([job.done() for job in queue.jobs.values()], saved_tickets()) == ([True], [])


def test_a_job_that_finds_other_inputs_does_nothing(queue, monkeypatch):
    monkeypatch.setattr(cluster, "files_digest", lambda _: "of the inputs as they were")
    start(queue, "finish")
    [ticket] = saved_tickets()
    [outcome] = until(ticket.outcomes)
    assert (starts(), outcome.would_recur, ticket.has_succeeded()) == (0, False, False)


def test_ctrl_c_cancels_but_not_in_a_copy_of_the_project(queue, tmp_path_factory, monkeypatch):
    executor = start(queue, "wait")
    [job] = queue.jobs.values()
    until(starts)
    with monkeypatch.context() as patch:
        patch.chdir(shutil.copytree(".", tmp_path_factory.mktemp("other") / "copy"))
        new_executor(queue).cancel()
    assert not job.done()
    with pytest.raises(KeyboardInterrupt), executor.stopping():
        raise KeyboardInterrupt
    assert (job.done(), saved_tickets()) == (True, [])


def test_the_digest_sees_both_ends_of_a_large_file_but_no_stray_file(tmp_path):
    digests = []
    for content in (b"a" + bytes(10**6), b"b" + bytes(10**6), b"a" + bytes(10**6 - 1) + b"b"):
        (tmp_path / "weights").write_bytes(content)
        digests.append(files_digest([str(tmp_path)]))
    (tmp_path / ".DS_Store").touch()
    assert (len(set(digests)), files_digest([str(tmp_path)])) == (3, digests[-1])
