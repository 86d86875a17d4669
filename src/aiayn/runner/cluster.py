"""The executor for a cluster. Stages that open a model become jobs, and the others run here.

Jobs outlive the command that submitted them, unless Ctrl-C ends it. The next command finds them by
their tickets, and takes up those whose inputs are still the same.
"""

import os
import time
import uuid
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from pathlib import Path

from aiayn.base import paths
from aiayn.base.errors import UserError
from aiayn.base.progress import say, warn, warn_once
from aiayn.runner.executor import Command, Executor
from aiayn.runner.job import Ticket, files_digest, remove_used_tickets, saved_tickets
from aiayn.runner.schedule import Capacity, Demand
from aiayn.runner.slurm import JobState, Need, NoAnswer, Slurm, job_states
from aiayn.runner.steps import Step
from aiayn.tracking.outbox import IN_A_JOB

DEFAULT_JOBS = 40  # The paper's trainings all fit.
ATTEMPTS = 3
MEMORY_MARGIN, SPARE_BYTES = 1.5, 1_000_000_000
TRAINING_MARGIN = 2
OTHER_SHARE = 0.2  # of its run's training time, for any other stage
SPARE_SECONDS = 20 * 60
LONGER_EACH_ATTEMPT = 4

# Slurm is asked more seldom the longer nothing happens. The jobs' outcomes come by file.
FEWEST_POLL_SECONDS, MOST_POLL_SECONDS, POLL_SHARE = 2, 30, 0.2
IDLE_TICK_SECONDS = 1
FILE_SYSTEM_SECONDS = 90  # NFS may hide another machine's files for a minute.
CANCEL_SECONDS = 60
LOGGING_SECONDS, LOGGING_SHARE = 30, 0.1


@dataclass(frozen=True)
class Cluster:
    slurm: Slurm
    # Each run's seconds of training, on a GPU or else on so many threads. A fork calls it.
    estimate: Callable[[bool, int], dict[str, float]]


@dataclass
class _Job:
    ticket: Ticket
    demand: Demand
    log: Path
    state: JobState
    ended_at: float | None = None  # when Slurm was first seen to be done with it


