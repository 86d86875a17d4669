"""Where a stage runs: the executor for this machine, on which that for a cluster builds."""

import multiprocessing
import multiprocessing.connection
import multiprocessing.forkserver
import os
import runpy
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from multiprocessing.process import BaseProcess
from pathlib import Path
from threading import Thread
from typing import TypeVar

import psutil

from aiayn.base import paths
from aiayn.base.errors import Terminated, UserError
from aiayn.base.resources import memory_limit
from aiayn.runner.schedule import Capacity, Demand, cpu_jobs, gpu_jobs, threads_a_job
from aiayn.runner.steps import Step

T = TypeVar("T")

GRACE_SECONDS = 10  # for a stage that is told to stop
_FORKS = multiprocessing.get_context("forkserver")


@dataclass(frozen=True)
class Command:
    lines: list[str]  # for a shell
    folder: str
    environment: dict[str, str]
    step: Step | None  # unless the stage is a user's own
    inputs: list[str]  # files and folders, from the project's folder
    outputs: list[str]


class Executor:
    """One server makes the slow imports of preload.py, and each stage is a fork of it.

    The stages share the project's folder, where their logs and events arrive. Those that this class
    starts end with the command, so only a cluster's executor has earlier jobs, or any to cancel.
    """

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
        cards = self.ask(_usable_cards)
        named = os.environ.get("CUDA_VISIBLE_DEVICES")
        gpus = {named.split(",")[n] if named else str(n): free for n, free in cards.items()}
        most = gpu_jobs(self._jobs, len(gpus))
        return replace(self._cpu_capacity(), gpus=gpus, gpu_jobs=most)

    def earlier_jobs(self, stages: Collection[str] | None = None) -> set[str]:
        """Of these stages or of all, those that an earlier command's job is making, or has made.

        `start` takes such a job up. One whose inputs have changed is cancelled now.
        """
        return set()

    def start(
        self, stage: str, command: Command, log: Path, demand: Demand, gpu: str | None
    ) -> None:
        """All that the command prints is added to `log`. `gpu` is one of the capacity's."""
        self.warm_up()
        process = _FORKS.Process(target=_run, args=(command, log.absolute(), gpu))
        with _deaf_to_ctrl_c():
            process.start()
        self._processes[stage] = process

    def wait(self, seconds: float) -> dict[str, str | None]:
        """The stages that end within about that time, each with why it failed, or None."""
        sentinels = [process.sentinel for process in self._processes.values()]
        multiprocessing.connection.wait(sentinels, seconds)
        ended = [stage for stage, process in self._processes.items() if not process.is_alive()]
        return {stage: _failure(self._processes.pop(stage).exitcode) for stage in ended}

    def places(self) -> dict[str, str]:
        """For each stage that runs elsewhere, a few words on where."""
        return {}

    def release(self, stage: str) -> None:
        """It has ended or is up to date, so no command needs to take up a job for it."""

    def cancel(self) -> None:
        """End the jobs that would outlive this command."""

    @contextmanager
    def stopping(self) -> Iterator[None]:
        """Afterwards no stage runs on this machine, and after Ctrl-C none anywhere."""
        try:
            yield
        except KeyboardInterrupt as stop:
            if not isinstance(stop, Terminated):
                self.cancel()
            raise
        finally:
            self._stop_processes()

    def close(self) -> None:
        """No process outlives this: neither the server, nor any that a stage has left behind."""
        for child in psutil.Process().children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                child.kill()

    def ask(self, function: Callable[..., T], *arguments: object) -> T:
        """A fork calls it, so this process needs no torch."""
        self.warm_up()
        answer, question = _FORKS.Pipe(duplex=False)
        with question, _deaf_to_ctrl_c():
            _FORKS.Process(target=_answer, args=(question, function, arguments)).start()
        try:
            found = answer.recv()
        except EOFError:
            raise UserError("Torch cannot start; the cause is above. Install it again.") from None
        if isinstance(found, UserError):
            raise found
        return found

    def _cpu_capacity(self) -> Capacity:
        return Capacity(cpu_jobs(self._jobs), memory_limit())

    def _stop_processes(self) -> None:
        """A training saves where it is."""
        for process in self._processes.values():
            process.terminate()
        deadline = time.monotonic() + GRACE_SECONDS
        for process in self._processes.values():
            process.join(max(deadline - time.monotonic(), 0))
            process.kill()
        self._processes.clear()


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


def _answer(
    parent: multiprocessing.connection.Connection,
    function: Callable[..., object],
    arguments: tuple[object, ...],
) -> None:
    try:
        parent.send(function(*arguments))
    except UserError as error:
        parent.send(UserError(str(error)))


def _usable_cards() -> dict[int, int]:
    from aiayn.models.devices import bytes_to_share, usable_gpus  # It imports torch.

    return {number: bytes_to_share(number) for number in usable_gpus()}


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
