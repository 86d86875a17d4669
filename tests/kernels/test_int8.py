"""8-bit matrix multiplications, against exact arithmetic and against the model in fp32."""

import gzip
import json

import pytest
import torch
from sacrebleu import corpus_bleu

from aiayn import Translator, UserError
from aiayn.decoding.ensemble import Ensemble
from aiayn.decoding.sentences import translate_lines
from aiayn.kernels.int8 import Int8Matrix, quantize
from project import STORED_MODEL
from small import small_model

pytestmark = pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")


def rounded(x, largest):
    scales = x.abs().amax(dim=1, keepdim=True).clamp(min=1e-20) / largest
    return (x / scales).round().double() * scales


@pytest.mark.parametrize("rows", [0, 1, 5, 37, 300])
def test_the_result_is_that_of_the_rounded_factors(rows):
    torch.manual_seed(0)
    x, weight, bias = (
        torch.randn(rows, 70) * torch.rand(rows, 1),
        torch.randn(33, 70),
        torch.rand(33),
    )
    x[:1], weight[0], x[1:2] = 1, 1, 0  # The first would overflow 16 bits with 8-bit weights.
    expected = (rounded(x, 127) @ rounded(weight, 63).T).float()
    torch.testing.assert_close(Int8Matrix(weight)(x), expected, atol=1e-4, rtol=1e-5)
    torch.testing.assert_close(Int8Matrix(weight)(x, bias), expected + bias, atol=1e-4, rtol=1e-5)


def test_a_row_does_not_depend_on_its_batch():
    torch.manual_seed(0)
    matrix, x = Int8Matrix(torch.randn(40, 64)), torch.randn(50, 64)
    x[1:] *= 1000
    torch.testing.assert_close(matrix(x)[:1], matrix(x[:1]), atol=0, rtol=0)


@pytest.mark.parametrize("copies", [1, 2])
def test_the_stored_model_stays_close_to_its_recorded_scores(copies):
    recorded = json.loads(STORED_MODEL.with_suffix(".json").read_text("utf-8"))
    sources, translations, scores = zip(*(line.values() for line in recorded), strict=True)
    translator = Translator.load(*[STORED_MODEL] * copies, int8=True)
    found = translator.log_probabilities(sources, translations)
    assert found == pytest.approx(scores, abs=0.5)
    assert found != pytest.approx(scores, abs=1e-3)
    assert all(translator.translate(sources))


def test_a_build_of_torch_without_the_kernels_is_named(monkeypatch):
    monkeypatch.setattr(torch.ops, "onednn", object())
    with pytest.raises(UserError, match="this build of torch lacks"):
        quantize(small_model())


@pytest.mark.slow
def test_a_real_model_keeps_its_score_in_fp32_and_nearly_in_int8(test_data):
    sources, references = (
        gzip.decompress(
            (test_data / f"mirror/multi30k/test_2016_flickr.{language}.gz").read_bytes()
        )
        .decode()
        .splitlines()
        for language in ("en", "de")
    )
    folder = test_data / "models/multi30k-base-en-de"
    fp32, int8 = (
        corpus_bleu(Translator.load(folder, int8=int8).translate(sources), [references]).score
        for int8 in (False, True)
    )
    assert fp32 >= 34.7
    assert int8 >= fp32 - 0.2
    model = Ensemble.load([folder])
    for_tables = [output.text for output in translate_lines(model, sources, model.search)]
    assert corpus_bleu(for_tables, [references]).score == pytest.approx(34.83, abs=0.005)
