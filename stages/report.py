"""Write the report: Tables 2 and 3, the studies' sections, the figures and the page."""

import checkout  # noqa: F401

from aiayn.base import paths
from aiayn.base.errors import UserError
from aiayn.base.progress import say
from aiayn.runner.outputs import remove_leftovers
from aiayn.runner.stage import params_changed, running_stage
from aiayn.studies.report import report_on_work
from aiayn.tracking.results import logging_afterwards

with running_stage(), logging_afterwards():
    if params_changed():
        raise UserError(f"The results are not those of {paths.PARAMS} as it is now. Run again.")
    remove_leftovers()
    folder = report_on_work()
    say(f"The report is {folder / paths.WEBPAGE}, and README.md beside it.")
