from dataclasses import replace

import pytest
import torch

from aiayn.base import resources
from aiayn.base.errors import UserError
from aiayn.training.job import TrainingJob
from aiayn.training.memory import require_memory
from aiayn.training.ranks import Ranks
from aiayn.training.settings import RunSettings, TrainingSettings
from aiayn.training.trainer import Trainer
from small import BASE, CPU, RECIPE, SHAPE, run_job, small_job


def test_a_run_that_cannot_fit_is_refused_with_a_size_that_can(monkeypatch):
    monkeypatch.setattr("aiayn.training.memory.memory_limit", lambda: 5 * 10**9)

    def check(tokens):
        require_memory("base", BASE, TrainingSettings(), 1_000, CPU, tokens)

    with pytest.raises(
        UserError, match=r"5\.0 GB is free\. Lower train\.micro_batch_tokens"
    ) as error:
        check(25_000)
    check(int(str(error.value).split(" to ")[1].split(",")[0]))


def test_a_huge_model_is_refused_before_it_is_built(small_data, tmp_path):
    settings = RunSettings("en-de", replace(SHAPE, d_ff=10**11), RECIPE)
    job = TrainingJob("small", settings, small_data, tmp_path, CPU, Ranks())
    with pytest.raises(UserError, match=r"small needs about .* Lower model\.d_model, model\.d_ff"):
        run_job(job)


def test_cudas_out_of_memory_error_names_the_setting(small_data, tmp_path, monkeypatch):
    def update(*_):
        raise torch.OutOfMemoryError("CUDA out of memory.")

    monkeypatch.setattr(Trainer, "update", update)
    with pytest.raises(UserError, match=r"out of GPU memory\. Lower train\.micro_batch_tokens"):
        run_job(small_job(small_data, tmp_path))


def test_a_schedulers_limit_counts(tmp_path, monkeypatch):
    monkeypatch.setattr(resources, "_CGROUPS", tmp_path)
    (tmp_path / "memory").mkdir()
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        (tmp_path / name).write_text("123456\n")
    assert resources.memory_limit() == 123_456
