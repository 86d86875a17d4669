"""Slurm: what a job asks for, submitting it through submitit, and asking after it.

Submitit would ask `sacct`, which a cluster without accounting lacks, so this asks `squeue`. A job
goes by its name, which is known before it is submitted and, unlike its id, never comes again.
"""

import io
import math
import os
import shutil
import subprocess
from collections.abc import Collection, Iterator
from contextlib import contextmanager, redirect_stderr
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from aiayn.base.errors import UserError
from aiayn.runner.job import Task, Ticket
from aiayn.runner.slurm_settings import SITE_FILE, SlurmSettings, slurm_minutes

CPUS_A_GPU = 4
WARNING_SECONDS = 120  # before the time limit, for saving
ANSWER_SECONDS = 120
_ENDED = "BOOT_FAIL CANCELLED COMPLETED DEADLINE FAILED NODE_FAIL OUT_OF_MEMORY PREEMPTED TIMEOUT"
_SITE_DEFAULTS = ("account", "constraint", "partition", "qos", "reservation", "wckey")
# The script runs on the first node, whose host name need not be its name in Slurm.
_RENDEZVOUS = 'export MASTER_ADDR="$(hostname)" MASTER_PORT="$((20000 + SLURM_JOB_ID % 10000))"'


class NoAnswer(UserError):
    """One of Slurm's commands has failed, as they do while its controller restarts."""


@dataclass(frozen=True)
class JobState:
    id: str
    state: str = "PENDING"
    reason: str = "None"

    @property
    def has_ended(self) -> bool:
        """A job that a node failed to start is held until someone releases it."""
        return self.state in _ENDED.split() or self.reason.startswith("launch failed")

    def __str__(self) -> str:
        if self.state != "PENDING":
            return f"job {self.id}, {self.state.lower().replace('_', ' ')}"
        return f"job {self.id}, queued" + (f": {self.reason}" if self.reason != "None" else "")


@dataclass(frozen=True)
class Partition:
    """The most that its nodes offer."""

    minutes: float
    megabytes: float
    has_gpus: bool


@dataclass(frozen=True)
class Need:
    """Estimates for one task. They count where the settings are silent."""

    memory_bytes: float
    seconds: float


