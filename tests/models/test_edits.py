"""Edits to the package's own model: every user of it follows them, or refuses."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F

from aiayn import Translator, UserError
from aiayn.decoding.batch import disagreement
from aiayn.export.folder import export_model
from aiayn.kernels.accelerate import (
    FusedAttention,
    JoinedProjections,
    OutputProjection,
    accelerate,
    same_code,
)
from aiayn.models.folder import WEIGHTS, load_description, write_tensors
from aiayn.models.transformer import (
    DecoderLayer,
    FeedForward,
    MultiHeadAttention,
    ScaledDotProductAttention,
    Transformer,
)
from aiayn.models.variants import VARIANTS, DotProductAttention
from aiayn.training.loss import Objective, smoothed_loss
from aiayn.training.ranks import Ranks
from aiayn.training.trainer import Trainer
from project import STORED_MODEL
from small import RECIPE, lively_model, logits, plain_model, small_model
from uneven import SOURCES, uneven_split

TARGETS = ["ctranslate2", "transformers"]


@pytest.fixture
def pre_norm(monkeypatch):
    def forward(self, y, own, memory, across):
        normed = self.after_self.norm(y)
        y = y + self.self_attention(normed, normed, own)
        y = y + self.cross_attention(self.after_cross.norm(y), memory, across)
        return y + self.feed_forward(self.after_feed_forward.norm(y))

    monkeypatch.setattr(DecoderLayer, "forward", forward)


def test_search_follows_an_edited_layer(pre_norm):
    assert disagreement(lively_model(40), SOURCES, [9, 14], least=6) is None


@pytest.mark.parametrize("target", TARGETS)
def test_an_edited_layer_is_not_exported(pre_norm, tmp_path, target):
    with pytest.raises(UserError, match="no longer the paper's Transformer"):
        export_model(STORED_MODEL, target, tmp_path / "out")
    assert not list((tmp_path / "out").iterdir())


def test_one_more_norm_loads_and_is_not_exported(monkeypatch, tmp_path):
    built = Transformer.__init__

    def init(self, settings, vocab_size):
        built(self, settings, vocab_size)
        self.after_decoder = nn.LayerNorm(settings.d_model)

    monkeypatch.setattr(Transformer, "__init__", init)
    (description := load_description(STORED_MODEL)).save(tmp_path)
    model = Transformer(description.settings, len(description.vocabulary))
    write_tensors(tmp_path / WEIGHTS, model.state_dict())
    assert all(Translator.load(tmp_path).translate(["A dog."]))
    with pytest.raises(UserError, match=r"has after_decoder\.weight, which"):
        export_model(tmp_path, "transformers", tmp_path / "out")


def test_the_fast_paths_serve_the_papers_model():
    model = small_model()
    assert isinstance(model.logits, OutputProjection)
    assert type(model.encoder[0].self_attention.heads) is FusedAttention
    assert same_code(MultiHeadAttention.project, JoinedProjections.stands_for)
    assert Objective(model, 0.1, "fp32").fused


def sharper_in_training(self, Q, K, V, mask):
    scores = Q @ K.mT / Q.shape[-1] ** 0.5
    if self.training:
        scores = 3 * scores
    return (scores + mask).softmax(dim=-1) @ V


def sharper_when_long(self, Q, K, V, mask):
    scores = Q @ K.mT / Q.shape[-1] ** 0.5
    if K.shape[2] > 50:
        scores = 3 * scores
    return (scores + mask).softmax(dim=-1) @ V


def cooler_in_training(self, y):
    return F.linear(y / 2 if self.training else y, self.embedding)


def cooler_in_evaluation(self, y):
    return F.linear(y if self.training else y / 2, self.embedding)


@pytest.mark.parametrize("accelerated_in_training", [True, False])
@pytest.mark.parametrize(
    ("part", "method", "edit"),
    [
        (ScaledDotProductAttention, "attend", sharper_in_training),
        (ScaledDotProductAttention, "attend", sharper_when_long),
        (Transformer, "logits", cooler_in_training),
        (Transformer, "logits", cooler_in_evaluation),
    ],
)
def test_a_fast_path_hides_no_edit(monkeypatch, accelerated_in_training, part, method, edit):
    monkeypatch.setattr(part, method, edit)
    plain = plain_model()
    fast = accelerate(plain_model().train(accelerated_in_training))
    long = [[*range(3, 103)]]
    for training in (True, False):
        expected = logits(plain.train(training), long, long)
        torch.testing.assert_close(logits(fast.train(training), long, long), expected)


def test_the_fused_loss_does_not_hide_an_edit_to_the_plain_one(monkeypatch, tmp_path):
    def loss(logits, gold, smoothing):
        if logits.requires_grad:
            return logits.sum() * 0 + 7, torch.tensor(3.0)
        return smoothed_loss(logits, gold, smoothing)

    monkeypatch.setattr("aiayn.training.loss.smoothed_loss", loss)
    trainer = Trainer(small_model(), uneven_split(tmp_path), RECIPE, Ranks())
    assert trainer.accumulate(trainer.prepare(np.arange(2)), 1).tolist() == [7, 3]


def test_a_new_variant_may_have_a_value_that_another_key_has(monkeypatch):
    with pytest.raises(UserError, match="attention is relu, which has no part"):
        plain_model(attention="relu")
    with pytest.raises(UserError, match="norm is none, which has no part"):
        plain_model(norm="none")
    monkeypatch.setitem(VARIANTS["attention"], "relu", DotProductAttention)
    layer = plain_model(attention="relu").encoder[0]
    assert type(layer.self_attention.heads) is DotProductAttention
    assert type(layer.feed_forward) is FeedForward
