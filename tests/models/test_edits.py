"""Edits to the package's own model: every user of it follows them, or refuses."""

import numpy as np
import pytest
import torch
from torch import nn

from aiayn import Translator, UserError
from aiayn.decoding.batch import disagreement
from aiayn.export.folder import export_model
from aiayn.kernels.accelerate import FusedAttention, OutputProjection, accelerate
from aiayn.models.folder import WEIGHTS, load_description, write_tensors
from aiayn.models.transformer import DecoderLayer, ScaledDotProductAttention, Transformer
from aiayn.training.ranks import Ranks
from aiayn.training.trainer import Trainer
from project import STORED_MODEL
from small import RECIPE, lively_model, logits, small_model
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


def test_the_fused_kernel_does_not_hide_an_edit_to_equation_1(monkeypatch):
    def attend(self, Q, K, V, mask):
        return (Q @ K.mT / Q.shape[-1] + mask).softmax(dim=-1) @ V

    monkeypatch.setattr(ScaledDotProductAttention, "attend", attend)
    model, long = Transformer(small_model().settings, 400), [[*range(3, 103)]]
    plain = logits(model, long, long)
    torch.testing.assert_close(logits(accelerate(model), long, long), plain)


def test_the_fused_loss_does_not_hide_an_edit_to_the_plain_one(monkeypatch, tmp_path):
    def loss(logits, gold, smoothing):
        return logits.sum() * 0 + 7, torch.tensor(3.0)

    monkeypatch.setattr("aiayn.training.loss.smoothed_loss", loss)
    trainer = Trainer(small_model(), uneven_split(tmp_path), RECIPE, Ranks())
    assert trainer.accumulate(trainer.prepare(np.arange(2)), 1).tolist() == [7, 3]
