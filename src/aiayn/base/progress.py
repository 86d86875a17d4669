"""Progress on stderr: one line redrawn on a terminal, plain lines anywhere else."""

import shutil
import sys
import time
from functools import cache
from typing import Self

REDRAW_SECONDS = 0.2
PLAIN_LINE_SECONDS = 10.0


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
        self._started = self._shown = time.monotonic()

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
        if now - self._shown < (REDRAW_SECONDS if self._terminal else PLAIN_LINE_SECONDS):
            return
        self._shown = now
        line = self._describe(now - self._started)
        if self._terminal:
            width = shutil.get_terminal_size().columns - 1
            print(f"\r\033[K{line[:width]}", end="", file=sys.stderr, flush=True)
        else:
            say(line)

    def _describe(self, elapsed: float) -> str:
        parts = [f"{self.done:,} {self.unit}"]
        if self.total and self.done > self._done_at_start:
            left = elapsed * (self.total - self.done) / (self.done - self._done_at_start)
            parts = [f"{self.done:,}/{self.total:,} {self.unit}", f"{duration(left)} left"]
        return f"{self.title}: " + ", ".join(filter(None, [*parts, self.note]))
