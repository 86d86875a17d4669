"""Each variant against a plain computation, one sentence, head and position at a time."""

import math
from dataclasses import replace
from itertools import product
from typing import get_args, get_type_hints

import pytest
import torch
from torch.nn import functional as F
from torch.utils.flop_counter import FlopCounterMode

from aiayn.base.errors import SettingError
from aiayn.data.vocabulary import EOS
from aiayn.decoding.batch import disagreement
from aiayn.models.packing import Packed
from aiayn.models.protocol import attention_weights
from aiayn.models.settings import ModelSettings
from aiayn.models.variants import AdditiveAttention
from aiayn.studies.table1 import peak_bytes
from small import CPU, SHAPE, lively_model, logits

KEYS = ("norm", "activation", "positions", "attention")
CHOICES = {key: get_args(get_type_hints(ModelSettings)[key]) for key in KEYS}
SINGLE = [{key: value} for key in KEYS for value in CHOICES[key][1:]]
MIXED = [
    {"norm": "pre", "activation": "swiglu", "positions": "rotary", "attention": "dot", "window": 3},
    {"norm": "pre", "positions": "none", "attention": "linear", "d_k": 3, "d_v": 5},
    {"attention": "additive", "window": 2, "d_k": 3},
]
SOURCES = [[*range(3, 12), EOS], [5, EOS], [*range(20, 23), EOS]]
TARGETS = [[1, 4], [1, *(3 + n % 20 for n in range(69))], [1, 7, 7, 9, 4]]


def rotated(x):
    d = x.shape[1]
    angles = torch.tensor([[p / 10000 ** (i / d) for i in range(0, d, 2)] for p in range(len(x))])
    pairs = torch.complex(x[:, 0::2], x[:, 1::2]) * torch.polar(torch.ones_like(angles), angles)
    return torch.view_as_real(pairs).flatten(1)


def plain_attention(s, block, x, memory, causal):
    heads = []
    for head in range(s.h):
        Q, K, V = (
            y @ W.weight.chunk(s.h)[head].T
            for y, W in ((x, block.W_Q), (memory, block.W_K), (memory, block.W_V))
        )
        if s.positions == "rotary" and x is memory:
            Q, K = rotated(Q), rotated(K)
        rows = []
        for i, q in enumerate(Q):
            reach = s.window if s.window and x is memory else len(K) + len(Q)
            seen = slice(max(i - reach, 0), i + 1 if causal else i + reach + 1)
            if s.attention == "linear":
                odds = (F.elu(K[seen]) + 1) @ (F.elu(q) + 1)
                weights = odds / odds.sum()
            elif s.attention == "additive":
                weights = ((q + K[seen]).tanh() @ block.heads.v[head]).softmax(0)
            else:
                weights = (K[seen] @ q / (1 if s.attention == "dot" else s.d_k**0.5)).softmax(0)
            rows.append(weights @ V[seen])
        heads.append(torch.stack(rows))
    return torch.cat(heads, dim=1) @ block.W_O.weight.T


def plain_feed_forward(s, block, x):
    inner = F.linear(x, block.W_1.weight, block.W_1.bias)
    if s.activation == "swiglu":
        inner = inner * inner.sigmoid() * (x @ block.W_3.weight.T)
    elif s.activation == "gelu":
        inner = inner * (1 + (inner / math.sqrt(2)).erf()) / 2
    else:
        inner = inner.clamp(min=0)
    return F.linear(inner, block.W_2.weight, block.W_2.bias)


def plain_logits(model, source, target):
    s = model.settings

    def stack(tokens, layers, last, memory):
        x = model.embedding[tokens] * s.d_model**0.5
        if s.positions in ("sinusoidal", "learned"):
            x = x + model.positions(torch.arange(len(x)))
        for layer in layers:
            steps = [(layer.after_self, layer.self_attention, None)]
            steps += [] if memory is None else [(layer.after_cross, layer.cross_attention, memory)]
            for after, block, keys in [*steps, (layer.after_feed_forward, None, None)]:
                y = after.norm(x) if s.norm == "pre" else x
                causal = memory is not None and keys is None
                if block is None:
                    x = x + plain_feed_forward(s, layer.feed_forward, y)
                else:
                    x = x + plain_attention(s, block, y, y if keys is None else keys, causal)
                x = x if s.norm == "pre" else after.norm(x)
        return F.layer_norm(x, [s.d_model], last.weight, last.bias) if s.norm == "pre" else x

    memory = stack(source, model.encoder, model.after_encoder, None)
    return stack(target, model.decoder, model.after_decoder, memory) @ model.embedding.T


