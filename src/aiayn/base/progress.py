"""Progress on stderr: one line redrawn on a terminal, plain lines anywhere else."""

import json
import os
import shutil
import sys
import time
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Self, TypedDict

REDRAW_SECONDS = 0.2
PLAIN_LINE_SECONDS = 10.0
STATUS_FILE = "AIAYN_STATUS_FILE"  # Through the file that it names, `aiayn repro` follows a stage.


class Status(TypedDict):
    text: str
    share: float  # of the work that is done, or 0 if that is unknown


def say(message: str) -> None:
    clear = "\r\033[K" if sys.stderr.isatty() else ""
    print(f"{clear}{message}", file=sys.stderr, flush=True)


def warn(message: str) -> None:
    say(f"warning: {message}")


@cache
def warn_once(message: str) -> None:
    """For what is found anew each time that a file is read."""
    warn(message)


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    if seconds < 6000:
        return f"{seconds / 60:.1f} min"
    return f"{seconds / 3600:.1f} h" if seconds < 360_000 else f"{seconds / 86_400:,.0f} days"


class Progress:
    """Counts work towards `total`. Work that ends quickly prints nothing."""

    def __init__(self, title: str, unit: str, total: int | None = None, done: int = 0) -> None:
        self.title, self.unit, self.total, self.done = title, unit, total, done
        self.note = ""
        self._terminal = sys.stderr.isatty()
        self._done_at_start = done
        self._started = self._shown = self._reported = time.monotonic()
        self._status_file = os.environ.get(STATUS_FILE)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.clear()

    def clear(self) -> None:
        """Take the line off a terminal, before something else is printed there."""
        if self._terminal:
            print("\r\033[K", end="", file=sys.stderr, flush=True)

    def advance(self, amount: int = 1) -> None:
        self.done += amount
        now = time.monotonic()
        if self._status_file and now - self._reported >= REDRAW_SECONDS:
            self._reported = now
            self._report(Path(self._status_file), now - self._started)
        if now - self._shown < (REDRAW_SECONDS if self._terminal else PLAIN_LINE_SECONDS):
            return
        self._shown = now
        line = f"{self.title}: {self._describe(now - self._started)}"
        if self._terminal:
            width = shutil.get_terminal_size().columns - 1
            print(f"\r\033[K{line[:width]}", end="", file=sys.stderr, flush=True)
        else:
            say(line)

    def _report(self, path: Path, elapsed: float) -> None:
        share = self.done / self.total if self.total else 0.0
        with suppress(OSError):
            draft = path.with_suffix(".draft")
            draft.write_text(json.dumps(Status(text=self._describe(elapsed), share=share)))
            draft.replace(path)

    def _describe(self, elapsed: float) -> str:
        parts = [f"{self.done:,} {self.unit}"]
        if self.total and self.done > self._done_at_start:
            left = elapsed * (self.total - self.done) / (self.done - self._done_at_start)
            parts = [f"{self.done:,}/{self.total:,} {self.unit}", f"{duration(left)} left"]
        return ", ".join(filter(None, [*parts, self.note]))
