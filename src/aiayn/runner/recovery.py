"""Mending DVC's own files: those that a crash has cut short, and a cache that lacks results.

DVC writes its files in place, so a kill or a full disk can damage them. Like graph.py, this uses
parts of DVC that are no public API.
"""

import json
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml
from dvc.exceptions import DvcException
from dvc.repo import Repo
from dvc.rwlock import RWLOCK_FILE
from dvc.schema import COMPILED_LOCKFILE_SCHEMA
from dvc.stage.cache import _get_cache_hash
from dvc.utils import strictyaml

from aiayn.base import paths
from aiayn.base.files import back_up, write_bytes, write_text
from aiayn.base.progress import say
from aiayn.runner.steps import CONFIGURE, REPORT, step_of


def mend_rwlock(repo: Any) -> None:
    """That file lists only what running commands are using. The caller holds `repo.lock`."""
    path = Path(repo.tmp_dir, RWLOCK_FILE)
    try:
        json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        path.unlink(missing_ok=True)


def mend_lock_file() -> bool:
    """Replace a damaged dvc.lock by the committed one, and return whether it was damaged.

    The stages that ended since that commit come back from DVC's run cache.
    """
    if not _is_cut_short(paths.DVC_LOCK):
        return False
    copy = back_up(paths.DVC_LOCK)
    committed = subprocess.run(["git", "show", f"HEAD:./{paths.DVC_LOCK}"], capture_output=True)
    write_bytes(paths.DVC_LOCK, committed.stdout)
    if _is_cut_short(paths.DVC_LOCK):  # There was none, or it is no better.
        paths.DVC_LOCK.unlink()
    say(f"{paths.DVC_LOCK} is damaged, and is made again from DVC's cache. It is kept as {copy}.")
    return True


def _is_cut_short(path: Path) -> bool:
    """A merge conflict is the user's to resolve."""
    if not path.exists() or b"\n<<<<<<< " in path.read_bytes():
        return False
    try:
        strictyaml.load(str(path), COMPILED_LOCKFILE_SCHEMA)
    except DvcException:
        return True
    return False


def keep_recorded_results() -> None:
    """Make sure that DVC can restore what dvc.lock records, before any stage is cleared.

    DVC restores a stage from its run cache, and only if its cache has all of the stage's outputs.
    `dvc pull` brings no run cache, `dvc gc` drops the outputs that git holds, and a cache can be
    lost. After any of those, a setting that is changed and changed back would train all again.
    """
    if not paths.DVC_LOCK.exists():
        return
    # DVC's own reader takes a second. Only hashes, paths and commands are needed here.
    recorded = yaml.load(paths.DVC_LOCK.read_bytes(), yaml.CSafeLoader) or {}
    with Repo() as repo:
        for entry in recorded.get("stages", {}).values():
            # The outputs of these two persist, and DVC never restores such a stage.
            if step_of(entry["cmd"]) in (None, CONFIGURE, REPORT):
                continue
            if _cache_outputs(repo, entry):
                _add_to_run_cache(repo, entry)


def _cache_outputs(repo: Any, entry: dict[str, Any]) -> bool:
    """Copy in those that the cache lacks and the workspace has. Return whether it has all now."""

    def has_all() -> bool:
        return all(Path(repo.cache.local.oid_to_path(o["md5"])).exists() for o in entry["outs"])

    if has_all():
        return True
    if not all(Path(out["path"]).exists() for out in entry["outs"]):
        return False
    for out in repo.stage_cache._create_stage(entry, repo.root_dir).outs:
        with suppress(DvcException):
            if not out.changed_cache() or out.changed_checksum():
                continue
            if Path(out.def_path).is_relative_to(paths.WORK):
                out.commit()
            else:  # Git's file must not become a read-only link.
                with repo.stage_cache._cache_type_copy():
                    out.commit()
    return has_all()


def _add_to_run_cache(repo: Any, entry: dict[str, Any]) -> None:
    key = _get_cache_hash(dict(entry), key=True)
    value = _get_cache_hash(entry)
    path = Path(repo.stage_cache._get_cache_path(key, value))
    if not path.exists():
        write_text(path, yaml.dump(entry, Dumper=yaml.CSafeDumper, sort_keys=False))
