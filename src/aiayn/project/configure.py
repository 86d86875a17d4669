"""The work of the first stage: check params.yaml, and write what each later stage is to do."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import cache
from pathlib import Path

from aiayn.base import paths
from aiayn.base.digests import save_parsed, watch
from aiayn.base.errors import SettingError, UserError
from aiayn.base.files import write_json
from aiayn.base.user_code import UserCode
from aiayn.experiment.code import all_digests
from aiayn.experiment.migration import migrate_params
from aiayn.experiment.own_code import planned_digests, read_own_code
from aiayn.experiment.plan import Plan, Run
from aiayn.experiment.resolve import load_plan
from aiayn.experiment.tasks import task_files
from aiayn.models.settings import ModelSettings
from aiayn.project.held_out import fix_held_out
from aiayn.runner.outputs import protect_users_files, remove_leftovers, remove_old_configs
from aiayn.training.memory import Size, size_of
from aiayn.training.settings import section_of


def configure() -> None:
    if migrate_params(paths.PARAMS):
        raise UserError(f"DVC has read the old {paths.PARAMS}. Run the same command again.")
    plan = load_plan()
    sizes = {run.name: asdict(model_size(run, plan)) for run in plan.runs}
    for run in plan.runs:
        _require_functions(run, plan)
    from aiayn.runner.recovery import keep_recorded_results  # slow to import

    keep_recorded_results()
    protect_users_files(plan, named_files(plan))
    if fix_held_out(plan):
        plan = load_plan()
    own_code: dict[str, str | None] = {}
    for run in plan.runs:
        own_code |= planned_digests(run.training)
    files: dict[Path, object] = {**task_files(plan), **all_digests()}
    files[paths.PLAN] = asdict(plan)
    files[paths.SIZES] = sizes
    files[paths.SEEN] = {"params_sha256": plan.params_sha256, "own_code": own_code}
    save_parsed()
    remove_old_configs(kept=files)
    for path, content in files.items():
        write_json(path, content)
    remove_leftovers()
    watch(named_files(plan))


def named_files(plan: Plan) -> list[str]:
    """The user's own that the stages read: text, models to start from, and code."""
    names: list[str] = []
    for run in plan.runs:
        names += [*run.data.files_sha256, *(run.training.files_sha256 or ())]
        names += UserCode.read(*(own.file for own in run.training.own_names.values())).files
    return list(dict.fromkeys(names))


def model_size(run: Run, plan: Plan) -> Size:
    """Building a user's model now finds most mistakes in it before anything is trained."""
    vocab_size = run.data.subwords.vocab_size
    if folder := run.training.train.init_from:
        from aiayn.data.vocabulary import Vocabulary  # slow to import
        from aiayn.models.folder import locate_model

        vocab_size = len(Vocabulary.load(locate_model(folder)))
    with placed_errors(run, plan):
        return _size(run.training.model, vocab_size, read_own_code(run.training))


def _require_functions(run: Run, plan: Plan) -> None:
    """A mistyped name is refused now, and not when the run's turn comes."""
    for key, own in run.training.train.own_functions.items():
        with placed_errors(run, plan):
            read_own_code(run.training).function(key, own)


@contextmanager
def placed_errors(run: Run, plan: Plan) -> Iterator[None]:
    """Name the place in params.yaml that gives the run its failing code."""
    try:
        yield
    except SettingError as error:
        key = plan.key_for(run, error.key, section_of(error.key))
        raise SettingError(key, error.problem).in_file(paths.PARAMS) from None


@cache
def _size(model: ModelSettings, vocab_size: int, code: UserCode) -> Size:
    from aiayn.models.build import build_shell  # slow to import

    return size_of(build_shell(model, vocab_size, code), vocab_size)
