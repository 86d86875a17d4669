"""The folders that DVC or a stage clears, and keeping users' files out of harm's way.

The lines for `.outputs` in .dvcignore are the one list of the files that the stages write there.
"""

import hashlib
import re
import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from pathspec import GitIgnoreSpec

from aiayn.base import paths
from aiayn.base.errors import UserError
from aiayn.base.files import locate, read_json, visible
from aiayn.base.origin import TEMPLATE
from aiayn.base.skipping import SKIPPED
from aiayn.experiment.plan import FIRST_PAIR, Plan, read_plan
from aiayn.experiment.studies import MEASURED, PARSER, SHORT, SHORT_RUNS, TREES

_WATCHED = (
    paths.CORPORA,
    paths.ENCODED,
    paths.CHECKPOINTS,
    paths.MODELS,
    paths.PARSES,
    paths.TRANSLATIONS,
    paths.ENSEMBLES,
)
_NOTE = re.compile(rf'{{\s*"{SKIPPED}": "'.encode())  # of a failure, which DVC never records
_CURE = f"Move it out of {paths.WORK}/"


def cleared_folders(plan: Plan) -> list[Path]:
    """Those among the outputs in dvc.yaml that DVC deletes before it runs their stage."""
    runs = _run_names(plan)
    by_parent = {
        paths.CORPORA: [*plan.pairs, TREES],
        paths.ENCODED: [*plan.pairs, TREES, SHORT],
        paths.CHECKPOINTS: runs,
        paths.MODELS: runs,
        paths.TRANSLATIONS: [run for run in runs if run not in (*SHORT_RUNS, PARSER)],
        paths.ENSEMBLES: plan.pairs,
    }
    return [paths.PARSES, *(parent / name for parent, own in by_parent.items() for name in own)]


def protect_users_files(plan: Plan, named: Iterable[str]) -> None:
    """For `configure`, which DVC runs before it clears any other stage's outputs."""
    refuse_named(named, plan, roots={Path.cwd(), paths.project_root()})
    refuse_strangers(cleared_folders(plan))
    # A user's text can have our names. But `download` has written none before its first settings.
    for pair in plan.pairs:
        if not paths.config("download", pair).exists():
            _refuse_uncached(_files_in(paths.CORPORA / pair))
    for folder in _WATCHED:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / ".keep").touch()  # DVC warns of each empty folder.
    if not paths.WORK_LINK.is_symlink():
        paths.WORK_LINK.unlink(missing_ok=True)  # Some copies turn a link into a file.
        paths.WORK_LINK.symlink_to(paths.WORK, target_is_directory=True)


def refuse_named(names: Iterable[str], plan: Plan, roots: Collection[Path]) -> None:
    """Refuse a named file that lies among the stages' outputs, by whatever link it is reached."""
    folders = [*cleared_folders(plan), paths.CONFIGS, paths.RESULTS]
    outputs = {(root / folder).resolve(): folder for folder in folders for root in roots}
    for name in names:
        path = locate(name)
        for parent in (*path.resolve().parents, *path.absolute().parents):
            if folder := outputs.get(parent.resolve()):
                raise UserError(
                    f"{name} lies in {folder}, where the pipeline deletes and rewrites files. "
                    f"{_CURE}, and name it there."
                )


def refuse_strangers(folders: Iterable[Path]) -> None:
    """Refuse the files in these folders that no stage writes."""
    _refuse_uncached(file for folder in folders for file in _files_in(folder) if not _is_ours(file))


def _refuse_uncached(files: Iterable[Path]) -> None:
    """What DVC's cache holds, such as the output of another release, cannot be lost."""
    for file in files:
        if not _is_cached(file):
            raise UserError(
                f"{file} is not from this pipeline, and DVC would delete it with the outputs "
                f"around it. {_CURE}, or remove it."
            )


