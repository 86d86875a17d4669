"""Compare the rows that attend within a window with the base."""

import checkout  # noqa: F401

from aiayn.base.stage import running_stage
from aiayn.studies.record import end_if_off, run_study
from aiayn.tracking.studies import track_study

with running_stage():
    end_if_off("restricted")
    from aiayn.studies.restricted import measure_restricted

    run_study("restricted", measure_restricted)
    track_study("restricted")
