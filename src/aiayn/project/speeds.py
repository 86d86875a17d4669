"""How many FLOPs a second each architecture of a plan trains at, on this machine."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch

from aiayn.experiment.plan import Plan, Run
from aiayn.models.settings import ARCHITECTURES, BASELINES, ModelSettings
from aiayn.project.configure import model_size
from aiayn.project.timing import measure_speed, on_device
from aiayn.training.flops import model_to_count, training_flops
from aiayn.training.record import TokenCounts, counts_of
from aiayn.training.settings import TrainingSettings

# The pass that is timed is no larger than this, so that planning takes seconds.
_TIMED_TOKENS = {"cpu": 1_000, "cuda": 25_000}
_TIMED_SHAPE = ModelSettings(N=3)
_TIMED_VOCABULARY = 37_000
_TIMED_SECONDS = 1.0

Speeds = dict[str, float]  # FLOPs a second, by architecture


def token_counts(tokens: int, length: int, shape: ModelSettings) -> TokenCounts:
    return counts_of(max(tokens // length, 1), length, length, shape.window)


def timed_as(run: Run) -> str:
    """The architecture whose speed the run is taken to have. A user's model is not timed."""
    architecture = run.training.model.architecture
    return architecture if architecture in BASELINES else ModelSettings.architecture


def one_speed(flops_a_second: float) -> Speeds:
    return dict.fromkeys(ARCHITECTURES, flops_a_second)


def measured_speeds(plan: Plan, lengths: dict[str, int], device: torch.device) -> Speeds:
    """The first run of each architecture stands for the others.

    `lengths` has that of a usual sentence, by pair.
    """
    firsts = {timed_as(run): run for run in reversed(plan.runs)}
    return {
        kind: _flops_a_second(run, plan, lengths.get(run.pair, lengths[plan.base.pair]), device)
        for kind, run in firsts.items()
    }


def _flops_a_second(run: Run, plan: Plan, length: int, device: torch.device) -> float:
    """FLOPs a second in a few updates of a model of the run's kind and size, on made-up tokens."""
    size = model_size(run, plan)
    train = on_device(run.training.train, size, device)
    shape = _capped(run.training.model, timed_as(run))
    vocab_size = min(size.vocab_size, _TIMED_VOCABULARY)
    tokens = min(train.tokens_at_once(device.type == "cuda"), _TIMED_TOKENS[device.type])
    count = max(tokens // length, 1)
    timed = TrainingSettings(
        batch_tokens=count * length, micro_batch_tokens=None, precision=train.precision
    )
    lengths = np.full((count, 2), length)
    speed = measure_speed(shape, timed, vocab_size, lengths, device, _TIMED_SECONDS)
    flops = training_flops(model_to_count(shape, vocab_size), token_counts(tokens, length, shape))
    return flops / (count * length * speed.seconds_a_token + speed.seconds_a_step)


def _capped(shape: ModelSettings, architecture: str) -> ModelSettings:
    sizes: dict[str, Any] = {}
    for key in ("N", "d_model", "d_ff", "h", "d_k", "d_v"):
        sizes[key] = min(getattr(shape, key), getattr(_TIMED_SHAPE, key))
    if architecture == "recurrent" and shape.d_hidden:
        sizes["d_hidden"] = min(shape.d_hidden, _TIMED_SHAPE.d_model)
    return replace(_TIMED_SHAPE, **sizes, architecture=architecture, dropout=shape.dropout)
