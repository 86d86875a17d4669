"""Check params.yaml, and write the settings of every later stage."""

from pathlib import Path

import checkout  # noqa: F401

from aiayn.base import paths
from aiayn.base.errors import clean_exit
from aiayn.base.files import write_json
from aiayn.base.origin import unchanged_code
from aiayn.base.plan import remove_leftovers
from aiayn.base.progress import warn
from aiayn.corpus.own import watch
from aiayn.settings.resolve import resolve_file

with clean_exit(), unchanged_code():
    shipped = Path(__file__).resolve().parents[1] / "dvc.yaml"
    if shipped.read_bytes() != Path("dvc.yaml").read_bytes():
        warn("dvc.yaml differs from the installed aiayn's. After an upgrade, run `aiayn init .`")
    files = resolve_file(paths.PARAMS)
    for path, settings in files.items():
        write_json(path, settings)
    remove_leftovers()
    watch(name for settings in files.values() for name in settings.get("files_sha256", ()))
