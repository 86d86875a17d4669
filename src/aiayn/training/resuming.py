"""The folder `.resume/`: where a training goes on from, after a crash or when it is made longer.

A training lives in `<run>-<hash>` until DVC has recorded it. It cannot live among the stage's
outputs: DVC deletes those before every run, and if told to keep them would hand one setting's
checkpoints to another. Nor can the folder go when the stage ends, as DVC then takes minutes to hash
large checkpoints, and a crash in that time would lose the whole run.

A finished training's last state stays in `finished/<run>/`, under a hash of all that decides its
weights but its length. It serves when `train.steps` is raised.
"""

from __future__ import annotations

import hashlib
import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict

from filelock import FileLock, Timeout

from aiayn.base import paths
from aiayn.base.digests import Digests
from aiayn.base.errors import UserError
from aiayn.base.files import json_sha256, link_or_copy, read_json, visible, write_json
from aiayn.base.progress import notice, warn
from aiayn.base.resources import file_lock
from aiayn.models.folder import checkpoint_path, checkpoint_steps
from aiayn.training.checkpoints import needed_steps, state_paths
from aiayn.training.record import History
from aiayn.training.schedule import Schedule
from aiayn.training.settings import BOOKKEEPING, RunSettings, TrainingSettings

if TYPE_CHECKING:  # The runner calls `remove_recorded`, without torch.
    from aiayn.training.ranks import Ranks

START = "start.json"
RECORD = "record.json"  # of a finished training; the stage's own is a copy of it
FINISHED = "finished"
COURSE = "course"  # a further key in the START of a finished training
STATES_A_RUN = 3  # so that an experiment or two do not displace the run's own


class Start(TypedDict):
    """How a training began."""

    id: str
    threads: int
    ranks: int
    precision: str


@contextmanager
def claim_folder(
    run: str, folder: Path, threads: int, ranks: Ranks, precision: str, begin: Callable[[], None]
) -> Iterator[Start]:
    """Hold `folder` for this training. Yield how it began, now or in an earlier process.

    If it has no checkpoint yet, `begin` may put one there.
    """
    with ExitStack() as held:
        if ranks.leads:
            remove_recorded(folder.parent)
            waiting = f"{run}: waiting for another process that has the same settings"
            held.enter_context(file_lock(lock_of(folder), waiting, lambda: ranks.broadcast(False)))
            start = Start(
                id=uuid.uuid4().hex, threads=threads, ranks=ranks.count, precision=precision
            )
            with suppress(UserError):
                earlier = read_json(folder / START)
                if checkpoint_steps(folder):
                    start = earlier
                else:
                    start["id"] = earlier["id"]
            write_json(folder / START, start)
            if not checkpoint_steps(folder):
                begin()
        # The lock may take days, and NCCL ends any one wait after ten minutes.
        while not ranks.broadcast(True):
            pass
        if not (folder / START).exists():
            raise UserError(
                f"Rank {ranks.rank} cannot see {folder}. Every machine needs the same checkout, "
                "on a shared file system."
            )
        yield read_json(folder / START)


def fingerprint(settings: dict[str, Any], data_sha256: dict[str, str], code: Digests | None) -> str:
    return json_sha256([settings, data_sha256, code])


def remove_recorded(root: Path, dvc_lock: Path = paths.DVC_LOCK) -> None:
    """Remove the finished trainings whose records DVC has taken into its cache."""
    recorded = dvc_lock.read_bytes() if dvc_lock.exists() else b""
    for record in root.glob(f"*/{RECORD}"):
        with suppress(Timeout, FileNotFoundError), FileLock(lock_of(record.parent), timeout=0):
            md5 = hashlib.md5(record.read_bytes(), usedforsecurity=False).hexdigest()
            if md5.encode() in recorded:
                # Renamed first, so that a crash cannot leave half a training to resume from.
                record.parent.rename(root / f".old-{uuid.uuid4().hex}")
    for folder in root.glob(".old-*"):
        shutil.rmtree(folder, ignore_errors=True)


def lock_of(folder: Path) -> Path:
    return Path(f"{folder}.lock")


