"""Early stopping, and which checkpoints a run keeps."""

from collections.abc import Sequence

from aiayn.training.record import History, Point
from aiayn.training.settings import TrainingSettings


def best_step(curve: Sequence[Point]) -> int | None:
    """The first with the lowest dev perplexity."""
    validated = (point for point in curve if "dev_ppl" in point)
    best = min(validated, key=lambda point: point["dev_ppl"], default=None)
    return best["step"] if best else None


def is_out_of_patience(s: TrainingSettings, curve: Sequence[Point]) -> bool:
    best = best_step(curve) or 0
    since = sum("dev_ppl" in point and point["step"] > best for point in curve)
    return s.patience is not None and since >= s.patience


def chosen_step(s: TrainingSettings, history: History) -> int:
    """The checkpoint that stands for a run: with patience its best, and otherwise its last."""
    return (s.patience and best_step(history["curve"])) or history["step"]


def saved_steps(s: TrainingSettings) -> Sequence[int]:
    """With patience, any validation may prove the best, so each has a checkpoint."""
    if not s.patience:
        return s.checkpoint_steps()
    return sorted({*s.checkpoint_steps(), *range(s.validate_every, s.steps, s.validate_every)})


def around(steps: Sequence[int], centre: int, count: int) -> Sequence[int]:
    """`count` of `steps` in a row, with `centre` as near their middle as the ends allow."""
    start = max(min(steps.index(centre) - count // 2, len(steps) - count), 0)
    return steps[start : start + count]


def kept_steps(s: TrainingSettings, history: History) -> Sequence[int]:
    """Those that a finished run leaves for averaging."""
    reached = [step for step in saved_steps(s) if step <= history["step"]]
    return around(reached, chosen_step(s, history), s.keep_checkpoints)


def needed_steps(s: TrainingSettings, history: History) -> set[int]:
    """Of the checkpoints up to the history's step, those that may yet be kept in the end."""
    if not s.patience:
        return {step for step in s.kept_steps() if step <= history["step"]}
    reached, best = (
        [step for step in saved_steps(s) if step <= history["step"]],
        best_step(history["curve"]),
    )
    return {
        *reached[-s.keep_checkpoints :],
        *(around(reached, best, s.keep_checkpoints) if best else ()),
    }
