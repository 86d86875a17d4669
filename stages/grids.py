"""Lay crossed settings out as grids, and measure their interactions."""

import checkout  # noqa: F401

from aiayn.base.stage import running_stage
from aiayn.studies.record import end_if_off, run_study
from aiayn.tracking.studies import track_study

with running_stage():
    end_if_off("grids")
    from aiayn.studies.grids import measure_grids

    run_study("grids", measure_grids)
    track_study("grids")
