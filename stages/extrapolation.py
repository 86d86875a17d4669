"""Score the models that saw only short sentences, by length."""

import checkout  # noqa: F401

from aiayn.base import paths
from aiayn.base.stage import running_stage
from aiayn.studies.record import end_if_off, run_study
from aiayn.studies.settings import SHORT_RUNS
from aiayn.tracking.studies import track_study

with running_stage():
    end_if_off("extrapolation", inputs=[paths.MODELS / run for run in SHORT_RUNS.values()])
    from aiayn.compute.hardware import tune_process
    from aiayn.studies.extrapolation import measure_extrapolation

    tune_process()
    run_study("extrapolation", measure_extrapolation)
    track_study("extrapolation")
