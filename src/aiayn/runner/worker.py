"""A stage's command in a process of its own, which ends when `aiayn repro` does."""

import multiprocessing
import multiprocessing.forkserver
import os
import re
import runpy
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from threading import Thread

import psutil

from aiayn.base.errors import UserError

_SCRIPT = re.compile(r"python (stages/\w+\.py(?: [\w./-]+)*)")
_FORKS = multiprocessing.get_context("forkserver")
GRACE_SECONDS = 10  # for a stage that is told to stop


@dataclass(frozen=True)
class Command:
    lines: list[str]
    folder: str
    environment: dict[str, str]


def warm_up() -> None:
    """Begin the imports that the stages share, with the thread count that is set now."""
    _FORKS.set_forkserver_preload(["aiayn.runner.preload"])
    with _deaf_to_ctrl_c():
        multiprocessing.forkserver.ensure_running()


@contextmanager
def _deaf_to_ctrl_c() -> Iterator[None]:
    """New processes inherit this. Ctrl-C reaches their parent, which stops each with one signal."""
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)


@contextmanager
def ending_all() -> Iterator[None]:
    """No process that is started within outlives it."""
    try:
        yield
    finally:
        for child in psutil.Process().children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                child.kill()


def start(command: Command, log: Path) -> BaseProcess:
    """Everything that the command prints goes to `log`."""
    log.parent.mkdir(parents=True, exist_ok=True)
    log.write_bytes(b"")
    process = _FORKS.Process(target=_run, args=(command, log.absolute()))
    with _deaf_to_ctrl_c():
        process.start()
    return process


def stop(processes: list[BaseProcess]) -> None:
    for process in processes:
        process.terminate()
    deadline = time.monotonic() + GRACE_SECONDS
    for process in processes:
        process.join(max(deadline - time.monotonic(), 0))
        process.kill()


def _run(command: Command, log: Path) -> None:
    with log.open("ab") as file:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(file.fileno(), stream.fileno())
    os.chdir(command.folder)
    os.environ.update(command.environment)
    Thread(target=_end_with_parent, daemon=True).start()
    if script := _SCRIPT.fullmatch("\n".join(command.lines)):
        _run_script(script[1].split())
    else:
        _run_in_shell(command.lines)


def _run_script(arguments: list[str]) -> None:
    """As `python` would. The project's own copy of aiayn may be another than the installed one."""
    for name in [name for name in sys.modules if name.partition(".")[0] == "aiayn"]:
        del sys.modules[name]
    sys.argv = arguments
    sys.path.insert(0, str(Path(arguments[0]).resolve().parent))
    runpy.run_path(arguments[0], run_name="__main__")


def _run_in_shell(lines: list[str]) -> None:
    """A stage of the user's own. Its `python` is this one, activated or not."""

    def stop_children(number: int, _: object) -> None:
        for child in psutil.Process().children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                child.terminate()
        sys.exit(128 + number)

    signal.signal(signal.SIGTERM, stop_children)
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ.get('PATH', '')}"
    for line in lines:
        shell = [os.environ.get("SHELL") or "/bin/sh", "-c", line]
        if status := subprocess.Popen(shell, stdin=subprocess.DEVNULL).wait():
            sys.exit(status)


def _end_with_parent() -> None:
    """Even if that was killed, and so could not say so."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(GRACE_SECONDS)
        os.kill(os.getpid(), signal.SIGKILL)


def usable_gpus() -> list[str]:
    """As `CUDA_VISIBLE_DEVICES` names them. A fork asks, so that this process needs no torch."""
    warm_up()
    answer, question = _FORKS.Pipe(duplex=False)
    with question:
        _FORKS.Process(target=_probe, args=(question,)).start()
    try:
        numbers = answer.recv()
    except EOFError:
        raise UserError("Torch cannot start; the cause is above. Install it again.") from None
    named = os.environ.get("CUDA_VISIBLE_DEVICES")
    return [named.split(",")[number] if named else str(number) for number in numbers]


def _probe(parent: Connection) -> None:
    from aiayn.models.devices import usable_gpus

    parent.send(usable_gpus())
