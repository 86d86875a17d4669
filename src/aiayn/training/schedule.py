"""Learning-rate schedules. Each gives the share of the peak rate that a step takes.

Steps count from 1. A new one is a function here, listed in `SCHEDULES` and in settings.py.
"""

import math
from collections.abc import Callable

from aiayn.base.errors import SettingError
from aiayn.base.user_code import UserCode, explained_errors
from aiayn.training.settings import TrainingSettings, learning_rate

Schedule = Callable[[int], float]


def inverse_sqrt(step: int, s: TrainingSettings) -> float:
    """Section 5.3: equation 3, over its peak."""
    peak = learning_rate(s.warmup_steps, 1, s.warmup_steps)
    return learning_rate(step, 1, s.warmup_steps) / peak


def linear(step: int, s: TrainingSettings) -> float:
    if step <= s.warmup_steps:
        return step / s.warmup_steps
    return 1 - _share_of_decay(step, s)


def cosine(step: int, s: TrainingSettings) -> float:
    """Loshchilov and Hutter (2017), without restarts."""
    if step <= s.warmup_steps:
        return step / s.warmup_steps
    return (1 + math.cos(math.pi * _share_of_decay(step, s))) / 2


def _share_of_decay(step: int, s: TrainingSettings) -> float:
    """It would be 1 just after the last step, so that this still learns."""
    return (step - s.warmup_steps) / (s.steps + 1 - s.warmup_steps)


SCHEDULES = {"inverse_sqrt": inverse_sqrt, "linear": linear, "cosine": cosine}


def build_schedule(s: TrainingSettings, d_model: int, code: UserCode) -> Schedule:
    """The one that the settings name, and then any cooldown."""
    own = s.own_functions.get("schedule")
    function = code.function("schedule", own) if own else SCHEDULES[s.schedule]
    given = s.for_functions(d_model)

    def factor_at(step: int) -> float:
        with explained_errors("schedule", own):
            factor = float(function(step, given))
        if not 0 <= factor < math.inf:
            problem = f"which gives {factor} for step {step}. It must be finite, and at least 0."
            raise SettingError("schedule", f"is {s.schedule}, {problem}")
        steps_left = s.steps - step
        if 0 <= steps_left < s.cooldown_steps:
            factor *= (steps_left + 1) / (s.cooldown_steps + 1)
        return factor

    return factor_at
