"""Write the report: Tables 2 and 3, the studies' sections, the figures and the page."""

import checkout  # noqa: F401

from aiayn.base import paths
from aiayn.base.errors import UserError
from aiayn.base.progress import say
from aiayn.experiment.plan import remove_leftovers
from aiayn.experiment.results import load_results
from aiayn.pipeline.stage import params_changed, running_stage
from aiayn.report.write import write_report
from aiayn.studies.sections import write_studies
from aiayn.tracking.results import log_everything
from aiayn.tracking.store import Store, forgiving

with running_stage():
    if params_changed():
        raise UserError(f"The results are not those of {paths.PARAMS} as it is now. Run again.")
    remove_leftovers()
    results = load_results()
    folder = paths.REPORTS / results.label
    write_report(results, folder, write_studies(results, folder))
    say(f"The report is {folder / 'README.md'}")
    with forgiving():
        log_everything(Store())
