"""Lay crossed settings out as grids, and measure their interactions."""

import checkout  # noqa: F401

from aiayn.base.errors import clean_exit
from aiayn.studies.record import end_if_off, run_study
from aiayn.tracking.studies import track_study

with clean_exit():
    end_if_off("grids")
    from aiayn.studies.grids import measure_grids

    run_study("grids", measure_grids)
    track_study("grids")
