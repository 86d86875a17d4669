"""Judge the paper's six claims about Table 3."""

import checkout  # noqa: F401

from aiayn.base.stage import running_stage
from aiayn.studies.record import end_if_off, run_study
from aiayn.tracking.studies import track_study

with running_stage():
    end_if_off("claims")
    from aiayn.studies.claims import judge_claims

    run_study("claims", judge_claims)
    track_study("claims")
