"""Where a stage runs: the interface that a session sees, and the executor for this machine."""

import multiprocessing
import multiprocessing.connection
import multiprocessing.forkserver
import os
import runpy
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from multiprocessing.process import BaseProcess
from pathlib import Path
from threading import Thread
from typing import Protocol

import psutil

from aiayn.base import paths
from aiayn.base.errors import UserError
from aiayn.base.resources import memory_limit
from aiayn.runner.schedule import Capacity, cpu_jobs, threads_a_job
from aiayn.runner.steps import Step

GRACE_SECONDS = 10  # for a stage that is told to stop
_FORKS = multiprocessing.get_context("forkserver")


@dataclass(frozen=True)
class Command:
    lines: list[str]  # for a shell
    folder: str
    environment: dict[str, str]
    step: Step | None  # unless the stage is a user's own


class Executor(Protocol):
    """It shares the project's folder with its stages, whose logs and events arrive there."""

    def capacity(self) -> Capacity: ...

    def start(self, stage: str, command: Command, log: Path, gpu: str | None) -> None:
        """All that the command prints is added to `log`. `gpu` is one of the capacity's."""

    def wait(self, seconds: float) -> dict[str, str | None]:
        """The stages that end within that time, each with why it failed, or None."""

    def stop(self) -> None:
        """End every running stage, so that a training can go on from where it is."""


class LocalExecutor:
    """One server makes the slow imports of preload.py, and each stage is a fork of it."""

    def __init__(self, jobs: int | None) -> None:
        self._jobs = jobs
        self._threads = threads_a_job(jobs)
        self._processes: dict[str, BaseProcess] = {}

    def warm_up(self) -> None:
        """Begin those imports. Torch reads its number of threads then, and never again."""
        _FORKS.set_forkserver_preload(["aiayn.runner.preload"])
        with _deaf_to_ctrl_c(), _variable("OMP_NUM_THREADS", self._threads):
            multiprocessing.forkserver.ensure_running()

    def capacity(self) -> Capacity:
        gpus = self._usable_gpus()
        places = range(self._jobs or len(gpus)) if gpus else []
        gpu_jobs = [gpus[place % len(gpus)] for place in places]
        return Capacity(cpu_jobs(self._jobs), gpu_jobs, memory_limit())

    def start(self, stage: str, command: Command, log: Path, gpu: str | None) -> None:
        self.warm_up()
        process = _FORKS.Process(target=_run, args=(command, log.absolute(), gpu))
        with _deaf_to_ctrl_c():
            process.start()
        self._processes[stage] = process

    def wait(self, seconds: float) -> dict[str, str | None]:
        sentinels = [process.sentinel for process in self._processes.values()]
        multiprocessing.connection.wait(sentinels, seconds)
        ended = [stage for stage, process in self._processes.items() if not process.is_alive()]
        return {stage: _failure(self._processes.pop(stage).exitcode) for stage in ended}

    def stop(self) -> None:
        for process in self._processes.values():
            process.terminate()
        deadline = time.monotonic() + GRACE_SECONDS
        for process in self._processes.values():
            process.join(max(deadline - time.monotonic(), 0))
            process.kill()
        self._processes.clear()

    def close(self) -> None:
        """No process outlives this: neither the server, nor any that a stage has left behind."""
        for child in psutil.Process().children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                child.kill()

    def _usable_gpus(self) -> list[str]:
        """As `CUDA_VISIBLE_DEVICES` names them. A fork asks, so this process needs no torch."""
        self.warm_up()
        answer, question = _FORKS.Pipe(duplex=False)
        with question:
            _FORKS.Process(target=_send_usable_gpus, args=(question,)).start()
        try:
            numbers = answer.recv()
        except EOFError:
            raise UserError("Torch cannot start; the cause is above. Install it again.") from None
        named = os.environ.get("CUDA_VISIBLE_DEVICES")
        return [named.split(",")[number] if named else str(number) for number in numbers]


def _failure(status: int | None) -> str | None:
    if status == -signal.SIGKILL:
        return "It was killed, as happens when memory runs out. Run fewer jobs at once."
    return f"It ended with status {status}." if status else None


@contextmanager
def _deaf_to_ctrl_c() -> Iterator[None]:
    """New processes inherit this. Ctrl-C reaches their parent, which stops each with one signal."""
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)


@contextmanager
def _variable(name: str, value: str) -> Iterator[None]:
    before = os.environ.get(name)
    os.environ[name] = value
    try:
        yield
    finally:
        if before is None:
            del os.environ[name]
        else:
            os.environ[name] = before


# The rest runs in a fork of the server.


def _send_usable_gpus(parent: multiprocessing.connection.Connection) -> None:
    from aiayn.models.devices import usable_gpus  # It imports torch.

    parent.send(usable_gpus())


def _run(command: Command, log: Path, gpu: str | None) -> None:
    with log.open("ab") as file:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(file.fileno(), stream.fileno())
    os.chdir(command.folder)
    Thread(target=_end_with_parent, daemon=True).start()
    if command.step:
        os.environ.update(command.environment, CUDA_VISIBLE_DEVICES=gpu or "")
        _run_script(command.step)
    else:
        _run_in_shell(command)


def _run_script(step: Step) -> None:
    """As `python` would."""
    from aiayn.runner.preload import forget_other_code  # Only the server may import that module.

    forget_other_code()
    script = paths.STAGES / f"{step.script}.py"
    sys.argv = [str(script), *step.arguments]
    sys.path.insert(0, str(script.resolve().parent))
    runpy.run_path(str(script), run_name="__main__")


def _run_in_shell(command: Command) -> None:
    """In DVC's environment for it, except that `python` is this one, activated or not."""

    def stop_children(number: int, _: object) -> None:
        for child in psutil.Process().children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                child.terminate()
        sys.exit(128 + number)

    signal.signal(signal.SIGTERM, stop_children)
    programs = f"{Path(sys.executable).parent}{os.pathsep}{command.environment.get('PATH', '')}"
    environment = command.environment | {"PATH": programs}
    for line in command.lines:
        shell = [environment.get("SHELL") or "/bin/sh", "-c", line]
        status = subprocess.Popen(shell, stdin=subprocess.DEVNULL, env=environment).wait()
        if status:
            sys.exit(status)


def _end_with_parent() -> None:
    """Even if that was killed, and so could not say so."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(GRACE_SECONDS)
        os.kill(os.getpid(), signal.SIGKILL)
