"""Encode the first pair's short sentences, for the study of extrapolation."""

import checkout  # noqa: F401

from aiayn.base import paths
from aiayn.base.files import read_json
from aiayn.base.progress import warn
from aiayn.base.skipping import skip, skip_with
from aiayn.base.stage import running_stage
from aiayn.studies.record import NothingToMeasure
from aiayn.studies.settings import SHORT
from aiayn.studies.short import prepare_short

config, out = paths.config("studies", SHORT), paths.ENCODED / SHORT

with running_stage():
    skip_with([config], [out])
    try:
        prepare_short(**read_json(config), out=out)
    except NothingToMeasure as reason:
        warn(f"The study extrapolation is left out. {reason}")
        skip(str(reason), [out])
