"""DVC's stages, driven from one process: the steps of `dvc repro`, with the running left out.

`dvc repro` reads the whole pipeline when it starts, and rewrites dvc.lock after every stage. Both
take longer the more stages there are. Here the pipeline is read once, and dvc.lock is written now
and then. A stage that has finished in between is in DVC's run cache, so a crash does not lose it.
"""

import logging
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import networkx as nx
from dvc.exceptions import DvcException
from dvc.repo import Repo
from dvc.repo.reproduce import get_active_graph
from dvc.rwlock import rwlock
from dvc.stage.cache import RunCacheNotFoundError
from dvc.stage.run import prepare_kwargs
from dvc.utils.serialize import YAMLFileCorruptedError

from aiayn.base.errors import UserError
from aiayn.pipeline.worker import Command

LOCK_FILE_SECONDS = 30
LOCK_FILE_SHARE = 0.02  # of the time, at most


@contextmanager
def open_pipeline(explain: Callable[[], None]) -> Iterator["Pipeline"]:
    """If DVC cannot read it, `explain` may raise an error that says more than DVC's."""
    logging.getLogger("dvc").setLevel(logging.ERROR)
    try:
        with Repo(_wait_for_lock=True) as repo, repo.scm_context(quiet=True):
            try:
                pipeline = Pipeline(repo)
            except DvcException:
                explain()
                raise
            with closing(pipeline):
                yield pipeline
    except YAMLFileCorruptedError as error:
        cure = "If a value in {} or [] holds a colon, put it in quotes."
        raise UserError(f"DVC cannot go on: {error}. {cure}") from None
    except DvcException as error:
        raise UserError(f"DVC cannot go on: {error}") from None


class Pipeline:
    """Stages go by their names. In `graph`, an edge leads from a stage to one that needs it."""

    def __init__(self, repo: Any) -> None:
        self._repo = repo
        with repo.lock:
            needs = get_active_graph(repo.index.graph)
        self._stages = {stage.addressing: stage for stage in needs}
        self.graph: nx.DiGraph[str] = nx.DiGraph()
        self.graph.add_nodes_from(self._stages)
        self.graph.add_edges_from((b.addressing, a.addressing) for a, b in needs.edges)
        self._claims: dict[str, ExitStack] = {}
        self._unwritten: list[Any] = []
        self._next_write = time.monotonic() + LOCK_FILE_SECONDS

    def outputs(self, name: str) -> list[Path]:
        return [Path(out.def_path) for out in self._stages[name].outs]

    def is_stale(self, name: str) -> bool:
        """Outputs that are whole, and missing only from DVC's cache, are put back into it."""
        with self._repo.lock:
            stage = self._stages[name]
            if not stage.changed():
                return False
            if stage.always_changed or stage.is_callback or any(stage.changed_entries()):
                return True
            stage.commit()
            return False

    def begin(self, name: str) -> Command | None:
        """Clear a stale stage's outputs. Return what to run, unless DVC's cache had the result."""
        stage = self._stages[name]
        with self._repo.lock:
            if stage.frozen or not stage.cmd:  # Data that the user has added, for example.
                if stage.reproduce():
                    self._unwritten.append(stage)
                return None
            stage.remove_outs()
            try:
                self._repo.stage_cache.restore(stage)
            except RunCacheNotFoundError:
                stage.save_deps()  # Refuses a missing one.
                self._claim(name)
                lines = stage.cmd if isinstance(stage.cmd, list) else stage.cmd.splitlines()
                return Command(lines, stage.wdir, prepare_kwargs(stage)["env"])
            self._record(stage)
            return None

    def end(self, name: str, succeeded: bool) -> None:
        """After the command from `begin`."""
        with self._repo.lock:
            self._claims.pop(name).close()
            if succeeded:
                self._record(self._stages[name])
        if time.monotonic() >= self._next_write:
            self.write_lock_file()

    def write_lock_file(self) -> None:
        started, by_file = time.monotonic(), defaultdict(list)
        for stage in self._unwritten:
            by_file[stage.dvcfile].append(stage)
        with self._repo.lock:
            for file, stages in by_file.items():
                file.dump_stages(stages, update_pipeline=False)
        self._unwritten.clear()
        seconds = time.monotonic() - started
        self._next_write = started + max(LOCK_FILE_SECONDS, seconds / LOCK_FILE_SHARE)

    def close(self) -> None:
        for claim in self._claims.values():
            claim.close()
        self.write_lock_file()

    def _claim(self, name: str) -> None:
        """As DVC does, so that its other commands keep off the files of a running stage."""
        stage, repo = self._stages[name], self._repo
        read, written = ([item.fs_path for item in items] for items in (stage.deps, stage.outs))
        hardlink = repo.config["core"].get("hardlink_lock", False)
        lock = rwlock(repo.tmp_dir, repo.fs, " ".join(sys.argv), read, written, hardlink)
        self._claims[name] = ExitStack()
        self._claims[name].enter_context(lock)

    def _record(self, stage: Any) -> None:
        cacheable = all(out.use_cache or out.is_metric or out.is_plot for out in stage.outs)
        stage.save(run_cache=cacheable)
        stage.commit()
        stage.cmd_changed = False
        self._unwritten.append(stage)
