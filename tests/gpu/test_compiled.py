"""Compiled training on a GPU, against plain training on the CPU."""

from copy import deepcopy
from dataclasses import replace

import numpy as np
import torch

from aiayn.data.encoded import EncodedSplit
from aiayn.models.devices import fastest_precision
from aiayn.training.ranks import Ranks
from aiayn.training.trainer import Trainer
from on_gpu import ERRORS, GPU, SHAPES, distance, gradient
from small import RECIPE, VOCAB_SIZE, plain_model


def test_the_gradient_is_the_cpus(small_data, monkeypatch):
    data, model = EncodedSplit(small_data, "train", VOCAB_SIZE), plain_model(**SHAPES["wide"])
    cpu, precision = Trainer(model, data, RECIPE, Ranks()), fastest_precision(GPU)
    monkeypatch.setenv("AIAYN_COMPILE", "1")
    gpu = Trainer(deepcopy(model).to(GPU), data, replace(RECIPE, precision=precision), Ranks())
    for pairs in (np.arange(10), np.arange(30, 90)):
        (losses, found), (expected_losses, expected) = gradient(gpu, pairs), gradient(cpu, pairs)
        assert distance(found, expected) < ERRORS[precision]
        assert distance(losses, expected_losses) < ERRORS[precision] / 10
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        gradient(gpu, np.arange(10))
    used = {event.name for event in profile.events()}
    assert any("Compiled" in name for name in used)
