"""Training on a GPU, against the same on the CPU."""

from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
import torch

from aiayn.base.errors import UserError
from aiayn.data.encoded import EncodedSplit
from aiayn.training.job import TrainingJob
from aiayn.training.ranks import Ranks
from aiayn.training.settings import RunSettings
from aiayn.training.trainer import Trainer
from on_gpu import ERRORS, GPU, PRECISIONS, SHAPES, distance, gradient
from small import IDEAS, RECIPE, SHAPE, VOCAB_SIZE, plain_model, run_job, small_job
from uneven import uneven_split


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("precision", PRECISIONS)
def test_the_gradient_is_the_cpus(small_data, shape, precision):
    data, model = EncodedSplit(small_data, "train", VOCAB_SIZE), plain_model(**SHAPES[shape])
    gpu = Trainer(deepcopy(model).to(GPU), data, replace(RECIPE, precision=precision), Ranks())
    cpu = Trainer(model, data, RECIPE, Ranks())
    for pairs in (np.arange(10), np.arange(30, 90)):  # The second has several parts.
        (losses, found), (expected_losses, expected) = gradient(gpu, pairs), gradient(cpu, pairs)
        assert distance(found, expected) < ERRORS[precision]
        assert distance(losses, expected_losses) < ERRORS[precision] / 10


@pytest.mark.parametrize("shape", ["recurrent", "own"])
def test_cudnn_computes_fp32_in_full(small_data, shape):
    """In TF32, the gradient is about 3e-4 away."""
    changes = SHAPES[shape] | {"d_model": 128}
    data, model = EncodedSplit(small_data, "train", VOCAB_SIZE), plain_model(**changes)
    gpu, cpu = (Trainer(one, data, RECIPE, Ranks()) for one in (deepcopy(model).to(GPU), model))
    assert distance(gradient(gpu, np.arange(10))[1], gradient(cpu, np.arange(10))[1]) < 2e-5


def test_the_record_says_that_lstms_ran_in_fp32(small_data, tmp_path):
    config = RunSettings(
        "en-de", replace(SHAPE, **SHAPES["recurrent"]), replace(RECIPE, precision="fp16")
    )
    record = run_job(TrainingJob("small", config, small_data, tmp_path, GPU, Ranks()))
    assert record["runtime"]["fp32_layers"] == ["LSTM"]


def test_dropout_follows_the_seed_and_the_step_alone(small_data):
    data, model = EncodedSplit(small_data, "train", VOCAB_SIZE), plain_model(dropout=0.3)
    trainer = Trainer(model.to(GPU), data, RECIPE, Ranks())
    first, other, again = (gradient(trainer, np.arange(10), step)[1] for step in (1, 2, 1))
    assert distance(again, first) < 1e-5
    assert distance(other, first) > 0.1


def test_half_precision_keeps_clear_of_cudnns_attention(small_data):
    data, model = EncodedSplit(small_data, "train", VOCAB_SIZE), plain_model(**SHAPES["wide"])
    trainer = Trainer(model.to(GPU), data, replace(RECIPE, precision="fp16"), Ranks())
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        gradient(trainer, np.arange(10))
    used = {event.name for event in profile.events() if "_scaled_dot_product_" in event.name}
    assert used
    assert not [name for name in used if "cudnn" in name]


@pytest.mark.parametrize("precision", PRECISIONS)
def test_it_learns_as_the_cpu_does(small_data, tmp_path, precision):
    cpu = run_job(small_job(small_data, tmp_path / "cpu", dropout=0.0))
    gpu = run_job(small_job(small_data, tmp_path / "gpu", 0.0, GPU, precision=precision))
    assert gpu["runtime"]["matmul_backend"] == "cuda"
    assert gpu["curve"][-1]["dev_ppl"] == pytest.approx(cpu["curve"][-1]["dev_ppl"], rel=0.1)


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize(
    "idea",
    [
        {"optimizer": "muon", "schedule": "cosine", "loss": "r_drop", "weight_decay": 0.1},
        {"optimizer": "muon", "schedule": "linear", "muon_iterations": 3, "adam_lr_scale": 2.0},
        {"optimizer": f"{IDEAS}:sgd", "loss": f"{IDEAS}:plain"},
    ],
    ids=["ours", "the fast recipe's", "a user's"],
)
def test_other_optimizers_and_losses_learn_as_on_the_cpu(small_data, tmp_path, precision, idea):
    cpu = run_job(small_job(small_data, tmp_path / "cpu", dropout=0.0, **idea))
    gpu = run_job(small_job(small_data, tmp_path / "gpu", 0.0, GPU, precision=precision, **idea))
    assert gpu["curve"][-1]["dev_ppl"] == pytest.approx(cpu["curve"][-1]["dev_ppl"], rel=0.05)
    assert gpu["flops"] == cpu["flops"]


@pytest.mark.parametrize("precision", PRECISIONS)
def test_a_stopped_run_ends_as_an_unbroken_one(small_data, tmp_path, precision):
    def stop(curve):
        if curve[-1]["step"] == 6:
            raise KeyboardInterrupt

    whole, broken = (
        small_job(small_data, tmp_path / name, device=GPU, precision=precision) for name in "ab"
    )
    with pytest.raises(KeyboardInterrupt):
        run_job(broken, stop)
    # A GPU may add in another order each time, so the weights need not be the same bits.
    found, expected = (run_job(job)["curve"][-1]["dev_ppl"] for job in (broken, whole))
    assert found == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("shape", ["plain", "recurrent", "convolutional"])
@pytest.mark.parametrize("precision", PRECISIONS)
def test_a_step_never_waits_for_the_host(tmp_path, shape, precision):
    model = plain_model(dropout=0.1, **SHAPES[shape]).to(GPU)
    settings = replace(RECIPE, precision=precision)
    trainer = Trainer(model, uneven_split(tmp_path), settings, Ranks())
    trainer.update(trainer.prepare(np.arange(2)), 1)  # Libraries set themselves up.
    torch.cuda.set_sync_debug_mode("error")
    try:
        losses, _ = trainer.update(trainer.prepare(np.arange(2)), 2)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert losses.isfinite().all()


def test_running_out_of_memory_names_the_setting(small_data, tmp_path, monkeypatch):
    monkeypatch.setattr(Trainer, "update", lambda *_: torch.empty(1 << 40, device=GPU))
    with pytest.raises(UserError, match=r"out of GPU memory\. Lower train\.micro_batch_tokens"):
        run_job(small_job(small_data, tmp_path, device=GPU))
