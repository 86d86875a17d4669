"""Training and search on a GPU, each against the same on the CPU."""

from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
import torch

from aiayn.base.errors import UserError
from aiayn.data.encoded import EncodedSplit
from aiayn.decoding.batch import search_batch
from aiayn.decoding.search import Goal
from aiayn.text.vocabulary import EOS
from aiayn.training.ranks import Ranks
from aiayn.training.trainer import Trainer
from small import RECIPE, VOCAB_SIZE, lively_model, run_job, small_job, small_model
from uneven import uneven_split

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")

GPU = torch.device("cuda", 0)
PRECISIONS = ["fp32", "bf16", "fp16"]
# Torch chooses its attention kernel by the heads' sizes and the mask's shape.
SHAPES = {
    "plain": {},
    "wide": {"d_model": 128, "d_k": 64, "d_v": 64},
    "one head": {"h": 1, "d_k": 512, "d_v": 512},
    "tiny heads": {"h": 8, "d_k": 2, "d_v": 2},
    "small keys": {"d_k": 4, "d_v": 16},
    "window": {"window": 3},
    "learned": {"positions": "learned"},
}


def gradient(model, data, precision):
    trainer = Trainer(model, data, replace(RECIPE, precision=precision), Ranks())
    trainer.accumulate(trainer.prepare(np.arange(20)), 1)
    joined = torch.cat([part.flatten() for part in trainer.optimizer.gradients()])
    return (joined / trainer.optimizer.loss_scale).cpu()


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("precision", "error"), [("fp32", 1e-3), ("bf16", 5e-2), ("fp16", 2e-2)])
def test_the_gradient_is_the_cpus(small_data, shape, precision, error):
    data, model = EncodedSplit(small_data, "train", VOCAB_SIZE), small_model(**SHAPES[shape])
    found = gradient(deepcopy(model).to(GPU), data, precision)
    expected = gradient(model, data, "fp32")
    assert (found - expected).norm() / expected.norm() < error


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("k", [1, 3, 4])
def test_search_finds_what_the_cpu_does(shape, k):
    model = lively_model(40, **SHAPES[shape])
    sources = [[*range(5, 5 + length), EOS] for length in (1, 4, 9, 18)]
    task = sources, [3, 12, 7, 20], Goal(k, alpha=0.6)
    found = search_batch([deepcopy(model).to(GPU)], *task)
    for [ours], [expected] in zip(found, search_batch([model], *task), strict=True):
        assert ours.pieces == expected.pieces
        assert ours.score == pytest.approx(expected.score, rel=1e-3)


@pytest.mark.parametrize("precision", PRECISIONS)
def test_it_learns_as_the_cpu_does(small_data, tmp_path, precision):
    cpu = run_job(small_job(small_data, tmp_path / "cpu", dropout=0.0))
    gpu = run_job(small_job(small_data, tmp_path / "gpu", 0.0, GPU, precision=precision))
    assert gpu["runtime"]["products"] == "cuda"
    assert gpu["curve"][-1]["dev_ppl"] == pytest.approx(cpu["curve"][-1]["dev_ppl"], rel=0.1)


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


@pytest.mark.parametrize("precision", PRECISIONS)
def test_a_step_never_waits_for_the_host(tmp_path, precision):
    model, settings = small_model(dropout=0.1).to(GPU), replace(RECIPE, precision=precision)
    trainer = Trainer(model, uneven_split(tmp_path), settings, Ranks())
    torch.cuda.set_sync_debug_mode("error")
    try:
        losses, _ = trainer.update(trainer.prepare(np.arange(2)), 1)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert losses.isfinite().all()


def test_running_out_of_memory_names_the_setting(small_data, tmp_path, monkeypatch):
    monkeypatch.setattr(Trainer, "update", lambda *_: torch.empty(1 << 40, device=GPU))
    with pytest.raises(UserError, match=r"out of GPU memory\. Lower train\.micro_batch_tokens"):
        run_job(small_job(small_data, tmp_path, device=GPU))
