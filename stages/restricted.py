"""Compare the rows that attend within a window with the base."""

import checkout  # noqa: F401

from aiayn.base.errors import clean_exit
from aiayn.studies.record import end_if_off, run_study
from aiayn.tracking.studies import track_study

with clean_exit():
    end_if_off("restricted")
    from aiayn.studies.restricted import measure_restricted

    run_study("restricted", measure_restricted)
    track_study("restricted")
