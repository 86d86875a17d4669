"""The time left, by a clock that the test sets."""

import pytest

from aiayn.base.events import EVENTS_FOLDER, EventReader
from aiayn.base.progress import Progress, duration
from aiayn.runner.display import Display


@pytest.mark.parametrize(
    ("resumed_at", "during", "after"),
    [
        (0, "5% in 60 s, about 19.0 min left", "50% in 10.0 min, about 10.0 min left"),
        (80, "45% in 60 s, about 11.0 min left", "50% in 2.0 min, about 10.0 min left"),
    ],
)
def test_steps_from_before_a_stop_do_not_count_towards_the_pace(
    resumed_at, during, after, tmp_path, monkeypatch, capsys
):
    """Two trainings of 100 steps, one after the other, at 6 seconds a step."""
    now = 0
    monkeypatch.setattr("time.monotonic", lambda: now)
    monkeypatch.setenv(EVENTS_FOLDER, str(tmp_path))
    display = Display({"a": 1, "b": 1})
    progress = Progress("a", "steps", 100, resumed_at)

    now = 60
    progress.advance(10)
    [status] = EventReader(tmp_path).new_events()
    display.show({"a": status}, {})
    assert f"0/2 stages, {during}" in capsys.readouterr().err

    now = 6 * (100 - resumed_at)
    display.count("a", ran=True)
    display.show({"b": None}, {})
    assert f"1/2 stages, {after}" in capsys.readouterr().err


def test_the_time_left_does_not_grow_in_a_stage_that_tells_of_no_progress(monkeypatch, capsys):
    now = 0
    monkeypatch.setattr("time.monotonic", lambda: now)
    display = Display({"average": 1, "evaluate": 9})
    now = 20
    display.count("average", ran=True)
    for seconds, text in [(20, ", about 3.0 min left"), (80, ", about 2.0 min left"), (300, "")]:
        now = seconds
        display.show({"evaluate": None}, {})
        assert capsys.readouterr().err.endswith(f"{duration(now)}{text}: evaluate\n")
