"""What stages tell the runner, and the progress that a command shows."""

import os
import pty
import subprocess
import sys
from collections import Counter
from contextlib import suppress

from aiayn.base.events import EVENTS_FOLDER, EventReader, Message

TELLING = """
from aiayn.base.errors import UserError, clean_exit
from aiayn.base.progress import notice, say, warn
with clean_exit():
    say("warning: only for the log")
    notice("two\\nlines, in Straße")
    for _ in range(200):
        warn(5000 * "long")
    raise UserError("Mend it.")
"""
COUNTING = """
import sys, time
from aiayn.base.progress import Progress, warn
with Progress("counting", "sheep", 4) as progress:
    for _ in range(2):
        time.sleep(0.3)
        progress.advance()
        warn("a wolf")
print("rich" in sys.modules)
"""


def test_the_events_of_several_processes_arrive_whole(tmp_path):
    environment = os.environ | {EVENTS_FOLDER: str(tmp_path)}
    command = [sys.executable, "-c", TELLING]
    ranks = [subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL) for _ in "abc"]
    reader = EventReader(tmp_path)
    events = []
    while any(rank.poll() is None for rank in ranks):
        events += reader.new_events()
    assert Counter(events + reader.new_events()) == {
        Message("notice", "two\nlines, in Straße"): 3,
        Message("warning", 5000 * "long"): 600,
        Message("error", "Mend it."): 3,
    }


def test_half_a_line_waits_for_its_end(tmp_path):
    line = '{"type": "Message", "level": "notice", "text": "whole"}\n'
    reader = EventReader(tmp_path)
    (tmp_path / "node-1.jsonl").write_text(line[:20])
    assert reader.new_events() == []
    (tmp_path / "node-1.jsonl").write_text(line)
    assert reader.new_events() == [Message("notice", "whole")]


def count_sheep(stderr):
    command = [sys.executable, "-c", COUNTING]
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "80"}
    return subprocess.run(command, env=environment, stdout=subprocess.PIPE, stderr=stderr)


def test_a_pipe_gets_no_bar_and_does_not_wait_for_rich():
    done = count_sheep(subprocess.PIPE)
    assert (done.stdout, done.stderr) == (b"False\n", 2 * b"warning: a wolf\n")


def test_a_terminal_gets_a_bar_that_makes_way_for_messages():
    ours, theirs = pty.openpty()
    count_sheep(theirs)
    os.close(theirs)
    shown = b""
    with suppress(OSError):
        while more := os.read(ours, 4096):
            shown += more
    os.close(ours)
    assert b"counting: 2/4 sheep" in shown
    assert shown.count(b"\x1b[2Kwarning: a wolf") == 2  # on a line that has been erased
    assert shown.rfind(b"\x1b[?25h") > shown.rfind(b"\x1b[?25l")  # The cursor is back.
