"""Time the four kinds of layer of Table 1. Nothing else should be running."""

import checkout  # noqa: F401

from aiayn.base.stage import running_stage
from aiayn.studies.record import end_if_off, run_study
from aiayn.tracking.studies import track_study

with running_stage():
    end_if_off("table1")
    from aiayn.compute.hardware import tune_process
    from aiayn.studies.table1 import measure_table1

    tune_process()
    run_study("table1", measure_table1)
    track_study("table1")
