import math

import pytest
import torch
from torch import nn
from torch.nn.utils.rnn import pad_sequence

from aiayn.kernels.accelerate import FEW_SCORES
from aiayn.kernels.dropout import Dropout
from aiayn.models.packing import Packed, view_of
from aiayn.models.transformer import AddAndNorm, MultiHeadAttention, SinusoidalPositions
from small import CPU, SHAPE, logits, plain_model, small_model


def sinusoids(length, d_model):
    waves = (math.sin, math.cos)
    return torch.tensor(
        [
            [waves[i % 2](p / 10000 ** (i // 2 * 2 / d_model)) for i in range(d_model)]
            for p in range(length)
        ]
    )


def through_torch(layer, *inputs, **masks):
    """Run torch's own layer on our layer's parameters, so that gradients reach ours."""
    decoder = hasattr(layer, "cross_attention")
    kind = nn.TransformerDecoderLayer if decoder else nn.TransformerEncoderLayer
    theirs = kind(SHAPE.d_model, SHAPE.h, SHAPE.d_ff, dropout=0.0, batch_first=True)
    blocks = {"self_attn": layer.self_attention}
    norms = [layer.after_self.norm, layer.after_feed_forward.norm]
    if decoder:
        blocks["multihead_attn"] = layer.cross_attention
        norms.insert(1, layer.after_cross.norm)
    weights = {}
    for name, block in blocks.items():
        projections = [block.W_Q.weight, block.W_K.weight, block.W_V.weight]
        weights[f"{name}.in_proj_weight"] = torch.cat(projections)
        weights[f"{name}.out_proj.weight"] = block.W_O.weight  # Torch's biases start at zero.
    plain = {"linear1": layer.feed_forward.W_1, "linear2": layer.feed_forward.W_2}
    for name, module in (plain | {f"norm{n}": norm for n, norm in enumerate(norms, 1)}).items():
        weights[f"{name}.weight"], weights[f"{name}.bias"] = module.weight, module.bias
    return torch.func.functional_call(theirs, weights, inputs, masks)


def padded_logits(model, sources, targets):
    """The paper's model from torch's layers, with ordinary padding."""

    def embed(sentences):
        tokens = pad_sequence([torch.tensor(s) for s in sentences], batch_first=True)
        x = model.embedding[tokens] * math.sqrt(SHAPE.d_model)
        return x + sinusoids(tokens.shape[1], SHAPE.d_model), tokens == 0

    (x, source_padding), (y, target_padding) = embed(sources), embed(targets)
    future = torch.ones(y.shape[1], y.shape[1], dtype=torch.bool).triu(1)
    for layer in model.encoder:
        x = through_torch(layer, x, src_key_padding_mask=source_padding)
    for layer in model.decoder:
        y = through_torch(layer, y, x, tgt_mask=future, memory_key_padding_mask=source_padding)
    return y[~target_padding] @ model.embedding.T


@pytest.mark.parametrize("longest", [9, int(FEW_SCORES**0.5) + 6])
@pytest.mark.parametrize("build", [plain_model, small_model])
def test_outputs_and_gradients_equal_those_of_torchs_layers(longest, build):
    model = build()
    for name, parameter in model.named_parameters():
        if "norm" in name:
            parameter.data += 0.1 * torch.randn_like(parameter)
    sources = [torch.randint(1, 400, (n,)).tolist() for n in (longest, 1, 4)]
    targets = [torch.randint(1, 400, (n,)).tolist() for n in (2, longest + 1, 5)]
    ours, theirs = logits(model, sources, targets), padded_logits(model, sources, targets)
    torch.testing.assert_close(ours, theirs, atol=1e-5, rtol=0)
    probe = torch.randn_like(ours) / len(ours)
    gradients = [torch.autograd.grad(out, [*model.parameters()], probe) for out in (ours, theirs)]
    torch.testing.assert_close(*gradients, atol=1e-5, rtol=1e-4)


def test_keys_and_values_may_differ_in_size():
    block = MultiHeadAttention(small_model(h=3, d_k=2, d_v=7).settings)
    x, layout = torch.randn(5, SHAPE.d_model), Packed.of([[1] * 5], CPU)
    heads = [
        ((x @ W_Q.T) @ (x @ W_K.T).T / math.sqrt(2)).softmax(dim=1) @ (x @ W_V.T)
        for W_Q, W_K, W_V in zip(
            *(W.weight.chunk(3) for W in (block.W_Q, block.W_K, block.W_V)), strict=True
        )
    ]
    expected = torch.cat(heads, dim=1) @ block.W_O.weight.T
    torch.testing.assert_close(block(x, x, view_of(layout, layout)), expected)


def test_the_norm_comes_after_the_sum():
    x = 3 * torch.randn(4, SHAPE.d_model) + 1
    expected = nn.functional.layer_norm(x + x.square(), (SHAPE.d_model,))
    torch.testing.assert_close(AddAndNorm(SHAPE)(x, torch.square), expected)


@pytest.mark.parametrize("positions", ["sinusoidal", "learned"])
def test_neither_later_tokens_nor_padding_move_earlier_logits(positions):
    model = small_model(positions=positions)
    alone = logits(model, [[5, 6, 7]], [[1, 8, 9, 10]])
    changed = logits(model, [[5, 6, 7]], [[1, 8, 9, 11]])
    assert torch.equal(alone[:3], changed[:3])
    assert not torch.allclose(alone[3], changed[3])
    padded = logits(model, [[5, 6, 7], [9] * 20], [[1, 8, 9, 10], [9] * 30])
    torch.testing.assert_close(padded[:4], alone, atol=1e-5, rtol=0)


def test_sinusoids_follow_the_formula():
    found = SinusoidalPositions(SHAPE)(torch.arange(300))
    torch.testing.assert_close(found, sinusoids(300, SHAPE.d_model), atol=2e-5, rtol=0)


@pytest.mark.parametrize("rate", [0.1, 0.3])
def test_dropout_drops_its_share_independently_and_keeps_the_mean(rate):
    torch.manual_seed(0)
    x = torch.ones(100_001, 4, requires_grad=True)  # One column for each quarter of a draw.
    y = Dropout(rate)(x)
    assert (y == 0).float().mean(dim=0).tolist() == pytest.approx([rate] * 4, abs=0.005)
    assert y.max().item() == pytest.approx(1 / (1 - rate), rel=1e-4)
    assert (torch.corrcoef(y.T) - torch.eye(4)).abs().max() < 0.015
    assert torch.equal(torch.autograd.grad(y.sum(), x)[0], y)
    assert Dropout(rate).eval()(x) is x
