"""Messages and progress on stderr: a live bar on a terminal, plain lines anywhere else.

All but `say` is also an event, which `aiayn repro` shows. What a stage says stays in its log.
"""

import re
import sys
import time
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, Self

from aiayn.base.events import Message, Status, emit

if TYPE_CHECKING:
    from rich.live import Live

REDRAW_SECONDS = 0.25
PLAIN_LINE_SECONDS = 10.0
_SECONDS = {"s": 1, "m": 60, "min": 60, "h": 3_600, "d": 86_400}
_TIME_PART = re.compile(r"(\d{1,9}(?:\.\d+)?) *(s|min|m|h|d) *")


class LiveBar:
    """A bar with lines of text under it, drawn again and again at the foot of a terminal."""

    def __init__(self) -> None:
        self._live: Live | None = None

    def draw(self, share: float | None, lines: Sequence[str]) -> None:
        """With no `share`, the end is unknown, and there are only the lines."""
        # Rich is slow to import, and most commands end before they would draw.
        from rich.console import Console, Group
        from rich.live import Live
        from rich.progress_bar import ProgressBar
        from rich.text import Text

        from aiayn.base.terminal import WIDTH

        if self._live is None:
            self._live = Live(
                console=Console(stderr=True),
                auto_refresh=False,
                transient=True,
                redirect_stdout=False,
                redirect_stderr=False,
            )
            self._live.start()
        width = min(self._live.console.width, WIDTH)
        shown = Group(*(Text(line[:width], no_wrap=True) for line in lines))
        if share is not None:
            shown = Group(ProgressBar(1, share, width), Text(), shown)  # A bar ends no line.
        self._live.update(shown, refresh=True)

    def erase(self) -> None:
        if self._live is not None:
            self._live.stop()
            self._live = None


BAR = LiveBar()  # A terminal has one foot.


def say(message: str) -> None:
    BAR.erase()
    print(message, file=sys.stderr, flush=True)


def notice(message: str) -> None:
    """What the user should see even if it comes from a stage."""
    _tell(Message("notice", message))


def warn(message: str) -> None:
    _tell(Message("warning", message))


@cache
def notice_once(message: str) -> None:
    """For what is found anew each time that a file is read."""
    notice(message)


@cache
def warn_once(message: str) -> None:
    warn(message)


def _tell(message: Message) -> None:
    say(str(message))
    emit(message)


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    if seconds < 6000:
        return f"{seconds / 60:.1f} min"
    return f"{seconds / 3600:.1f} h" if seconds < 360_000 else f"{seconds / 86_400:,.0f} days"


def read_duration(text: str) -> float:
    """The seconds of a time such as 30m, 1.5h or 1h30m. Any other text has none."""
    if _TIME_PART.sub("", text):
        return 0
    return sum(float(number) * _SECONDS[unit] for number, unit in _TIME_PART.findall(text))


class Progress:
    """Counts work towards `total`. Work that ends quickly prints nothing."""

    def __init__(self, title: str, unit: str, total: int | None = None, done: int = 0) -> None:
        self.title = title
        self.unit = unit
        self.total = total
        self.done = done
        self.note = ""
        self._done_at_start = done
        self._started = time.monotonic()
        self._updated = self._started
        self._printed = self._started

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.clear()

    def clear(self) -> None:
        """Take the bar off a terminal, before something else is printed there."""
        BAR.erase()

    def advance(self, amount: int = 1) -> None:
        self.done += amount
        now = time.monotonic()
        if now - self._updated < REDRAW_SECONDS:
            return
        self._updated = now
        status = self._status(now - self._started)
        emit(status)
        line = f"{self.title}: {status.text}"
        if sys.stderr.isatty():
            BAR.draw(status.share if self.total else None, [line])
        elif now - self._printed >= PLAIN_LINE_SECONDS:
            self._printed = now
            say(line)

    def _status(self, elapsed: float) -> Status:
        note = f", {self.note}" if self.note else ""
        if not self.total:
            return Status(f"{self.done:,} {self.unit}{note}", share=0, resumed=0)
        text = f"{self.done:,}/{self.total:,} {self.unit}"
        if self.done > self._done_at_start:
            left = elapsed * (self.total - self.done) / (self.done - self._done_at_start)
            text += f", {duration(left)} left"
        return Status(text + note, self.done / self.total, self._done_at_start / self.total)
