import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from aiayn.data.encoded import EncodedSplit
from aiayn.data.vocabulary import BOS
from aiayn.kernels.loss import CPU_CHUNK_TOKENS, fused_loss
from aiayn.kernels.matmul import matmuls_in
from aiayn.training.loss import (
    Objective,
    pack_pairs,
    per_token_perplexity,
    perplexity,
    smoothed_loss,
)
from aiayn.training.ranks import Ranks
from aiayn.training.trainer import Trainer
from small import CPU, RECIPE, VOCAB_SIZE, logits, side, small_model
from uneven import SOURCES, TARGETS, plain_gradients, uneven_split


@pytest.mark.parametrize("smoothing", [0.0, 0.1, 0.2])
@pytest.mark.parametrize(("low", "tolerance"), [(False, 1e-5), (True, 3e-2)])
def test_the_chunked_loss_equals_torchs(smoothing, low, tolerance):
    torch.manual_seed(0)
    count = 2 * CPU_CHUNK_TOKENS + 5
    y, embedding = torch.randn(count, 16), torch.randn(50, 16) / 2 + 0.1
    inputs, gold = (y.requires_grad_(), embedding.requires_grad_()), torch.randint(50, (count,))
    with matmuls_in(torch.bfloat16 if low else torch.float32, CPU):
        loss, nll = fused_loss(y, embedding, gold, smoothing)
    expected = F.cross_entropy(y @ embedding.T, gold, label_smoothing=smoothing, reduction="sum")
    plain = F.cross_entropy(y @ embedding.T, gold, reduction="sum")
    torch.testing.assert_close((loss, nll), (expected, plain), rtol=tolerance, atol=0)
    gradients = (torch.autograd.grad(total / 3, inputs) for total in (loss, expected))
    for ours, theirs in zip(*gradients, strict=True):
        assert (ours - theirs).norm() < tolerance * theirs.norm()


@pytest.mark.parametrize("smoothing", [0.0, 0.1, 0.2])
def test_perplexity_leaves_smoothing_out(smoothing):
    gold = torch.tensor([0, 1, 2, 2])
    y = F.one_hot(gold).float() * math.log(2)  # The three tokens have odds 2 : 1 : 1.
    for _, nll in (smoothed_loss(y, gold, smoothing), fused_loss(y, torch.eye(3), gold, smoothing)):
        assert per_token_perplexity(float(nll), 4) == pytest.approx(2.0)


def test_perplexity_equals_that_of_single_sentences_without_dropout(small_data):
    dev, model = EncodedSplit(small_data, "dev", VOCAB_SIZE), small_model(dropout=0.5)
    losses = []
    for number in range(len(dev.lengths)):
        source, target = (found.tokens.tolist() for found in dev.take(np.array([number])))
        scores = logits(model, [source], [[BOS, *target[:-1]]])
        losses += F.cross_entropy(scores, torch.tensor(target), reduction="none").tolist()
    assert perplexity(model.train(), dev) == pytest.approx(math.exp(np.mean(losses)), rel=1e-5)
    assert model.training


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_a_row_of_padding_alone_stays_finite(precision):
    model = small_model(dropout=0.1).train()
    sources, targets = side([5, 6, 2], [], [], [7, 2]), side([8, 2], [], [9, 2], [])
    loss, _ = Objective(model, 0.1, precision)(*pack_pairs(sources, targets, model))
    loss.backward()
    assert loss.isfinite()
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters())


@pytest.mark.parametrize("micro_batch_tokens", [1000, 30, 1])
def test_accumulation_gives_the_summed_loss_over_all_tokens(tmp_path, micro_batch_tokens):
    model, settings = small_model(), replace(RECIPE, micro_batch_tokens=micro_batch_tokens)
    assert [len(target) for target in TARGETS] == [3, 30]
    trainer = Trainer(model, uneven_split(tmp_path), settings, Ranks())
    trainer.accumulate(trainer.prepare(np.arange(len(SOURCES))), step=1)
    found = [parameter.grad for parameter in model.parameters()]
    torch.testing.assert_close(found, plain_gradients(), atol=1e-5, rtol=0)
