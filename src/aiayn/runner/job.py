"""A running stage as `aiayn repro` sees it: its process, its log and its progress."""

import json
import signal
from contextlib import suppress
from dataclasses import replace
from urllib.parse import quote

from aiayn.base import paths
from aiayn.base.progress import STATUS_FILE, Status
from aiayn.runner import worker

SHOWN_LINES = 30  # of the log of a stage that crashed


class Job:
    def __init__(self, stage: str, command: worker.Command, gpu: str | None) -> None:
        self.stage, self.log = stage, paths.LOGS / f"{quote(stage, safe='@')}.log"
        self._status_file, self._read = self.log.with_suffix(".status").absolute(), 0
        self._status_file.unlink(missing_ok=True)
        own = {STATUS_FILE: str(self._status_file)}
        if gpu is not None:
            own["CUDA_VISIBLE_DEVICES"] = gpu
        command = replace(command, environment=command.environment | own)
        self.process = worker.start(command, self.log)

    def status(self) -> Status | None:
        with suppress(OSError, ValueError):
            return json.loads(self._status_file.read_bytes())
        return None

    def new_notices(self) -> list[str]:
        """The lines since the last call that a user should see. The rest stay in the log."""
        with suppress(FileNotFoundError), self.log.open("rb") as file:
            file.seek(self._read)
            text = file.read().rpartition(b"\n")
            self._read += len(text[0] + text[1])
            lines = text[0].decode(errors="replace").splitlines()
            return [line for line in lines if line.startswith("warning: ") or _is_news(line)]
        return []

    def failure(self) -> str | None:
        """Once it has ended: why it failed, if it did."""
        self._status_file.unlink(missing_ok=True)
        if not (status := self.process.exitcode):
            return None
        lines = self.log.read_text("utf-8", "replace").splitlines()
        if errors := [n for n, line in enumerate(lines) if line.startswith("error: ")]:
            return "\n".join(lines[errors[-1] :]).removeprefix("error: ")
        if status == -signal.SIGKILL:
            return "It was killed, as happens when memory runs out. Run fewer jobs at once."
        return "\n".join([f"It ended with status {status}. See {self.log}.", *lines[-SHOWN_LINES:]])


def _is_news(line: str) -> bool:
    """That includes how a user's files were read."""
    news = ("resuming from", "waiting for", "taking the finished", ", starting with ")
    return line.startswith("Reading ") or any(words in line for words in news)
