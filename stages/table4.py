"""Parse the dev and test sentences, repair the output and score it."""

import checkout  # noqa: F401

from aiayn.base import paths
from aiayn.base.stage import running_stage
from aiayn.studies.record import end_if_off, run_study
from aiayn.tracking.studies import track_study

with running_stage():
    end_if_off("table4", folders=[paths.PARSES])
    from aiayn.compute.hardware import tune_process
    from aiayn.studies.table4 import measure_table4

    tune_process()
    run_study("table4", measure_table4)
    track_study("table4")
