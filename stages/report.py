"""Write the report: Tables 2 and 3, the studies' sections, the figures and the page."""

import checkout  # noqa: F401

from aiayn.base import paths
from aiayn.base.errors import clean_exit
from aiayn.base.origin import unchanged_code
from aiayn.base.plan import remove_leftovers
from aiayn.base.progress import say
from aiayn.metrics.results import load_results
from aiayn.reporting.report import write_report
from aiayn.tracking.results import log_everything
from aiayn.tracking.store import Store, forgiving

with clean_exit(), unchanged_code():
    remove_leftovers()
    results = load_results()
    folder = paths.REPORTS / results.label
    write_report(results, folder)
    say(f"The report is {folder / 'README.md'}")
    with forgiving():
        log_everything(Store())
