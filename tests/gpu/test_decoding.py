"""Decoding and scoring on a GPU, against the same on the CPU."""

import json
from copy import deepcopy
from pathlib import Path

import pytest

from aiayn import Translator
from aiayn.data.vocabulary import EOS
from aiayn.decoding.batch import search_batch
from aiayn.decoding.search import BeamOptions
from aiayn.kernels.accelerate import accelerate
from on_gpu import GPU, SHAPES
from small import lively_model

MODELS = Path(__file__).parents[1] / "models"


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("k", [1, 3, 4])
def test_search_finds_what_the_cpu_does(shape, k):
    model = lively_model(40, **SHAPES[shape])
    sources = [[*range(5, 5 + length), EOS] for length in (1, 4, 9, 18)]
    task = sources, [3, 12, 7, 20], BeamOptions(k, alpha=0.6)
    found = search_batch([accelerate(deepcopy(model).to(GPU))], *task)
    for [ours], [expected] in zip(found, search_batch([model], *task), strict=True):
        assert ours.tokens == expected.tokens
        assert ours.score == pytest.approx(expected.score, rel=1e-3)


@pytest.mark.parametrize("copies", [1, 2])
def test_the_stored_model_gives_its_recorded_output_alone_and_as_an_ensemble(copies):
    recorded = json.loads((MODELS / "v1.json").read_text("utf-8"))
    sources, translations, scores = zip(*(line.values() for line in recorded), strict=True)
    translator = Translator.load(*[MODELS / "v1"] * copies)
    assert translator.translate(sources) == list(translations)
    assert translator.log_probabilities(sources, translations) == pytest.approx(scores, abs=1e-3)
