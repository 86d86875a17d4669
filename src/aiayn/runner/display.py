"""The whole pipeline's progress: one live display on a terminal, sparse lines anywhere else."""

import sys
import time
from collections.abc import Mapping
from textwrap import shorten
from typing import Self

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.text import Text

from aiayn.base.progress import Status, duration
from aiayn.report.fitting import TERMINAL_WIDTH

FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 20, 600  # between plain lines
PAUSE_SHARE = 0.05  # of the time so far, between those two
LEAST_SHARE = 0.02  # of the work, before which the time left would be a guess


class Display:
    """`work` has each stage's share in the whole, in any unit. Other stages are not shown."""

    def __init__(self, work: Mapping[str, float]) -> None:
        self._work, self._count = dict(work), len(work)
        self._left, self._done, self._finished = sum(work.values()), 0.0, 0
        self._resumed: dict[str, float] = {}  # work from before a stop, which took none of our time
        self._started = self._shown = time.monotonic()
        self._live = None
        if sys.stderr.isatty():
            self._live = Live(console=Console(stderr=True), auto_refresh=False, transient=True)

    def __enter__(self) -> Self:
        if self._live:
            self._live.start()
        return self

    def __exit__(self, *error: object) -> None:
        if self._live:
            self._live.stop()

    def say(self, message: str) -> None:
        """A line that stays."""
        if self._live:
            self._live.console.print(Text(message), soft_wrap=True)
        else:
            print(message, file=sys.stderr, flush=True)

    def count(self, stage: str, ran: bool) -> None:
        """A stage that did not have to run says nothing about the pace."""
        if stage not in self._work:
            return
        self._left -= self._work[stage]
        self._done += self._work[stage] * ran
        self._finished += 1

    def show(self, running: Mapping[str, Status | None]) -> None:
        running = {stage: now for stage, now in running.items() if stage in self._work}
        elapsed = time.monotonic() - self._started
        share, summary = self._summary({s: now for s, now in running.items() if now}, elapsed)
        if self._live:
            width = min(self._live.console.width, TERMINAL_WIDTH)
            lines = [
                f"  {stage}: {now['text']}" if now else f"  {stage}"
                for stage, now in running.items()
            ]
            texts = (Text(line[:width], no_wrap=True) for line in (summary, *lines))
            bar = ProgressBar(1, share, width)
            self._live.update(Group(bar, Text(), *texts), refresh=True)
            return
        pause = min(max(PAUSE_SHARE * elapsed, FIRST_PAUSE_SECONDS), LONGEST_PAUSE_SECONDS)
        if running and time.monotonic() - self._shown >= pause:
            self._shown = time.monotonic()
            names = (
                f"{stage} {now['share']:.0%}" if now and now["share"] else stage
                for stage, now in running.items()
            )
            self.say(
                shorten(
                    f"{summary}: {', '.join(names)}",
                    TERMINAL_WIDTH,
                    placeholder=" ...",
                    break_on_hyphens=False,
                )
            )

    def _summary(self, running: Mapping[str, Status], elapsed: float) -> tuple[float, str]:
        """The share of the work that is done, and a line with the time left."""
        begun = sum(self._work[stage] * now["share"] for stage, now in running.items())
        self._resumed |= {
            stage: self._work[stage] * now["resumed"]
            for stage, now in running.items()
            if now["resumed"]
        }
        done, left = self._done + begun, max(self._left - begun, 0)
        share, timed = done / (done + left or 1), done - sum(self._resumed.values())
        summary = f"{self._finished}/{self._count} stages, {share:.0%} in {duration(elapsed)}"
        enough = timed >= LEAST_SHARE * (timed + left) or elapsed >= LONGEST_PAUSE_SECONDS
        if timed > 0 and enough:
            summary += f", about {duration(elapsed * left / timed)} left"
        return share, summary
