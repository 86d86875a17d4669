"""A stage as a cluster's job: its ticket and its outcomes on disk, and the code on a node.

The command that submitted a job may be gone when it starts or ends, and the project may have
changed. So a ticket says what the job is to find, and an outcome what it has left.
"""

import hashlib
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import psutil

from aiayn.base import paths
from aiayn.base.errors import UserError
from aiayn.base.files import json_sha256, read_json, visible, write_json
from aiayn.runner.steps import Step

STOPPED = 128 + signal.SIGTERM
TICKET = "ticket.json"
SAMPLED_BYTES = 1 << 18  # from each end of a file
REQUEUE_SECONDS = 10  # of the time between Slurm's warning and its limit


@dataclass(frozen=True)
class Outcome:
    """Of one of a job's tasks."""

    status: int  # of the stage's process, or minus the signal that killed it
    outputs_digest: str | None = None  # from the leader, if it has succeeded

    @property
    def would_recur(self) -> bool:
        """A user's error or a crash, and not a signal or the loss of another rank."""
        return 0 < self.status < 128 and self.status != os.EX_TEMPFAIL


@dataclass(frozen=True)
class Ticket:
    """It is written before the job is submitted, and the job is known by the name in it."""

    name: str
    stage: str
    project: str
    script: str
    arguments: list[str]
    environment: dict[str, str]  # only what the runner adds, since the rest may hold secrets
    inputs: list[str]
    inputs_digest: str
    outputs: list[str]
    tasks: int
    attempt: int

    @property
    def step(self) -> Step:
        return Step(self.script, tuple(self.arguments))

    @property
    def folder(self) -> Path:
        return paths.JOBS / self.name

    def save(self) -> None:
        write_json(self.folder / TICKET, asdict(self))

    def remove(self) -> None:
        """Its folder stays until the next command, since submitit may still write there."""
        (self.folder / TICKET).unlink(missing_ok=True)

    def outcome_file(self, task: int) -> Path:
        return self.folder / f"outcome-{task}.json"

    def outcomes(self) -> list[Outcome]:
        """Of the tasks that have ended. Listing a folder makes NFS look at it afresh."""
        found = []
        for path in sorted(self.folder.glob("outcome-*.json")):
            with suppress(UserError):  # A requeued task removes its own.
                found.append(Outcome(**read_json(path)))
        return found

    def has_its_inputs(self) -> bool:
        return files_digest(self.inputs) == self.inputs_digest

    def has_succeeded(self) -> bool:
        """And what it wrote is there, as seen from this machine."""
        outcomes = self.outcomes()
        if [outcome.status for outcome in outcomes] != [0] * self.tasks:
            return False
        return outcomes[0].outputs_digest == files_digest(self.outputs)


def saved_tickets() -> list[Ticket]:
    """A copy of a project leaves the original's jobs alone."""
    tickets = (Ticket(**read_json(path)) for path in sorted(paths.JOBS.glob(f"*/{TICKET}")))
    return [ticket for ticket in tickets if ticket.project == str(Path.cwd())]


def remove_used_tickets() -> None:
    for folder in paths.JOBS.glob("*"):
        if not (folder / TICKET).exists():
            shutil.rmtree(folder, ignore_errors=True)


def files_digest(names: Iterable[str]) -> str:
    """Of files and folders. Large files count by their size and their ends, so that it is quick."""
    found = {}
    for name in names:
        for path in visible([Path(name), *Path(name).rglob("*")]):
            with suppress(FileNotFoundError, IsADirectoryError), path.open("rb") as file:
                start = file.read(SAMPLED_BYTES)
                size = file.seek(0, os.SEEK_END)
                file.seek(max(size - SAMPLED_BYTES, 0))
                found[str(path)] = size, hashlib.sha256(start + file.read()).hexdigest()
    return json_sha256(found)


class Task:
    """What submitit calls in each of a job's tasks. It runs the stage's script as one rank."""

    def __init__(self, ticket: Ticket, threads: int, gpus: int, warning_seconds: int) -> None:
        self._ticket = ticket
        self._threads = threads
        self._gpus = gpus
        self._warning_seconds = warning_seconds
        self._pid: int | None = None
        self._checkpoints_before: set[Path] = set()

    def __call__(self) -> None:
        from submitit import JobEnvironment

        ticket, job = self._ticket, JobEnvironment()
        os.chdir(ticket.project)
        ticket.outcome_file(job.global_rank).unlink(missing_ok=True)
        status = self._run(job)
        leads = job.global_rank == 0
        digest = files_digest(ticket.outputs) if leads and not status else None
        if (ticket.folder / TICKET).exists():
            write_json(ticket.outcome_file(job.global_rank), asdict(Outcome(status, digest)))
        if status not in (0, STOPPED):  # Slurm then ends the other tasks, which may be waiting.
            sys.exit(status if status > 0 else 128 - status)

    def checkpoint(self) -> Any:
        """Submitit calls this when Slurm warns of the job's end, and requeues what it returns.

        A job that has saved nothing new might be requeued for ever. It ends, and so counts as lost.
        """
        from submitit.helpers import DelayedSubmission

        if self._pid:
            with suppress(psutil.Error):
                stage = psutil.Process(self._pid)
                stage.terminate()
                stage.wait(max(self._warning_seconds - REQUEUE_SECONDS, REQUEUE_SECONDS))
        if not (self._pid and self._checkpoints() - self._checkpoints_before):
            sys.exit("The job has to end, and has saved nothing to go on from.")
        self._pid = None
        return DelayedSubmission(self)

    def _run(self, job: Any) -> int:
        ticket = self._ticket
        if not ((ticket.folder / TICKET).exists() and ticket.has_its_inputs()):
            print("The stage's inputs have changed since its job was submitted.", file=sys.stderr)
            return os.EX_TEMPFAIL
        environment = os.environ | ticket.environment | {"OMP_NUM_THREADS": str(self._threads)}
        if not self._gpus:
            environment["CUDA_VISIBLE_DEVICES"] = ""
        if job.num_tasks > 1:
            environment["WORLD_SIZE"] = str(job.num_tasks)
            environment["RANK"] = str(job.global_rank)
            environment["LOCAL_WORLD_SIZE"] = str(job.num_tasks // job.num_nodes)
            environment["LOCAL_RANK"] = str(job.local_rank)
        self._checkpoints_before = self._checkpoints()
        command = [sys.executable, str(paths.STAGES / f"{ticket.script}.py"), *ticket.arguments]
        stage = subprocess.Popen(
            command,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=sys.stderr,  # srun makes a terminal of the other
            # Slurm's warning reaches every process, and would kill this one before it has saved.
            preexec_fn=lambda: signal.signal(signal.Signals[f"SIG{job.USR_SIG}"], signal.SIG_IGN),
        )
        self._pid = stage.pid
        status = stage.wait()
        self._pid = None
        return status

    def _checkpoints(self) -> set[Path]:
        if self._ticket.script != "train":
            return set()
        run = read_json(paths.config("job", self._ticket.step.subject)).get("trained_as")
        return set(paths.resume_root().glob(f"{run}-{'?' * paths.RESUME_HASH_LENGTH}/step-*"))
