"""Each backend for matmuls, against plain torch, whichever processor runs the tests."""

import pytest
import torch

from aiayn.kernels import matmul
from aiayn.models import devices
from aiayn.training.loss import Objective, pack_pairs
from small import CPU, side, small_model


def loss_and_gradients(precision="fp32"):
    model = small_model()
    pairs = pack_pairs(side([5, 6, 7, 2], [8, 2]), side([9, 2], [4, 3, 2]), model)
    loss, _ = Objective(model, 0.1, precision)(*pairs)
    return loss, torch.cat([g.flatten() for g in torch.autograd.grad(loss, [*model.parameters()])])


def operations(function):
    with torch.profiler.profile() as profile:
        result = function()
    return result, {event.name for event in profile.events()}


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="torch lacks oneDNN here")
def test_onednn_gives_the_same_loss_and_gradients(monkeypatch):
    plain = loss_and_gradients()
    monkeypatch.setattr(matmul, "prefers_onednn", lambda: True)
    monkeypatch.setattr(matmul, "ONEDNN_MULTIPLY_ADDS", 0)
    fast, used = operations(loss_and_gradients)
    assert "mkldnn::_linear_pointwise" in used
    assert not used & {"aten::mm", "aten::addmm", "aten::addmm_"}
    torch.testing.assert_close(fast, plain, atol=1e-5, rtol=1e-5)


@pytest.mark.parametrize("native", [True, False])
def test_bf16_is_near_fp32_but_not_the_same(monkeypatch, native):
    monkeypatch.setattr(matmul, "has_bf16", lambda: native)
    for low, plain in zip(loss_and_gradients("bf16"), loss_and_gradients(), strict=True):
        assert 1e-6 < (low - plain).norm() / plain.norm() < 0.05


def test_emulated_bf16_rounds_as_torchs_own_does(monkeypatch):
    monkeypatch.setattr(matmul, "has_bf16", lambda: False)
    torch.manual_seed(0)
    x, weight = torch.randn(50, 64), torch.randn(70, 64)
    with matmul.matmuls_in(torch.bfloat16, CPU):
        emulated = matmul.linear(x, weight)
    assert (emulated == (x.bfloat16() @ weight.bfloat16().T).float()).float().mean() > 0.99
    torch.testing.assert_close(matmul.linear(x, weight), x @ weight.T)  # It is over.


@pytest.mark.parametrize(
    ("vendor", "flags", "backends"),
    [
        ("GenuineIntel", "avx2 avx512f", ("default", "emulated bf16")),
        ("GenuineIntel", "avx512f amx_bf16", ("default", "native bf16")),
        ("AuthenticAMD", "avx2", ("default", "emulated bf16")),
        ("AuthenticAMD", "avx2 avx512f avx512_bf16", ("onednn", "native bf16")),
    ],
)
def test_the_backend_follows_from_the_processors_flags(monkeypatch, vendor, flags, backends):
    for module in (matmul, devices):
        monkeypatch.setattr(module, "cpuinfo", {"vendor_id": vendor, "flags": flags}.get)
    monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: True)
    for name in ("has_bf16", "prefers_onednn", "_mkl_lags"):
        monkeypatch.setattr(matmul, name, getattr(matmul, name).__wrapped__)  # Uncached.
    assert (
        matmul.matmul_backend(CPU, torch.float32),
        matmul.matmul_backend(CPU, torch.bfloat16),
    ) == backends


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="torch lacks oneDNN here")
@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_onednn_meets_few_shapes_and_padding_changes_nothing(monkeypatch, precision):
    """It keeps a kernel for each shape, which without rounding took a gigabyte."""

    def train(tokens):
        model, sentence = small_model(), side([5] * (tokens - 1) + [2])
        with torch.profiler.profile(record_shapes=True) as profile:
            loss, _ = Objective(model, 0.1, precision)(*pack_pairs(sentence, sentence, model))
            gradients = torch.autograd.grad(loss, [*model.parameters()])
        names = {"mkldnn::_linear_pointwise", "aten::mm"}
        shapes = {str(e.input_shapes[:2]) for e in profile.events() if e.name in names}
        return shapes, torch.cat([loss[None], *(g.flatten() for g in gradients)])

    monkeypatch.setattr(matmul, "prefers_onednn", lambda: True)
    monkeypatch.setattr(matmul, "has_bf16", lambda: True)
    monkeypatch.setattr(matmul, "ONEDNN_MULTIPLY_ADDS", 0)
    shapes, result = train(35)
    assert shapes == train(41)[0]
    monkeypatch.setattr(matmul, "ROW_MULTIPLE", 1)
    other_shapes, unpadded = train(35)
    assert shapes != other_shapes
    assert (result - unpadded).norm() < (1e-5 if precision == "fp32" else 1e-2) * unpadded.norm()