def state_stem(
    root: Path, run: str, config: RunSettings, data_sha256: dict[str, str], code: Digests | None
) -> Path:
    """Each length's state lies beside this path, with `-<step>` added to its name."""
    endless = replace(config.train, steps=1, **dict.fromkeys(BOOKKEEPING, 1))  # type: ignore[arg-type]
    key = fingerprint(replace(config, train=endless).to_json(), data_sha256, code)
    return root / FINISHED / run / key[:16]


def keep_state(
    folder: Path, s: TrainingSettings, schedule: Schedule, step: int, stem: Path
) -> None:
    """`folder` holds a training that has just ended at `step`."""
    draft = stem.with_name(f".{folder.name}")
    state = Path(f"{stem}-{step}")
    shutil.rmtree(draft, ignore_errors=True)
    write_json(draft / START, read_json(folder / START) | {COURSE: _course(s, schedule, step)})
    weights = (checkpoint_path(folder, saved) for saved in checkpoint_steps(folder))
    for path in (*weights, *state_paths(folder, step)):
        link_or_copy(path, draft / path.name)
    with suppress(OSError):  # Another experiment may be doing the same.
        shutil.rmtree(state, ignore_errors=True)
        draft.rename(state)
        newest_first = sorted(visible(stem.parent.iterdir()), key=lambda p: -p.stat().st_mtime_ns)
        for old in newest_first[STATES_A_RUN:]:
            shutil.rmtree(old)


def take_up_state(
    run: str, stem: Path, s: TrainingSettings, schedule: Schedule, folder: Path
) -> None:
    """Put the end of the longest shorter run into `folder`, as a checkpoint of this one."""
    ends = (int(path.name.partition("-")[2]) for path in stem.parent.glob(f"{stem.name}-*"))
    last = max((step for step in ends if step < s.steps), default=0)
    if not last:
        return
    state = Path(f"{stem}-{last}")
    optimizer_path, history_path = state_paths(state, last)
    try:
        history: History = read_json(history_path)
        start = read_json(state / START)
        course = start.pop(COURSE)
        _require_same_course(s, course, _course(s, schedule, last))
        if last % s.validate_every:  # It was validated only for being the last.
            history["curve"][-1].pop("dev_ppl", None)
            history["curve"][-1].pop("dev_bleu", None)
        if course["validate_every"] != s.validate_every:  # That decides the sample for BLEU.
            for point in history["curve"]:
                point.pop("dev_bleu", None)
        if missing := sorted(needed_steps(s, history) - set(checkpoint_steps(state))):
            raise UserError(
                f"averaging may need a checkpoint at step {missing[0]:,}, which was not kept."
            )
        steps = sorted({*needed_steps(s, history), last})
        for path in (optimizer_path, *(checkpoint_path(state, step) for step in steps)):
            (folder / path.name).unlink(missing_ok=True)
            link_or_copy(path, folder / path.name)
    except (UserError, FileNotFoundError) as error:
        warn(f"{run} starts afresh, and not from its finished step {last:,}: {error}")
        return
    write_json(folder / START, start | {"id": read_json(folder / START)["id"]})
    write_json(folder / history_path.name, history)
    notice(f"{run}: taking the finished training of {last:,} steps, to go on to {s.steps:,}")


def _course(s: TrainingSettings, schedule: Schedule, last: int) -> dict[str, Any]:
    """What a run's length may change in its first `last` steps."""
    rates = json_sha256([schedule(step) for step in range(1, last + 1)])
    return {"rates_sha256": rates, "validate_every": s.validate_every}


def _require_same_course(
    s: TrainingSettings, shorter: dict[str, Any], longer: dict[str, Any]
) -> None:
    if shorter["rates_sha256"] != longer["rates_sha256"]:
        raise UserError("its learning rates were not those that the longer run begins with.")
    for key, own in s.own_functions.items():
        if key != "schedule":
            raise UserError(f"{own} may have done otherwise, had it known of more steps.")
    if s.patience and shorter["validate_every"] != s.validate_every:
        raise UserError(
            f"patience counts validations, and its validate_every was {shorter['validate_every']}."
        )
