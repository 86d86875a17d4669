"""Worker threads, compilation and the GPU's step, each against the plain computation."""

import threading
from dataclasses import replace
from itertools import count, islice

import numpy as np
import pytest
import torch

from aiayn.data.batches import one_ahead
from aiayn.data.encoded import EncodedSplit
from aiayn.kernels.threads import in_worker_threads
from aiayn.training.ranks import Ranks
from aiayn.training.trainer import Trainer
from small import RECIPE, VOCAB_SIZE, plain_model, small_model
from uneven import plain_gradients, uneven_split


def gradients(trainer, pairs, step=1):
    trainer.model.zero_grad()
    trainer.accumulate(trainer.prepare(np.arange(pairs)), step)
    return [gradient.cpu() for gradient in trainer.updater.gradients()]


@pytest.mark.parametrize("pairs", [1, 2])
def test_workers_give_the_plain_gradient(two_workers, tmp_path, pairs):
    trainer = Trainer(small_model(), uneven_split(tmp_path), RECIPE, Ranks())
    assert trainer.workers == 2
    torch.testing.assert_close(gradients(trainer, pairs), plain_gradients(pairs), atol=1e-5, rtol=0)


def test_workers_with_dropout_repeat_bit_for_bit(two_workers, small_data):
    model = small_model(dropout=0.2, attention_dropout=0.2)
    data = EncodedSplit(small_data, "train", VOCAB_SIZE)
    trainer = Trainer(model, data, replace(RECIPE, micro_batch_tokens=300), Ranks())
    assert len(trainer.prepare(np.arange(40)).parts) > 2
    first = gradients(trainer, 40)
    for _ in range(5):
        torch.testing.assert_close(gradients(trainer, 40), first, atol=0, rtol=0)
    assert not torch.equal(gradients(trainer, 40, step=2)[0], first[0])


def test_workers_share_the_threads_out_and_leave_the_count_alone(two_workers):
    assert in_worker_threads(lambda _: torch.get_num_threads(), "ab") == [1, 1]
    assert torch.get_num_threads() == 2


@pytest.mark.slow
def test_compiled_layers_give_the_plain_gradient(tmp_path, monkeypatch):
    monkeypatch.setenv("AIAYN_COMPILE", "1")
    trainer = Trainer(small_model(), uneven_split(tmp_path), RECIPE, Ranks())
    with torch.profiler.profile() as profile:
        found = gradients(trainer, 2)
    assert any("Compiled" in event.name for event in profile.events())
    torch.testing.assert_close(found, plain_gradients(), atol=1e-5, rtol=0)


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_layers_and_loss_compile_whole_and_once_for_all_sizes(small_data, monkeypatch, precision):
    programs = []

    def backend(graph, inputs):
        programs.append(graph)
        return graph

    data, recipe = EncodedSplit(small_data, "train", VOCAB_SIZE), replace(RECIPE, batch_tokens=2000)
    plain = Trainer(small_model(), data, recipe, Ranks())
    monkeypatch.setenv("AIAYN_COMPILE", "1")
    torch.compiler.reset()
    trainer = Trainer(small_model(), data, replace(recipe, precision=precision), Ranks())
    with torch.compiler.set_stance(force_backend=backend):
        for pairs in (5, 12, 40):
            found, expected = (
                torch.cat([part.flatten() for part in gradients(one, pairs)])
                for one in (trainer, plain)
            )
            error = (found - expected).norm() / expected.norm()
            assert error < 1e-5 if precision == "fp32" else 1e-4 < error < 0.1
    assert len(programs) == 3  # An encoder's layer, a decoder's layer and the loss.


def test_the_next_batch_is_made_in_another_thread():
    made = list(islice(one_ahead((n, threading.get_ident()) for n in count()), 5))
    assert [number for number, _ in made] == list(range(5))
    assert threading.get_ident() not in {thread for _, thread in made}


def test_a_step_reads_no_value_back_from_the_device(tmp_path):
    """Torch's meta device holds no values, so reading one raises."""
    trainer = Trainer(plain_model(dropout=0.1).to("meta"), uneven_split(tmp_path), RECIPE, Ranks())
    losses = trainer.accumulate(trainer.prepare(np.arange(2)), 1)
    assert losses.is_meta
    assert len(trainer.updater.gradients()) == len(trainer.updater.parameters)
