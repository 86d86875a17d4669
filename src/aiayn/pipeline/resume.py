"""Where a training waits until DVC has recorded it: `.resume/<run>-<hash>`.

It cannot wait among the stage's outputs: DVC deletes those before every run, and if told to keep
them would hand one setting's checkpoints to another. Nor can the folder go when the stage ends, as
DVC then takes minutes to hash large checkpoints, and a crash in that time would lose the whole run.
"""

import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NotRequired, TypedDict

from aiayn.base.digests import Digests
from aiayn.base.errors import UserError
from aiayn.base.files import json_sha256, read_json, write_json
from aiayn.base.resources import file_lock
from aiayn.models.folder import checkpoint_steps
from aiayn.pipeline.waiting import lock_of, remove_recorded
from aiayn.training.ranks import Ranks

START = "start.json"


class Start(TypedDict):
    id: str
    threads: int
    ranks: int
    precision: NotRequired[str]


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
            held.enter_context(file_lock(lock_of(folder), waiting, lambda: ranks.leaders(False)))
            start = Start(
                id=uuid.uuid4().hex, threads=threads, ranks=ranks.count, precision=precision
            )
            with suppress(UserError):
                earlier = read_json(folder / START)
                start = earlier if checkpoint_steps(folder) else {**start, "id": earlier["id"]}
            write_json(folder / START, start)
            if not checkpoint_steps(folder):
                begin()
        # The lock may take days, and NCCL ends any one wait after ten minutes.
        while not ranks.leaders(True):
            pass
        if not (folder / START).exists():
            raise UserError(
                f"Rank {ranks.rank} cannot see {folder}. Every machine needs the same checkout, "
                "on a shared file system."
            )
        yield read_json(folder / START)


def fingerprint(settings: dict[str, Any], data_sha256: dict[str, str], code: Digests | None) -> str:
    return json_sha256([settings, data_sha256, code])
