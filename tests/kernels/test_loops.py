"""The compiled loops, each against torch's own operations."""

import math
import subprocess
import sys
from dataclasses import replace
from itertools import chain

import pytest
import torch
from torch import nn
from torch.nn import functional as F

from aiayn.data.encoded import EncodedSplit
from aiayn.data.vocabulary import EOS
from aiayn.decoding.batch import search_batch
from aiayn.decoding.search import BeamOptions
from aiayn.kernels.accelerate import accelerate
from aiayn.kernels.best_tokens import best_tokens
from aiayn.kernels.feed_forward import SparseFeedForward
from aiayn.kernels.loops import compiled_loops
from aiayn.models.packing import Packed
from aiayn.models.transformer import FeedForward, ScaledDotProductAttention
from aiayn.models.views import self_view, view_of
from aiayn.training.ranks import Ranks
from aiayn.training.trainer import Trainer
from project import STORED_MODEL
from small import CPU, RECIPE, SHAPE, VOCAB_SIZE, lively_model, small_model
from uneven import plain_gradients, uneven_split

ODD = {"h": 3, "d_k": 2, "d_v": 5}  # No width here fills a register.


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture
def avx2(monkeypatch):
    """The sparse loops are right on any processor, and are chosen only on some."""
    monkeypatch.setattr("aiayn.kernels.feed_forward._dense_speed", lambda: 1)


def packed(*lengths):
    return Packed.of([[0] * length for length in lengths], CPU)


def with_gradients(result, inputs):
    weights = torch.randn(result.shape, generator=torch.Generator().manual_seed(1))
    return result, torch.autograd.grad(result, inputs, weights)


def attend(view, inputs, **shape):
    with compiled_loops(True):
        return accelerate(ScaledDotProductAttention(replace(SHAPE, **shape)))(*inputs, view)


@pytest.mark.parametrize("shape", [{"h": 2, "d_k": 8, "d_v": 8}, ODD])
@pytest.mark.parametrize("use", ["encoder", "decoder", "across"])
@pytest.mark.parametrize("spread", [1, 8])
def test_attention_and_its_gradient_are_torchs_on_each_sentence(shape, use, spread):
    queries, h = packed(5, 1, 17, 2), shape["h"]
    keys = packed(1, 9, 3, 30) if use == "across" else queries
    view = view_of(queries, keys) if use == "across" else self_view(keys, None, use == "decoder")
    sides = (queries, "d_k"), (keys, "d_k"), (keys, "d_v")
    inputs = [spread * torch.randn(len(text.tokens), h * shape[d]) for text, d in sides]
    sentences = [
        x.requires_grad_().unflatten(1, (h, -1)).transpose(0, 1).split(list(text.lengths), dim=1)
        for x, (text, _) in zip(inputs, sides, strict=True)
    ]
    each = [
        F.scaled_dot_product_attention(Q, K, V, is_causal=use == "decoder")
        for Q, K, V in zip(*sentences, strict=True)
    ]
    expected = with_gradients(torch.cat(each, dim=1).transpose(0, 1).flatten(1), inputs)
    found = with_gradients(attend(view, inputs, **shape), inputs)
    assert "InSentences" in found[0].grad_fn.name()
    torch.testing.assert_close(found, expected, atol=1e-5 * spread**2, rtol=1e-4)


def test_a_mask_that_adds_a_bias_is_left_to_torch():
    text, inputs = packed(3, 4), torch.randn(3, 7, 16)
    view = replace(view_of(text, text), hiding=text.padding_mask + torch.arange(4))
    torch.testing.assert_close(
        attend(view, inputs), ScaledDotProductAttention(SHAPE)(*inputs, view)
    )


def test_too_few_keys_are_refused_before_a_loop_reads_past_them():
    text, (Q, K, V) = packed(3, 4), torch.randn(3, 7, 16)
    with pytest.raises(ValueError, match="a row for each token"):
        attend(view_of(text, text), (Q, K[:5], V[:5]))


