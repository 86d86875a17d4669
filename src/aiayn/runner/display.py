"""The whole pipeline's progress: one live display on a terminal, sparse lines anywhere else."""

import sys
import time
from collections.abc import Mapping
from textwrap import shorten

from aiayn.base.events import Status
from aiayn.base.progress import BAR, duration, say
from aiayn.base.terminal import WIDTH

FIRST_PAUSE_SECONDS = 20  # between plain lines
LONGEST_PAUSE_SECONDS = 600
PAUSE_SHARE = 0.05  # of the time so far, between those two
LEAST_SHARE = 0.02  # of the work, before which the time left would be a guess


class Display:
    """`work` has each stage's share in the whole, in any unit. Other stages are not shown."""

    def __init__(self, work: Mapping[str, float]) -> None:
        self._work = work
        self._work_left = sum(work.values())
        self._work_done = 0.0
        self._resumed: dict[str, float] = {}  # work from before a stop, which took none of our time
        self._finished = 0
        self._started = time.monotonic()
        self._printed = self._started
        self._advance = 0.0, 0.0  # the work that is timed, and the seconds at which it last grew

    def count(self, stage: str, ran: bool) -> None:
        """A stage that did not have to run says nothing about the pace."""
        if stage not in self._work:
            return
        self._finished += 1
        self._work_left -= self._work[stage]
        if ran:
            self._work_done += self._work[stage]

    def show(self, running: Mapping[str, Status | None], places: Mapping[str, str]) -> None:
        """`places` has a few words on each stage that is a cluster's job."""
        # Those at work come first, as a terminal may lack room for all.
        at_work_first = sorted(running, key=lambda stage: running[stage] is None)
        shown = {stage: running[stage] for stage in at_work_first if stage in self._work}
        named = {
            f"{stage} ({places[stage]})" if stage in places else stage: status
            for stage, status in shown.items()
        }
        now = time.monotonic()
        elapsed = now - self._started
        share, summary = self._summary(shown, elapsed)
        pause = min(max(PAUSE_SHARE * elapsed, FIRST_PAUSE_SECONDS), LONGEST_PAUSE_SECONDS)
        if sys.stderr.isatty():
            BAR.draw(share, [summary, *(_in_full(*item) for item in named.items())])
        elif shown and now - self._printed >= pause:
            self._printed = now
            line = f"{summary}: {', '.join(_in_brief(*item) for item in named.items())}"
            say(shorten(line, WIDTH, placeholder=" ...", break_on_hyphens=False))

    def close(self) -> None:
        BAR.erase()

    def _summary(self, running: Mapping[str, Status | None], elapsed: float) -> tuple[float, str]:
        """The share of the work that is done, and a line with the time left."""
        begun = 0.0
        for stage, status in running.items():
            if status:
                begun += self._work[stage] * status.share
            if status and status.resumed:
                self._resumed[stage] = self._work[stage] * status.resumed
        done = self._work_done + begun
        left = max(self._work_left - begun, 0)
        share = done / (done + left or 1)
        summary = f"{self._finished}/{len(self._work)} stages, {share:.0%} in {duration(elapsed)}"
        timed = done - sum(self._resumed.values())
        enough = timed >= LEAST_SHARE * (timed + left) or elapsed >= LONGEST_PAUSE_SECONDS
        if timed > 0 and enough and (seconds := self._seconds_left(timed, left, elapsed)) >= 0:
            summary += f", about {duration(seconds)} left"
        return share, summary

    def _seconds_left(self, timed: float, left: float, elapsed: float) -> float:
        """At the pace up to the last advance, since some stages tell of none until they end.

        Below 0 once they have taken longer than that.
        """
        if timed != self._advance[0]:
            self._advance = timed, elapsed
        advanced_at = self._advance[1]
        return advanced_at * left / timed - (elapsed - advanced_at)


def _in_full(stage: str, status: Status | None) -> str:
    return f"  {stage}: {status.text}" if status else f"  {stage}"


def _in_brief(stage: str, status: Status | None) -> str:
    return f"{stage} {status.share:.0%}" if status and status.share else stage
