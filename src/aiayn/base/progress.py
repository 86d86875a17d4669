"""Progress on stderr: tqdm's bar on a terminal, plain lines anywhere else."""

import json
import math
import os
import sys
import time
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, Self, TypedDict

REDRAW_SECONDS = 0.2
PLAIN_LINE_SECONDS = 10.0
STATUS_FILE = "AIAYN_STATUS_FILE"  # Through the file that it names, `aiayn repro` follows a stage.


class Status(TypedDict):
    text: str
    share: float  # of the work that is done, or 0 if that is unknown
    resumed: float  # the share that was done before this process started


def say(message: str) -> None:
    clear = "\r\033[K" if sys.stderr.isatty() else ""
    print(f"{clear}{message}", file=sys.stderr, flush=True)


def warn(message: str) -> None:
    say(f"warning: {message}")


@cache
def say_once(message: str) -> None:
    """For what is found anew each time that a file is read."""
    say(message)


def warn_once(message: str) -> None:
    say_once(f"warning: {message}")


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
        self._done_at_start = done
        self._started = self._shown = self._reported = time.monotonic()
        self._status_file = os.environ.get(STATUS_FILE)
        self._bar = _bar(title, unit, total, done) if sys.stderr.isatty() else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def clear(self) -> None:
        """Take the bar off a terminal, before something else is printed there."""
        if self._bar is not None:
            self._bar.clear()

    def advance(self, amount: int = 1) -> None:
        self.done += amount
        now = time.monotonic()
        if self._status_file and now - self._reported >= REDRAW_SECONDS:
            self._reported = now
            self._report(Path(self._status_file), now - self._started)
        if self._bar is not None:
            self._bar.postfix = self.note
            self._bar.update(amount)
        elif now - self._shown >= PLAIN_LINE_SECONDS:
            self._shown = now
            say(f"{self.title}: {self._describe(now - self._started)}")

    def _report(self, path: Path, elapsed: float) -> None:
        total = self.total or math.inf
        share, resumed = self.done / total, self._done_at_start / total
        status = Status(text=self._describe(elapsed), share=share, resumed=resumed)
        with suppress(OSError):
            draft = path.with_suffix(".draft")
            draft.write_text(json.dumps(status))
            draft.replace(path)

    def _describe(self, elapsed: float) -> str:
        parts = [f"{self.done:,} {self.unit}"]
        if self.total and self.done > self._done_at_start:
            left = elapsed * (self.total - self.done) / (self.done - self._done_at_start)
            parts = [f"{self.done:,}/{self.total:,} {self.unit}", f"{duration(left)} left"]
        return ", ".join(filter(None, [*parts, self.note]))


def _bar(title: str, unit: str, total: int | None, done: int) -> Any:
    from tqdm import tqdm

    return tqdm(
        desc=title,
        unit=f" {unit}",
        total=total,
        initial=done,
        leave=False,
        delay=REDRAW_SECONDS,
        dynamic_ncols=True,
    )
