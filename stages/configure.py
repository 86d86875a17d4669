"""Check params.yaml, and write the settings and the code digests of every later stage."""

from pathlib import Path

import checkout  # noqa: F401

from aiayn.base import paths
from aiayn.base.digests import save_parsed, watch
from aiayn.base.errors import clean_exit
from aiayn.base.files import write_json
from aiayn.experiment.params import params_sha256, read_params
from aiayn.pipeline.cache import keep_recorded_results
from aiayn.pipeline.configure import model_sizes, named_files, resolve_file, trainings
from aiayn.pipeline.held_out import fix_held_out
from aiayn.pipeline.outputs import protect_users_files, remove_leftovers, remove_old_configs
from aiayn.pipeline.scaffold import require_current_stages
from aiayn.pipeline.stage import all_digests

here = Path(__file__).resolve()

with clean_exit():
    require_current_stages(here.parents[1] / "dvc.yaml", Path("dvc.yaml"))
    # Noted first: if an edit comes in between, the note is the older, and the edit is noticed.
    sha256 = params_sha256(read_params(paths.PARAMS))
    files = resolve_file(paths.PARAMS)
    named = named_files(files)
    keep_recorded_results()
    protect_users_files(files[paths.PLAN], named)
    if fix_held_out(files):
        files = resolve_file(paths.PARAMS)
    runs = trainings(files).values()
    own_code = {run.model.architecture: run.code_digest for run in runs if run.code_digest}
    files[paths.SIZES] = model_sizes(files)
    files[paths.SEEN] = {"params_sha256": sha256, "own_code": own_code}
    files |= all_digests(here.parent)
    save_parsed()
    remove_old_configs(kept=files)
    for path, settings in files.items():
        write_json(path, settings)
    remove_leftovers()
    watch(named)
