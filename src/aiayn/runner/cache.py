"""Keeping the results that dvc.lock records within DVC's reach, before any stage is cleared.

DVC restores a stage from its run cache, and only if its cache has all of the stage's outputs.
`dvc pull` brings no run cache, `dvc gc` drops the outputs that git holds, and a cache can be lost.
After any of those, a setting that is changed and changed back would train everything again.

This uses parts of DVC that are no public API; see graph.py.
"""

from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml
from dvc.exceptions import DvcException
from dvc.repo import Repo
from dvc.stage.cache import _get_cache_hash

from aiayn.base import paths
from aiayn.base.files import write_text

_PERSISTING = ("configure", "ablation-table")  # DVC never restores these.


def keep_recorded_results() -> None:
    if not paths.DVC_LOCK.exists():
        return
    # DVC's own reader takes a second. Only hashes, paths and commands are needed here.
    recorded = yaml.load(paths.DVC_LOCK.read_bytes(), yaml.CSafeLoader) or {}
    with Repo() as repo:
        for name, entry in recorded.get("stages", {}).items():
            is_ours = str(entry["cmd"]).startswith(f"python {paths.STAGES}/")
            if is_ours and name not in _PERSISTING and _cache_outputs(repo, entry):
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
    key, value = _get_cache_hash(dict(entry), key=True), _get_cache_hash(entry)
    path = Path(repo.stage_cache._get_cache_path(key, value))
    if not path.exists():
        write_text(path, yaml.dump(entry, Dumper=yaml.CSafeDumper, sort_keys=False))
