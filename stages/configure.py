"""Check params.yaml, and write the settings and the code digests of every later stage."""

from pathlib import Path

import checkout  # noqa: F401

from aiayn.base import paths
from aiayn.base.digests import save_parsed
from aiayn.base.errors import clean_exit
from aiayn.base.files import write_json
from aiayn.base.progress import warn
from aiayn.base.watching import watch
from aiayn.experiment.params import params_sha256, read_params
from aiayn.experiment.plan import remove_leftovers
from aiayn.pipeline.cache import warn_of_a_lost_cache
from aiayn.pipeline.configure import model_sizes, resolve_file, trainings
from aiayn.pipeline.stage import all_digests

here = Path(__file__).resolve()

with clean_exit():
    if (here.parents[1] / "dvc.yaml").read_bytes() != Path("dvc.yaml").read_bytes():
        warn("dvc.yaml differs from the installed aiayn's. After an upgrade, run `aiayn init .`")
    warn_of_a_lost_cache()
    # Noted first: if an edit comes in between, the note is the older, and the edit is noticed.
    sha256 = params_sha256(read_params(paths.PARAMS))
    files = resolve_file(paths.PARAMS)
    named = [name for settings in files.values() for name in settings.get("files_sha256", ())]
    runs = trainings(files).values()
    own_code = {run.model.architecture: run.code_digest for run in runs if run.code_digest}
    files[paths.SIZES] = model_sizes(files)
    files[paths.SEEN] = {"params_sha256": sha256, "own_code": own_code}
    files |= all_digests(here.parent)
    save_parsed()
    for path, settings in files.items():
        write_json(path, settings)
    remove_leftovers()
    watch([*named, *(run.model.own_class[0] for run in runs if run.model.own_class)])
