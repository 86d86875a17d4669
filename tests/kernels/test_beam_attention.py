"""Attention over a history, against the plain model's masked cache."""

from dataclasses import replace

import pytest
import torch

from aiayn.data.vocabulary import EOS
from aiayn.decoding.batch import search_batch
from aiayn.decoding.search import BeamOptions
from aiayn.kernels.beam_attention import accelerate_search
from aiayn.models.incremental import History
from aiayn.models.packing import Heads
from small import lively_model

SOURCES = [[5, 6, 7, EOS], [8, EOS], [9, 4, EOS]]
LIMITS = [3, 22, 6]  # Sentences leave on the way, and the longest outgrows its history.


def assert_finds_the_same(model, k=4):
    def found():
        ranked = search_batch([model], SOURCES, LIMITS, BeamOptions(k, 3, n=k))
        return [one for hypotheses in ranked for one in hypotheses]

    expected = found()
    accelerate_search(model)
    for ours, plain in zip(found(), expected, strict=True):
        assert ours.tokens == plain.tokens
        assert ours.score == pytest.approx(plain.score, abs=1e-4)


@pytest.mark.parametrize(
    ("k", "changes"),
    [
        (1, {}),
        (4, {}),
        (34, {}),
        (3, {"d_k": 4, "d_v": 6}),
        (4, {"norm": "pre", "positions": "rotary", "activation": "swiglu"}),
    ],
)
def test_search_finds_the_same_with_a_history(monkeypatch, k, changes):
    monkeypatch.setattr("aiayn.models.incremental.STEPS_A_SOURCE_TOKEN", 1)
    lengths = []
    rows_for = History.rows_for

    def noted(self, h):
        lengths.append(rows_for(self, h).shape[1])
        return rows_for(self, h)

    monkeypatch.setattr(History, "rows_for", noted)
    assert_finds_the_same(lively_model(40, **changes), k)
    assert max(lengths) > 16  # where the softmax changes its way


def test_a_window_still_holds():
    assert_finds_the_same(lively_model(40, window=2))


def test_a_layer_may_be_applied_twice():
    model = lively_model(40)
    model.decoder[1] = model.decoder[0]
    assert_finds_the_same(model)


def test_a_mask_of_the_models_own_is_applied():
    def recent_first(layer, inputs):
        y, own, *rest = inputs
        return y, replace(own, hiding=own.mask + torch.arange(own.mask.shape[3])), *rest

    model = lively_model(40)
    model.decoder[0].register_forward_pre_hook(recent_first)
    assert_finds_the_same(model)


def test_an_edit_of_the_heads_runs(monkeypatch):
    forward = Heads.forward
    monkeypatch.setattr(Heads, "forward", lambda self, Q, *rest: forward(self, 3 * Q, *rest))
    assert_finds_the_same(lively_model(40))
