"""DVC's stages, driven from one process: the steps of `dvc repro`, with the running left out.

`dvc repro` reads the whole pipeline when it starts, and rewrites dvc.lock after every stage. Both
take longer the more stages there are. Here the pipeline is read once, and dvc.lock is written now
and then. A stage that has finished in between is in DVC's run cache, so a crash does not lose it.
"""

import logging
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import networkx as nx
from dvc.dvcfile import ProjectFile
from dvc.exceptions import DvcException
from dvc.repo import Repo
from dvc.repo.reproduce import get_active_graph
from dvc.rwlock import rwlock
from dvc.stage.cache import RunCacheNotFoundError
from dvc.stage.run import prepare_kwargs
from dvc.stage.serialize import to_lockfile
from dvc.utils.serialize import YAMLFileCorruptedError, dumps_yaml, parse_yaml_for_update

from aiayn.base import paths
from aiayn.base.errors import UserError
from aiayn.base.files import write_text
from aiayn.runner.executor import Command
from aiayn.runner.recovery import mend_lock_file, mend_rwlock
from aiayn.runner.steps import Steps, step_of

LOCK_FILE_SECONDS = 30
LOCK_FILE_SHARE = 0.02  # of the time, at most


@contextmanager
def open_pipeline(explain: Callable[[], object]) -> Iterator["Pipeline"]:
    """If DVC cannot read it, `explain` may raise an error that says more than DVC's."""
    logging.getLogger("dvc").setLevel(logging.ERROR)
    try:
        with Repo(_wait_for_lock=True) as repo, repo.scm_context(quiet=True):
            with repo.lock:
                mend_rwlock(repo)
            try:
                pipeline = _read_pipeline(repo)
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


def forget_runs(runs: Collection[str]) -> None:
    """DVC keeps a stage in dvc.lock for ever, long after params.yaml has lost its run."""
    path = paths.DVC_LOCK
    with Repo(_wait_for_lock=True) as repo, repo.lock:
        mend_lock_file()
        content = parse_yaml_for_update(path.read_text("utf-8") if path.exists() else "", path)
        stages = content.get("stages", {})
        steps = {name: step_of(stage["cmd"]) for name, stage in stages.items()}
        if gone := [name for name, step in steps.items() if step and step.run in runs]:
            for name in gone:
                del stages[name]
            write_text(path, dumps_yaml(content))


def _read_pipeline(repo: Any) -> "Pipeline":
    try:
        return Pipeline(repo)
    except DvcException:
        if not mend_lock_file():
            raise
        return Pipeline(repo)


class Pipeline:
    """Stages go by their names. In `graph`, an edge leads from a stage to one that needs it."""

    def __init__(self, repo: Any) -> None:
        self._repo = repo
        with repo.lock:
            needs = get_active_graph(repo.index.graph)
        self._stages = {stage.addressing: stage for stage in needs}
        self.steps: Steps = {
            name: step_of(stage.cmd) if stage.wdir == repo.root_dir else None
            for name, stage in self._stages.items()
        }
        self.graph: nx.DiGraph[str] = nx.DiGraph()
        self.graph.add_nodes_from(self._stages)
        self.graph.add_edges_from((b.addressing, a.addressing) for a, b in needs.edges)
        self._running: set[str] = set()
        self._claim = ExitStack()
        self._unwritten: list[Any] = []
        self._next_write = time.monotonic() + LOCK_FILE_SECONDS

    def outputs(self, name: str) -> list[Path]:
        """From the project's folder, whatever the stage's own is."""
        return self._within_project(self._stages[name].outs)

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
            with suppress(RunCacheNotFoundError):
                self._repo.stage_cache.restore(stage)
                self._record(stage)
                return None
        return self.go_on(name)

    def go_on(self, name: str) -> Command:
        """Like `begin`, but for a stage that is under way: its outputs stay."""
        stage = self._stages[name]
        with self._repo.lock:
            stage.save_deps()  # Refuses a missing one.
            self._claim_files_of(self._running | {name})
        return Command(
            lines=stage.cmd if isinstance(stage.cmd, list) else stage.cmd.splitlines(),
            folder=stage.wdir,
            environment=prepare_kwargs(stage)["env"],
            step=self.steps[name],
            inputs=[str(path) for path in self._within_project(stage.deps)],
            outputs=[str(path) for path in self.outputs(name)],
        )

    def end(self, name: str, succeeded: bool) -> None:
        """After the command from `begin`."""
        with self._repo.lock:
            self._claim_files_of(self._running - {name})
            if succeeded:
                self._record(self._stages[name])

    def write_lock_file_if_due(self) -> None:
        if self._unwritten and time.monotonic() >= self._next_write:
            self._write_lock_file()

    def close(self) -> None:
        self._claim.close()
        self._write_lock_file()

    def _within_project(self, files: list[Any]) -> list[Path]:
        own = (file.fs_path for file in files if file.is_in_repo)
        return [Path(path).relative_to(self._repo.root_dir) for path in own]

    def _write_lock_file(self) -> None:
        started = time.monotonic()
        by_file = defaultdict(list)
        for stage in self._unwritten:
            by_file[stage.dvcfile].append(stage)
        with self._repo.lock:
            for file, stages in by_file.items():
                if isinstance(file, ProjectFile):
                    self._add_to_lock_file(Path(file.path).with_suffix(".lock"), stages)
                else:  # The user's own, from `dvc add`.
                    file.dump_stages(stages, update_pipeline=False)
        self._unwritten.clear()
        seconds = time.monotonic() - started
        self._next_write = started + max(LOCK_FILE_SECONDS, seconds / LOCK_FILE_SHARE)

    def _add_to_lock_file(self, path: Path, stages: list[Any]) -> None:
        """DVC would write in place, and leave the file empty if the disk were full."""
        content = parse_yaml_for_update(path.read_text("utf-8") if path.exists() else "", path)
        content.setdefault("schema", "2.0")
        for stage in stages:
            content.setdefault("stages", {}).update(to_lockfile(stage))
        write_text(path, dumps_yaml(content))
        self._repo.scm_context.track_file(str(path))

    def _claim_files_of(self, names: set[str]) -> None:
        """As DVC does, so that its other commands keep off the files of the running stages.

        It is one claim for all of them, since DVC does not count a process's claims on a file.
        """
        repo = self._repo
        stages = [self._stages[name] for name in names]
        read = [dep.fs_path for stage in stages for dep in stage.deps]
        written = [out.fs_path for stage in stages for out in stage.outs]
        hardlink = repo.config["core"].get("hardlink_lock", False)
        self._claim.close()
        self._claim.enter_context(
            rwlock(repo.tmp_dir, repo.fs, " ".join(sys.argv), read, written, hardlink)
        )
        self._running = names

    def _record(self, stage: Any) -> None:
        cacheable = all(out.use_cache or out.is_metric or out.is_plot for out in stage.outs)
        stage.save(run_cache=cacheable)
        stage.commit()
        stage.cmd_changed = False
        self._unwritten.append(stage)
