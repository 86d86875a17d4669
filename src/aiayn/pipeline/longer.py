"""Going on from a finished training when `train.steps` is raised.

Its last state waits in `.resume/finished/<run>/`, outside DVC's outputs, under a hash of all that
decides its weights but its length.
"""

import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from aiayn.base.digests import Digests
from aiayn.base.errors import UserError
from aiayn.base.files import link_or_copy, read_json, visible, write_json
from aiayn.base.progress import say, warn
from aiayn.models.folder import checkpoint_path, checkpoint_steps
from aiayn.pipeline.resume import START, fingerprint
from aiayn.training.checkpoints import state_paths
from aiayn.training.record import History
from aiayn.training.settings import BOOKKEEPING, RunSettings, TrainingSettings
from aiayn.training.stopping import needed_steps

FINISHED = "finished"
STATES_A_RUN = 3  # so that an experiment or two do not displace the run's own


def state_stem(
    root: Path, run: str, config: RunSettings, data_sha256: dict[str, str], code: Digests | None
) -> Path:
    """Each length's state lies beside this path, with `-<step>` added to its name."""
    endless = replace(config.train, steps=1, **dict.fromkeys(BOOKKEEPING, 1))  # type: ignore[arg-type]
    key = fingerprint(replace(config, train=endless).to_json(), data_sha256, code)
    return root / FINISHED / run / key[:16]


def keep_state(folder: Path, s: TrainingSettings, step: int, stem: Path) -> None:
    """`folder` holds a training that has just ended at `step`."""
    draft, state = stem.with_name(f".{folder.name}"), Path(f"{stem}-{step}")
    shutil.rmtree(draft, ignore_errors=True)
    write_json(draft / START, read_json(folder / START) | {"validate_every": s.validate_every})
    weights = (checkpoint_path(folder, saved) for saved in checkpoint_steps(folder))
    for path in (*weights, *state_paths(folder, step)):
        link_or_copy(path, draft / path.name)
    with suppress(OSError):  # Another experiment may be doing the same.
        shutil.rmtree(state, ignore_errors=True)
        draft.rename(state)
        newest_first = sorted(visible(stem.parent.iterdir()), key=lambda p: -p.stat().st_mtime_ns)
        for old in newest_first[STATES_A_RUN:]:
            shutil.rmtree(old)


def take_up_state(run: str, stem: Path, s: TrainingSettings, folder: Path) -> None:
    """Put the end of the longest shorter run into `folder`, as a checkpoint of this one."""
    ends = (int(path.name.partition("-")[2]) for path in stem.parent.glob(f"{stem.name}-*"))
    if not (last := max((step for step in ends if step < s.steps), default=0)):
        return
    adam_path, history_path = state_paths(state := Path(f"{stem}-{last}"), last)
    try:
        history: History = read_json(history_path)
        start = read_json(state / START)
        if last % s.validate_every:  # It was validated only for being the last.
            history["curve"][-1].pop("dev_ppl", None)
        _require_same_course(s, history, start.pop("validate_every"), checkpoint_steps(state))
        steps = sorted({*needed_steps(s, history), last})
        for path in (adam_path, *(checkpoint_path(state, step) for step in steps)):
            (folder / path.name).unlink(missing_ok=True)
            link_or_copy(path, folder / path.name)
    except (UserError, FileNotFoundError) as error:
        warn(f"{run} starts afresh, and not from its finished step {last:,}: {error}")
        return
    write_json(folder / START, start | {"id": read_json(folder / START)["id"]})
    write_json(folder / history_path.name, history)
    say(f"{run}: taking the finished training of {last:,} steps, to go on to {s.steps:,}")


def _require_same_course(
    s: TrainingSettings, history: History, validate_every: int, saved: list[int]
) -> None:
    if s.cooldown_steps:
        raise UserError("its learning rate had cooled down, as a longer run's would not have.")
    if s.patience and validate_every != s.validate_every:
        raise UserError(
            f"patience counts validations, and its validate_every was {validate_every}."
        )
    if missing := sorted(needed_steps(s, history) - set(saved)):
        raise UserError(
            f"averaging may need a checkpoint at step {missing[0]:,}, which was not kept."
        )
