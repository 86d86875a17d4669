"""The studies, in the order of their sections. Each is a module with three names:

- `TITLE`, of its section.
- `measure(results) -> Measured`, which may raise `NothingToMeasure`. If the study opens a model or
  uses a clock, it takes `StudyInputs` instead, and a stage of its own calls it and keeps a record.
- `section(measured, results) -> Section`.
"""

import re
from types import ModuleType

from aiayn.base.errors import UserError
from aiayn.base.skipping import LEFT_OUT, MISSING, Failure
from aiayn.experiment.studies import MEASURED, switched_off
from aiayn.results.record import Measured, NothingToMeasure
from aiayn.results.results import Results
from aiayn.studies import (
    claims,
    cost,
    extrapolation,
    grids,
    headline,
    restricted,
    scaling,
    since_2017,
    table1,
    table4,
    variants,
)

MODULES: dict[str, ModuleType] = {  # by their switches in `StudySettings`
    "headline": headline,
    "scaling": scaling,
    "since_2017": since_2017,
    "claims": claims,
    "variants": variants,
    "grids": grids,
    "extrapolation": extrapolation,
    "restricted": restricted,
    "table1": table1,
    "cost": cost,
    "table4": table4,
}


def measure_all(results: Results) -> dict[str, Measured | Failure]:
    return {name: measure(name, results) for name in MODULES}


def measure(name: str, results: Results) -> Measured | Failure:
    """A study's figures, from its record or from those of the runs. Or else why it has none."""
    if name in results.plan.studies_left_out:
        return Failure(LEFT_OUT, results.plan.studies_left_out[name])
    if not getattr(results.plan.studies, name):  # A stored plan may be older than the study.
        return Failure(LEFT_OUT, switched_off(name))
    if name in MEASURED:
        return _recorded(name, results)
    if results.plan.base.name not in results.by_name:
        return Failure(MISSING, f"{results.plan.base.name} has no score.")
    try:
        return MODULES[name].measure(results)
    except NothingToMeasure as reason:
        return Failure(LEFT_OUT, str(reason))


def _recorded(name: str, results: Results) -> Measured | Failure:
    record = results.studies.get(name, Failure(MISSING, "It has no record."))
    if isinstance(record, Failure):
        return record
    # A record may have come from elsewhere, and each of its tables is written under its name.
    if not all(re.fullmatch(r"[\w-]+", table) for table in record.measured.tables):
        raise UserError(f"The study {name} has a table whose name is no file's.")
    return record.measured
