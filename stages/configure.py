"""Check params.yaml, and write the settings of every later stage."""

import checkout  # noqa: F401

from aiayn.base import paths
from aiayn.base.errors import SettingError, UserError, clean_exit
from aiayn.base.files import write_json
from aiayn.base.origin import unchanged_code
from aiayn.settings.params import read_params
from aiayn.settings.resolve import resolve

with clean_exit(), unchanged_code():
    try:
        files = resolve(read_params(paths.PARAMS))
    except SettingError as error:
        raise UserError(f"{paths.PARAMS}: {error}") from None
    for path, settings in files.items():
        write_json(path, settings)