@pytest.mark.parametrize("changes", [{}, *SINGLE, *MIXED], ids=str)
def test_outputs_and_gradients_are_the_plain_ones(changes):
    model = lively_model(30, N=1, **changes)
    ours = logits(model, SOURCES, TARGETS)
    plain = torch.cat([plain_logits(model, *pair) for pair in zip(SOURCES, TARGETS, strict=True)])
    torch.testing.assert_close(ours, plain, atol=2e-4, rtol=0)
    probe = torch.randn_like(ours) / len(ours)
    gradients = [torch.autograd.grad(out, [*model.parameters()], probe) for out in (ours, plain)]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-3)


def test_every_combination_is_searched_as_it_is_trained_or_is_refused_by_name():
    refused = set()
    for *values, window in product(*CHOICES.values(), (None, 2)):
        changes = dict(zip(KEYS, values, strict=True), window=window)
        try:
            model = lively_model(30, N=1, **changes)
        except SettingError as error:
            refused.add((error.key, error.problem.partition(", but ")[2]))
            continue
        assert disagreement(model, SOURCES, [3, 6, 5], least=3) is None, changes
    assert refused == {
        ("positions", "attention is additive"),
        ("positions", "attention is linear"),
        ("attention", "window is 2"),
    }


@pytest.mark.parametrize(
    "changes",
    [{"positions": "rotary", "d_k": 3}, {"attention": "linear", "attention_dropout": 0.1}],
)
def test_two_more_combinations_are_refused(changes):
    with pytest.raises(SettingError, match=list(changes)[1]):
        replace(SHAPE, **changes)


@pytest.mark.parametrize("changes", MIXED, ids=str)
def test_attention_weights_sum_to_one_and_hide_later_positions(changes):
    found = attention_weights(lively_model(30, **changes), SOURCES[0], TARGETS[2])
    for layers in found.values():
        torch.testing.assert_close(layers[1].sum(2), torch.ones(layers[1].shape[:2]))
    assert found["across"][0].shape == (SHAPE.h, 5, 10)
    assert not found["decoder"][1].triu(1).any()


def test_without_positions_the_encoder_cannot_tell_the_order():
    for positions, blind in (("none", True), ("rotary", False)):
        model = lively_model(30, positions=positions)
        forth, back = (model.encode(Packed.of([one], CPU)) for one in ([4, 5, 9], [9, 5, 4]))
        assert torch.allclose(forth, back.flip(0), atol=1e-5) == blind


def training_pass(model, n):
    logits(model, [[5] * n], [[6] * n]).sum().backward()


@torch.inference_mode()
def search_steps(model, n):
    decoder = model.start([[5] * n], k=2, steps=n)
    for step in range(n):
        decoder.step(torch.full((1, 2 if step else 1), 5))
        decoder.follow(torch.zeros((1, 2), dtype=torch.int64))


@pytest.mark.parametrize(("work", "n"), [(training_pass, 256), (search_steps, 8)])
def test_linear_attentions_operations_grow_linearly(work, n):
    def curvature(attention):
        counts = []
        for length in (n, 2 * n, 3 * n):
            with FlopCounterMode(display=False) as counter:
                work(lively_model(30, N=1, attention=attention), length)
            counts.append(counter.get_total_flops())
        return counts[2] - 2 * counts[1] + counts[0]

    assert curvature("linear") == 0 < curvature("dot")


def test_linear_attentions_memory_grows_linearly():
    model = lively_model(30, N=1, attention="linear")
    small, large = (peak_bytes(lambda n=n: training_pass(model, n), CPU) for n in (512, 4_096))
    assert large < 8.2 * small


def test_additive_attention_in_parts_has_the_same_gradient_and_keeps_less(monkeypatch):
    heads = AdditiveAttention(SHAPE)
    Q, K, V = (torch.randn(3, SHAPE.h, 20, SHAPE.d_k, requires_grad=True) for _ in "QKV")

    def gradients_and_largest_kept():
        sizes = []
        with torch.autograd.graph.saved_tensors_hooks(
            lambda x: sizes.append(x.numel()) or x, lambda x: x
        ):
            output = heads.attend(Q, K, V, torch.zeros(20))
        return torch.autograd.grad(output.square().sum(), (Q, K, V, heads.v)), max(sizes)

    expected, whole = gradients_and_largest_kept()
    monkeypatch.setattr(AdditiveAttention, "MOST_NUMBERS_KEPT", 0)
    monkeypatch.setattr(AdditiveAttention, "NUMBERS_AT_ONCE", 7 * K.numel())
    found, recomputed = gradients_and_largest_kept()
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)
    assert recomputed == whole // SHAPE.d_k
