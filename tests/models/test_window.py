"""Restricted attention, against a mask over the full matrix."""

import numpy as np
import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

from aiayn.data.vocabulary import BOS, EOS
from aiayn.decoding.batch import search_batch
from aiayn.decoding.search import BeamOptions
from aiayn.models.packing import MASKED, View
from aiayn.studies.table1 import peak_bytes
from aiayn.training.record import add_counts, new_history
from small import CPU, lively_model, logits

VOCAB_SIZE = 30


def sentences(*lengths):
    return [list(np.random.default_rng(n).integers(3, VOCAB_SIZE, n)) for n in lengths]


SOURCES, TARGETS = sentences(1, 37, 5, 18), sentences(21, 2, 1, 40)


def masked_view(text, window, causal):
    back = torch.arange(text.width)[:, None] - torch.arange(text.width)
    hidden = (back.abs() > window) | (causal & (back < 0))
    return View(text, text, (text.padding_mask + hidden * MASKED).clamp(min=MASKED))


def outputs_and_gradients(model):
    found = logits(model, SOURCES, TARGETS)
    return found, torch.autograd.grad(found.square().mean(), list(model.parameters()))


@pytest.mark.parametrize("window", [1, 3, 8, 13, 38])
def test_blocks_equal_a_mask_over_the_full_matrix(window, monkeypatch):
    model = lively_model(VOCAB_SIZE, window=window, d_k=4)
    blocks = outputs_and_gradients(model)
    monkeypatch.setattr("aiayn.models.transformer.self_view", masked_view)
    torch.testing.assert_close(blocks, outputs_and_gradients(model), atol=2e-5, rtol=1e-4)


@pytest.mark.parametrize(("window", "equal"), [(39, True), (10**12, True), (38, False)])
def test_a_window_that_covers_the_sentence_is_full_attention(window, equal):
    full, near = (
        logits(lively_model(VOCAB_SIZE, window=w), SOURCES, TARGETS) for w in (None, window)
    )
    assert torch.allclose(full, near, atol=2e-5) == equal


@pytest.mark.parametrize(("window", "beams"), [(1, 1), (2, 4), (5, 3), (99, 4)])
def test_search_scores_its_output_as_training_does(window, beams):
    model, sources = lively_model(VOCAB_SIZE, window=window), [[*s, EOS] for s in SOURCES]
    goal = BeamOptions(beams, alpha=0.6, min_tokens=9)
    for source, [best] in zip(
        sources, search_batch([model], sources, [9, 20, 14, 11], goal), strict=True
    ):
        log_p = logits(model, [source], [[BOS, *best.tokens]]).log_softmax(dim=1)
        forced = log_p[range(len(log_p)), [*best.tokens, EOS]].sum().item()
        assert best.log_probability == pytest.approx(forced, abs=1e-4)


def training_pass(model, n):
    """One side is long at a time, since attention over the encoder has no window."""
    for sides in ((sentences(n), sentences(4)), (sentences(4), sentences(n))):
        logits(model, *sides).sum().backward()


@torch.inference_mode()
def search_steps(model, n):
    decoder = model.start(sentences(4), k=2, steps=n)
    for step in range(n):
        decoder.step(torch.full((1, 2 if step else 1), 5))
        decoder.follow(torch.zeros((1, 2), dtype=torch.int64))


@pytest.mark.parametrize(("work", "n"), [(training_pass, 128), (search_steps, 16)])
def test_operations_grow_linearly_and_without_a_window_they_do_not(work, n, monkeypatch):
    monkeypatch.setattr(
        "aiayn.kernels.accelerate.FEW_SCORES", 10**9
    )  # The counter skips fused ones.

    def curvature(window):
        counts = []
        for length in (n, 2 * n, 3 * n):
            with FlopCounterMode(display=False) as counter:
                work(lively_model(VOCAB_SIZE, N=1, window=window), length)
            counts.append(counter.get_total_flops())
        return counts[2] - 2 * counts[1] + counts[0]

    assert curvature(4) == 0 < curvature(None)


def test_no_large_tensor_hides_in_training_and_the_searchs_cache_is_bounded():
    model = lively_model(VOCAB_SIZE, window=4)
    small, large = (peak_bytes(lambda n=n: training_pass(model, n), CPU) for n in (512, 4_096))
    assert large < 8.2 * small
    first = torch.ones((len(SOURCES), 1), dtype=torch.int64)
    short, long = (
        peak_bytes(lambda n=n: model.start(SOURCES, 4, n).step(first), CPU) for n in (10, 10_000)
    )
    assert short == long


@pytest.mark.parametrize("window", [1, 4, 9])
def test_only_positions_within_the_window_are_counted(window):
    tally, lengths = new_history()["tally"], np.array([[1, 10], [5, 6]])
    add_counts(tally, lengths, window)
    for key, side in zip(("source_source", "target_target"), lengths.T, strict=True):
        assert tally[key] == sum(abs(i - j) <= window for n in side for i, j in np.ndindex(n, n))