class Slurm:
    def __init__(self, settings: SlurmSettings) -> None:
        for program in ("sbatch", "srun", "squeue"):
            if not shutil.which(program):
                raise UserError(
                    f"--slurm needs {program}, which is not on the PATH. Run this on a cluster's "
                    "login node."
                )
        project = str(Path.cwd())
        if "%" in project or "\\" in project or not project.isprintable():
            raise UserError(
                f"Slurm reads % and \\ in a path as patterns, and takes no line break. It cannot "
                f"work in {project!r}. Rename that folder."
            )
        self.settings = settings

    @cached_property
    def gpus(self) -> int:
        """On each node of a training. Unless told, one where the partition has any."""
        asked = self.settings.gpus
        return int(self._partition.has_gpus) if asked is None else asked

    @cached_property
    def threads(self) -> int:
        given = os.environ.get("OMP_NUM_THREADS", "")
        if self.gpus or not given.isdecimal():
            return self.settings.cpus_per_task or (CPUS_A_GPU if self.gpus else 1)
        return self.settings.cpus_per_task or max(int(given), 1)

    def tasks(self, trains: bool) -> int:
        """A training has a rank for each GPU, or else for each node."""
        return self.settings.nodes * max(self.gpus, 1) if trains else 1

    def submit(self, ticket: Ticket, need: Need, log: Path) -> JobState:
        from submitit import SlurmExecutor  # slow to import
        from submitit.core.utils import FailedJobError, FailedSubmissionError

        parameters = self.parameters(ticket, need, log)
        task = Task(ticket, self.threads, self.gpus, parameters["signal_delay_s"])
        executor = SlurmExecutor(ticket.folder, max_num_timeout=10**9)  # See `Task.checkpoint`.
        executor.update_parameters(**parameters)
        try:
            # Submitit would print the refusal too.
            with self._environment_for_jobs(), redirect_stderr(io.StringIO()):
                return JobState(executor.submit(task).job_id)
        except (FailedJobError, FailedSubmissionError) as error:
            keys = ("partition", "time", "mem", "nodes", "gpus_per_node", "gres", "cpus_per_task")
            asked = " ".join(f"{key}={parameters[key]}" for key in keys if parameters[key])
            raise UserError(
                f"sbatch refused {ticket.stage}: {_in_one_line(str(error))}. It asked for {asked}. "
                f"Set other values after --slurm or in {SITE_FILE}, or queue fewer with --jobs."
            ) from None

    def parameters(self, ticket: Ticket, need: Need, log: Path) -> dict[str, Any]:
        """For submitit's `SlurmExecutor`."""
        s = self.settings
        nodes = min(s.nodes, ticket.tasks)
        minutes = s.time or math.ceil(min(need.seconds / 60, self._partition.minutes))
        output = str(log).replace("%", "%%")  # or Slurm would read it as a pattern
        parameters = asdict(s) | {
            "job_name": ticket.name,
            "time": minutes,
            "signal_delay_s": s.signal_delay_s or min(WARNING_SECONDS, 15 * minutes),
            "nodes": nodes,
            "ntasks_per_node": ticket.tasks // nodes,
            "cpus_per_task": self.threads,
            "setup": [*s.setup, _RENDEZVOUS],
            "stderr_to_stdout": True,
            "additional_parameters": s.additional_parameters | {"output": output, "requeue": True},
            # Some versions of srun do not take the number of CPUs from sbatch.
            "srun_args": [
                *("--output", output, "--open-mode=append", "--kill-on-bad-exit"),
                f"--cpus-per-task={self.threads}",
            ],
        }
        if s.gpus is None:
            parameters["gpus_per_node"] = self.gpus or None
        elif not s.gpus:
            parameters["gpus_per_node"] = None
        elif ticket.tasks == 1:
            parameters |= s.for_one_gpu()
        if not (s.mem or s.mem_per_cpu or s.mem_per_gpu):
            megabytes = need.memory_bytes * ticket.tasks / nodes / 2**20
            parameters["mem"] = f"{math.ceil(min(megabytes, self._partition.megabytes))}M"
        return parameters

    def states(self) -> dict[str, JobState]:
        return job_states()

    def cancel(self, names: Collection[str]) -> None:
        ids = [job.id for name, job in job_states().items() if name in names]
        if ids:
            _ask("scancel", "--quiet", *ids)

    @cached_property
    def _partition(self) -> Partition:
        """If there is no such partition, sbatch will say so."""
        named = (self.settings.partition or os.environ.get("SBATCH_PARTITION", "")).split(",")
        lines = _ask("sinfo", "--all", "--noheader", "--exact", "--format=%P|%l|%m|%G")
        kinds = [line.split("|", 3) for line in lines]  # of nodes
        if any(named):
            kinds = [kind for kind in kinds if kind[0].rstrip("*") in named]
        else:
            kinds = [kind for kind in kinds if kind[0].endswith("*")]
        minutes = (slurm_minutes(limit) or math.inf for _, limit, _, _ in kinds)
        megabytes = (int(memory.rstrip("+")) for _, _, memory, _ in kinds)
        has_gpus = any("gpu:" in resources for _, _, _, resources in kinds)
        return Partition(max(minutes, default=math.inf), max(megabytes, default=math.inf), has_gpus)

    @contextmanager
    def _environment_for_jobs(self) -> Iterator[None]:
        """Without that of an allocation around this command, and what would overrule the script."""
        from submitit.helpers import clean_env

        own = {key for key, value in asdict(self.settings).items() if value}
        own |= self.settings.additional_parameters.keys()
        names = ["SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_CLUSTERS"]
        names += [f"SBATCH_{key.upper()}" for key in _SITE_DEFAULTS if key not in own]
        kept = {name: os.environ[name] for name in names if name in os.environ}
        with clean_env():
            os.environ.update(kept)
            yield


def job_states() -> dict[str, JobState]:
    """This user's jobs by name. Slurm forgets one some minutes after its end."""
    options = ("--all", "--noheader", "--states=all", f"--user={os.getuid()}")
    lines = _ask("squeue", *options, "--format=%i|%T|%r|%j")
    rows = [line.split("|", 3) for line in lines if line.count("|") >= 3]
    return {name: JobState(*state) for *state, name in rows}


def _ask(*command: str) -> list[str]:
    """Without the variables by which a user's profile may narrow the answer."""
    hidden = ("SQUEUE_", "SINFO_", "SCANCEL_")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(hidden)}
    try:
        done = subprocess.run(
            command,
            env=environment,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=ANSWER_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise NoAnswer(f"{command[0]} gives no answer: {error}.") from None
    if done.returncode:
        raise NoAnswer(f"{command[0]} gives no answer: {_in_one_line(done.stderr)}.")
    return done.stdout.splitlines()


def _in_one_line(message: str) -> str:
    lines = (line.rpartition("error: ")[2].strip(" .") for line in message.splitlines())
    return "; ".join(filter(None, lines))