def _is_cached(file: Path) -> bool:
    with file.open("rb") as content:
        md5 = hashlib.file_digest(content, lambda: hashlib.md5(usedforsecurity=False))
    return bool(_dvc_cache(Path.cwd()).exists(md5.hexdigest()))


@cache
def _dvc_cache(project: Path) -> Any:
    from dvc.repo import Repo  # slow to import

    with Repo(str(project)) as repo:
        return repo.cache.local


def remove_old_configs(kept: Collection[Path]) -> None:
    """Those of runs and pairs that are no longer configured, or of an earlier release."""
    configured = {file.stem for file in paths.CONFIGS.glob("download/*.json")}
    configured |= {file.stem for file in paths.CONFIGS.glob("job/*.json")}
    for file in set(paths.CONFIGS.rglob("*.json")).difference(kept):
        if file.stem in configured or _is_disposable(file):
            file.unlink()


def remove_leftovers() -> None:
    """Remove the records of runs and pairs that are no longer configured; DVC's cache has them.

    No stage owns them, so a clone could not pull them, and would find the report stale.
    """
    plan = read_plan()
    names = {FIRST_PAIR, *plan.pairs, *_run_names(plan), *MEASURED}
    records = [*paths.RESULTS.glob("*.json"), *paths.RESULTS.glob("*.npz")]
    for record in (*records, *paths.RESULTS.glob("*/*.json")):
        if record.stem not in names and _is_disposable(record):
            record.unlink(missing_ok=True)
    for folder in (*paths.TRANSLATIONS.glob("*"), *paths.ENSEMBLES.glob("*")):
        if folder.name not in names and all(map(_is_disposable, _files_in(folder))):
            shutil.rmtree(folder, ignore_errors=True)


def remove_outputs(run: str) -> None:
    """Of a run that is no longer configured. A user's file stays, with its folder."""
    record = paths.record(run)
    results = [paths.result(step, run) for step in ("training", "averaging")]
    metrics = [paths.METRICS / f"{run}.json", paths.curves(run)]
    for file in (record, record.with_suffix(".npz"), *results, *metrics):
        file.unlink(missing_ok=True)
    for folder in (paths.CHECKPOINTS / run, paths.MODELS / run, paths.translations(run)):
        if all(map(_is_ours, _files_in(folder))):
            shutil.rmtree(folder, ignore_errors=True)


def _is_disposable(file: Path) -> bool:
    """Another stage may be removing the same files."""
    with suppress(FileNotFoundError):
        is_note = file.suffix == ".json" and _NOTE.match(file.read_bytes())
        return bool(is_note) or not visible([file]) or _is_cached(file)
    return True


def _run_names(plan: Plan) -> list[str]:
    return [*plan.by_name, *plan.left_out]


def _files_in(folder: Path) -> Iterator[Path]:
    return (path for path in folder.rglob("*") if path.is_file())


def _is_ours(file: Path) -> bool:
    """Or what an editor or a file browser has left behind."""
    is_listed = _hidden_from_dvc().match_file(paths.WORK_LINK / file.relative_to(paths.WORK))
    return is_listed and not (visible([file]) and _is_other_text(file))


def _is_other_text(file: Path) -> bool:
    """No pattern can know a pair's languages and test sets, so `test.hyp` would pass."""
    kind = file.parents[1]
    owner = file.parent.name
    if kind == paths.TRANSLATIONS and file.name.startswith("test-"):
        return file.stem not in {text.stem for text in paths.CORPORA.glob("*/test-*")}
    if kind != paths.CORPORA or owner == TREES:
        return False
    record = paths.result("corpus", owner)
    if record.exists() and (written := read_json(record).get("sha256")):
        return file.name not in written
    return file.suffix[1:] not in owner.split("-")


@cache
def _hidden_from_dvc() -> GitIgnoreSpec:
    return GitIgnoreSpec.from_lines((TEMPLATE / ".dvcignore").read_text("utf-8").splitlines())
