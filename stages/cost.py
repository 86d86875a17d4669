"""Set counted FLOPs beside the paper's way of estimating them."""

import checkout  # noqa: F401

from aiayn.base.stage import running_stage
from aiayn.studies.record import end_if_off, run_study
from aiayn.tracking.studies import track_study

with running_stage():
    end_if_off("cost")
    from aiayn.studies.cost import measure_cost

    run_study("cost", measure_cost)
    track_study("cost")
