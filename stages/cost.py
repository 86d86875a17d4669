"""Set counted FLOPs beside the paper's way of estimating them."""

import checkout  # noqa: F401

from aiayn.base.errors import clean_exit
from aiayn.studies.record import end_if_off, run_study
from aiayn.tracking.studies import track_study

with clean_exit():
    end_if_off("cost")
    from aiayn.studies.cost import measure_cost

    run_study("cost", measure_cost)
    track_study("cost")
