"""Check params.yaml, and write the settings and the code digests of every later stage."""

from pathlib import Path

import checkout  # noqa: F401

from aiayn.base import paths
from aiayn.base.digests import code_digests, save_parsed
from aiayn.base.errors import clean_exit
from aiayn.base.files import visible, write_json
from aiayn.base.params import params_sha256, read_params
from aiayn.base.plan import remove_leftovers
from aiayn.base.progress import warn
from aiayn.corpus.own import watch
from aiayn.pipeline.cache import warn_of_a_lost_cache
from aiayn.settings.resolve import resolve_file

here = Path(__file__).resolve()

with clean_exit():
    if (here.parents[1] / "dvc.yaml").read_bytes() != Path("dvc.yaml").read_bytes():
        warn("dvc.yaml differs from the installed aiayn's. After an upgrade, run `aiayn init .`")
    warn_of_a_lost_cache()
    # Noted first: if an edit comes in between, the note is the older, and the edit is noticed.
    seen = {"params_sha256": params_sha256(read_params(paths.PARAMS))}
    files = resolve_file(paths.PARAMS) | {paths.SEEN: seen}
    for script in visible(here.parent.glob("*.py")):
        if script.stem not in ("checkout", here.stem):
            files[paths.config("code", script.stem)] = code_digests(script)
    save_parsed()
    for path, settings in files.items():
        write_json(path, settings)
    remove_leftovers()
    watch(name for settings in files.values() for name in settings.get("files_sha256", ()))