@pytest.mark.parametrize("loops", [False, True])
@pytest.mark.parametrize(("size", "k"), [(5, 9), (32, 1), (640, 4), (1000, 40), (4003, 4)])
def test_the_best_tokens_are_those_of_torchs_softmax_and_top_k(loops, size, k):
    logits, banned = 4 * torch.randn(20, size) + 100, [0, 3]
    logits[0, -2:] += 30
    logits[1, :5] += 30
    logits[2, :: size // 32 + 1] += 30
    logits[3, 4:] = -math.inf  # as under a constraint
    log_p = logits.double().log_softmax(dim=1).index_fill(1, torch.tensor(banned), -math.inf)
    expected = log_p.topk(min(k, size))
    with compiled_loops(loops):
        values, tokens = best_tokens(logits, k, banned)
    torch.testing.assert_close(values, expected.values.float(), atol=1e-5, rtol=1e-6)
    assert torch.equal(tokens[values > -math.inf], expected.indices[values > -math.inf])
    assert values.max() <= 0  # Beam search stops by this.


@pytest.mark.parametrize("shape", [{}, ODD, {"window": 2}, {"positions": "rotary"}])
@pytest.mark.parametrize("k", [1, 4])
def test_beam_search_finds_the_same_with_the_loops(shape, k):
    models = [lively_model(70, **shape)]
    sources = [[*torch.randint(3, 70, (n,)).tolist(), EOS] for n in (9, 1, 60, 4, 6, 2)]
    task = models, sources, [3, 40, 1, 20, 9, 35], BeamOptions(k, alpha=2.0, n=k, min_tokens=34)
    plain, fast = ([*chain(*search_batch(*task, loops=loops))] for loops in (False, True))
    assert [one.tokens for one in fast] == [one.tokens for one in plain]
    assert [one.score for one in fast] == pytest.approx([one.score for one in plain], abs=1e-4)
    assert fast != plain  # Their rounding shows that the loops ran.


@pytest.mark.parametrize(("bias", "sparse"), [(-99, True), (-0.7, True), (0, True), (1, False)])
@pytest.mark.parametrize(("rows", "d_model", "d_ff"), [(128, 64, 64), (301, 128, 330)])
def test_the_sparse_feed_forward_layer_is_equation_2(avx2, bias, sparse, rows, d_model, d_ff):
    layer = FeedForward(replace(SHAPE, d_model=d_model, d_ff=d_ff))
    nn.init.constant_(layer.W_1.bias, bias)
    inputs = [torch.randn(rows, d_model, requires_grad=True), *layer.parameters()]
    expected = with_gradients(layer(inputs[0]), inputs)
    with compiled_loops(True):
        found = with_gradients(accelerate(layer)(inputs[0]), inputs)
    assert ("FromHidden" in found[0].grad_fn.name()) == sparse
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("edit", [torch.square, lambda H: F.dropout(H, 0.1), F.relu6])
def test_the_sparse_layer_does_not_hide_an_edit_to_equation_2(monkeypatch, edit):
    assert type(accelerate(FeedForward(SHAPE))) is SparseFeedForward
    monkeypatch.setattr(FeedForward, "forward", lambda self, x: self.W_2(edit(self.W_1(x).relu())))
    assert type(accelerate(FeedForward(SHAPE))) is FeedForward


def test_a_training_with_the_loops_has_the_plain_gradient(monkeypatch, tmp_path):
    monkeypatch.setattr("aiayn.training.trainer.ELEMENTS_FOR_LOOPS", 0)
    trainer = Trainer(small_model(), uneven_split(tmp_path), RECIPE, Ranks())
    with torch.profiler.profile() as profile:
        trainer.accumulate(trainer.prepare(torch.arange(2).numpy()), 1)
    assert any("InSentences" in event.name for event in profile.events())
    torch.testing.assert_close(trainer.optimizer.gradients(), plain_gradients(), atol=1e-5, rtol=0)


def test_two_worker_threads_with_the_loops_repeat_bit_for_bit(avx2, two_lanes, small_data):
    def weights():
        data = EncodedSplit(small_data, "train", VOCAB_SIZE)
        model = small_model(d_model=64, dropout=0.1)
        trainer = Trainer(model, data, replace(RECIPE, batch_tokens=2000), Ranks())
        for step in (1, 2, 3):
            trainer.update(trainer.prepare(torch.arange(60).numpy()), step)
        return model.state_dict()

    torch.testing.assert_close(weights(), weights(), atol=0, rtol=0)


@pytest.mark.parametrize(
    ("setup", "sentences"), [("pass", 1), ("sys.modules['numba'] = None", 2000)]
)
def test_numba_is_neither_loaded_for_a_short_input_nor_needed_for_a_long_one(setup, sentences):
    program = (
        f"import sys; {setup}; from aiayn import Translator; "
        f"model = Translator.load({str(STORED_MODEL)!r}); "
        f"assert all(model.translate(['A dog.'] * {sentences}, extra_length=1)); "
        "assert 'llvmlite' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
