"""What `train.precision: auto` stands for. A project settles that once, at its first training.

Runs in different precisions must not be compared, and the machine that checks the settings need
not be the one that trains. So it is kept apart from them, in a file for git to track.
"""

from filelock import FileLock

from aiayn.base import paths
from aiayn.base.errors import UserError
from aiayn.base.files import read_json, write_json
from aiayn.base.progress import notice, warn

_CURE = "To change it, set train.precision, which trains every run again."


def settled_precision() -> str | None:
    path = paths.project_root() / paths.PRECISION
    if not path.exists():
        return None
    for precision in ("fp32", "bf16", "fp16"):
        if read_json(path) == {"auto": precision}:
            return precision
    raise UserError(f'{path} must hold what `auto` stands for, as {{"auto": "bf16"}}. Restore it.')


def settle_precision(wanted: str) -> str:
    """Return the project's. Of several trainings that start together, the first decides."""
    paths.resume_root().mkdir(exist_ok=True)
    with FileLock(paths.resume_root() / "precision.lock"):
        if settled := settled_precision():
            return settled
        write_json(paths.project_root() / paths.PRECISION, {"auto": wanted})
    notice(f"{paths.PRECISION} now settles `precision: auto` as {wanted}. Commit it.")
    return wanted


def precision_for_auto(fastest: str, is_gpu: bool) -> str:
    """On a device whose own choice would be `fastest`."""
    settled = settle_precision(fastest)
    fact = f"{paths.PRECISION} settles `precision: auto` as {settled}"
    if settled == fastest:
        return settled
    if settled == "fp32" or (settled == "fp16" and is_gpu):
        notice(f"{fact}, though this device would take {fastest}. {_CURE}")
    elif settled == "bf16" and not is_gpu:
        warn(f"{fact}, which this processor has to emulate, and slowly. {_CURE}")
    else:
        raise UserError(f"{fact}, which this device lacks. Train on one that has it. {_CURE}")
    return settled