class ClusterExecutor(Executor):
    def __init__(self, cluster: Cluster, jobs: int | None) -> None:
        super().__init__(None)
        self._slurm = cluster.slurm
        self._estimate = cluster.estimate
        self._most_jobs = jobs or DEFAULT_JOBS
        self._submitted: dict[str, _Job] = {}  # by stage
        remove_used_tickets()
        self._earlier = {ticket.stage: ticket for ticket in saved_tickets()}
        self._earlier_states: dict[str, JobState] = {}
        self._training_seconds: dict[str, float] = {}
        self._changed_at = self._polled_at = time.monotonic()
        self._next_logging = self._polled_at + LOGGING_SECONDS
        self._mlflow_works = True

    def capacity(self) -> Capacity:
        here = self._cpu_capacity()
        return replace(here, cluster_jobs=self._most_jobs, jobs_have_gpus=bool(self._slurm.gpus))

    def earlier_jobs(self, stages: Collection[str] | None = None) -> set[str]:
        tickets = [t for stage, t in self._earlier.items() if stages is None or stage in stages]
        if any(ticket.name not in self._earlier_states for ticket in tickets):
            states = self._slurm.states()
            forgotten = JobState("unknown", "COMPLETED")
            self._earlier_states |= {t.name: states.get(t.name, forgotten) for t in tickets}
        if useless := [ticket for ticket in tickets if not self._is_of_use(ticket)]:
            self._cancel(useless)
        return {ticket.stage for ticket in tickets if ticket not in useless}

    def start(
        self, stage: str, command: Command, log: Path, demand: Demand, gpu: str | None
    ) -> None:
        if ticket := self._earlier.pop(stage, None):
            state = self._earlier_states[ticket.name]
            self._submitted[stage] = _Job(ticket, demand, log, state)
            say(f"{stage}: taking up the job of an earlier command ({state})")
        elif demand.heavy:
            self._submit(self._ticket(stage, command, demand), demand, log)
        else:
            super().start(stage, command, log, demand, gpu)

    def wait(self, seconds: float) -> dict[str, str | None]:
        ended = super().wait(seconds if self._processes else IDLE_TICK_SECONDS)
        self._poll_if_due()
        for stage, job in list(self._submitted.items()):
            try:
                if not self._has_succeeded(job):
                    continue
                ended[stage] = None
            except _JobFailed as failure:
                ended[stage] = str(failure)
            self._log_to_mlflow(None if ended[stage] else job.ticket.step)
        if self._submitted and time.monotonic() >= self._next_logging:
            self._log_to_mlflow(None)
        return ended

    def places(self) -> dict[str, str]:
        return {stage: str(job.state) for stage, job in self._submitted.items()}

    def release(self, stage: str) -> None:
        if job := self._submitted.pop(stage, None):
            job.ticket.remove()
        elif stage in self._earlier:
            self._cancel([self._earlier[stage]])

    def cancel(self) -> None:
        if tickets := saved_tickets():
            say(f"Cancelling {len(tickets)} job(s). A training saves first, and can go on later.")
            self._cancel(tickets)
            self._log_to_mlflow(None)

    def close(self) -> None:
        super().close()
        if tickets := saved_tickets():
            say(
                f"{len(tickets)} job(s) are left to Slurm. The same command takes them up, and "
                "Ctrl-C then cancels them."
            )

    def _is_of_use(self, ticket: Ticket) -> bool:
        is_alive = not self._earlier_states[ticket.name].has_ended
        return ticket.has_its_inputs() and (is_alive or ticket.has_succeeded())

    def _ticket(self, stage: str, command: Command, demand: Demand) -> Ticket:
        assert command.step
        added = dict(command.environment.items() - os.environ.items())
        ours = {name: value for name, value in added.items() if name.startswith(("DVC_", "AIAYN_"))}
        return Ticket(
            name=_new_name(stage),
            stage=stage,
            project=str(Path.cwd()),
            script=command.step.script,
            arguments=list(command.step.arguments),
            environment=ours | {IN_A_JOB: "1"},
            inputs=command.inputs,
            inputs_digest=files_digest(command.inputs),
            outputs=command.outputs,
            tasks=self._slurm.tasks(demand.trains),
            attempt=1,
        )

    def _submit(self, ticket: Ticket, demand: Demand, log: Path) -> None:
        need = Need(MEMORY_MARGIN * demand.memory_bytes + SPARE_BYTES, self._seconds(ticket))
        ticket.save()
        try:
            state = self._slurm.submit(ticket, need, log)
        except UserError:
            ticket.remove()
            raise
        self._submitted[ticket.stage] = _Job(ticket, demand, log, state)
        self._changed_at = time.monotonic()

    def _seconds(self, ticket: Ticket) -> float:
        if self._slurm.settings.time:
            return 60 * self._slurm.settings.time
        run = ticket.step.run
        if not self._training_seconds or (run and run not in self._training_seconds):
            self._training_seconds = self.ask(
                self._estimate, bool(self._slurm.gpus), self._slurm.threads
            )
        training = self._training_seconds[run] if run else max(self._training_seconds.values())
        factor = TRAINING_MARGIN if ticket.script == "train" else OTHER_SHARE
        return (SPARE_SECONDS + factor * training) * LONGER_EACH_ATTEMPT ** (ticket.attempt - 1)

    def _poll_if_due(self) -> None:
        now = time.monotonic()
        pause = POLL_SHARE * (now - self._changed_at)
        pause = min(max(pause, FEWEST_POLL_SECONDS), MOST_POLL_SECONDS)
        if not self._submitted or now - self._polled_at < pause:
            return
        self._polled_at = now
        try:
            states = self._slurm.states()
        except NoAnswer as error:
            warn_once(f"{error} The jobs go on, and it is asked again.")
            return
        for job in self._submitted.values():
            last = job.state if job.state.has_ended else replace(job.state, state="COMPLETED")
            state = states.get(job.ticket.name, last)
            if state.state != job.state.state:
                self._changed_at = now
            job.state = state
            job.ended_at = (job.ended_at or now) if state.has_ended else None

    def _has_succeeded(self, job: _Job) -> bool:
        """False while it may yet. A job that is lost is submitted again."""
        outcomes = job.ticket.outcomes()
        if recurring := [outcome for outcome in outcomes if outcome.would_recur]:
            raise _JobFailed(f"Its job {job.state.id} ended with status {recurring[0].status}.")
        if job.ticket.has_succeeded():
            return True
        looks_well = job.state.state == "COMPLETED" and not any(one.status for one in outcomes)
        patience = FILE_SYSTEM_SECONDS if looks_well else FEWEST_POLL_SECONDS
        if job.ended_at is not None and time.monotonic() - job.ended_at >= patience:
            self._try_again(job)
        return False

    def _try_again(self, job: _Job) -> None:
        ticket = job.ticket
        lost = f"ended without a result ({job.state})"
        # Being pre-empted is no fault of the job's.
        attempt = ticket.attempt + (job.state.state != "PREEMPTED")
        if attempt > ATTEMPTS:
            raise _JobFailed(
                f"It {lost}, for the last of {ATTEMPTS} times. If it lacks memory or time, ask "
                "for more with `--slurm mem=... time=...`."
            )
        warn(f"{ticket.stage} {lost}, and is submitted again.")
        try:
            self._cancel([ticket])  # It may only be held.
        except NoAnswer:
            return
        again = replace(ticket, name=_new_name(ticket.stage), attempt=attempt)
        self._submit(again, job.demand, job.log)

    def _cancel(self, tickets: list[Ticket]) -> None:
        """And wait for their end, so that none writes over what comes next."""
        names = {ticket.name for ticket in tickets}
        self._slurm.cancel(names)
        deadline = time.monotonic() + CANCEL_SECONDS
        while _alive(names, self._slurm.states()) and time.monotonic() < deadline:
            time.sleep(IDLE_TICK_SECONDS)
        for ticket in tickets:
            ticket.remove()
            self._earlier.pop(ticket.stage, None)

    def _log_to_mlflow(self, done: Step | None) -> None:
        """All curves so far, and what that step has made. After a failure, `aiayn ui` does."""
        from aiayn.tracking.results import log_for_jobs  # slow to import

        started = time.monotonic()
        scored = done.run if done and done.script == "evaluate" else None
        study = done.study if done else None
        self._mlflow_works = self._mlflow_works and log_for_jobs(scored, study)
        pause = max(LOGGING_SECONDS, (time.monotonic() - started) / LOGGING_SHARE)
        self._next_logging = started + pause


class _JobFailed(Exception):
    """For good."""


def refuse_living_jobs() -> None:
    """For a command without --slurm, whose stages would write the same files."""
    tickets = saved_tickets()
    names = {ticket.name for ticket in tickets if len(ticket.outcomes()) < ticket.tasks}
    try:
        ids = _alive(names, job_states()) if names else []
    except NoAnswer as error:
        raise UserError(
            f"An earlier command has left jobs to Slurm, and {error} Run it again with --slurm, "
            f"or if they have ended, delete {paths.JOBS}."
        ) from None
    if ids:
        raise UserError(
            "An earlier command's jobs are still with Slurm. Add --slurm to take them up, or end "
            f"them with `scancel {' '.join(ids)}`."
        )
    for ticket in tickets:
        ticket.remove()


def _alive(names: Collection[str], states: dict[str, JobState]) -> list[str]:
    return [job.id for name, job in states.items() if name in names and not job.has_ended]


def _new_name(stage: str) -> str:
    return f"{stage}.{uuid.uuid4().hex[:8]}"
