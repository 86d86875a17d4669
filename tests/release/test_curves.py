"""Training and decoding give the loss curves and translations that commit 7645001 gave.

The text is a fixed sample of the demo corpus, and the vocabulary that of the stored model. Never
record curves.json anew: a change that moves it changes what users' settings train.
"""

import json
from dataclasses import replace
from pathlib import Path

import pytest
import torch

from aiayn import Translator
from aiayn.data.encoded import encode_split
from aiayn.data.vocabulary import Vocabulary
from aiayn.models.folder import WEIGHTS, load_description, read_tensors, write_tensors
from aiayn.training.job import TrainingJob
from aiayn.training.ranks import Ranks
from aiayn.training.settings import RunSettings
from small import CPU, RECIPE, SHAPE, run_job

HERE = Path(__file__).parent
STORED = HERE.parent / "models/v1"
PAIRS = [line.split("\t") for line in (HERE / "pairs.tsv").read_text("utf-8").splitlines()]
DEV = 12  # The first pairs.
CASES = {
    "post-norm": ({}, {}),
    "learned positions": ({"positions": "learned"}, {}),
    "window": ({"window": 2}, {}),
    "accumulation": ({}, {"micro_batch_tokens": 100}),
}
# Other instruction sets and matrix libraries round differently, and longer runs would drift apart.
TOLERANCE = 1e-3


def trained(case, folder):
    vocabulary, data = Vocabulary.load(STORED), folder / "data"
    vocabulary.save(data)
    for split, pairs in {"dev": PAIRS[:DEV], "train": PAIRS[DEV:]}.items():
        encode_split(pairs, vocabulary, data, split)
    model, train = CASES[case]
    shape = replace(SHAPE, d_model=32, d_ff=64, dropout=0.1, attention_dropout=0.1, **model)
    recipe = replace(RECIPE, steps=25, validate_every=5, checkpoint_every=25, **train)
    config = RunSettings("en-de", shape, recipe)
    curve = run_job(TrainingJob(case, config, data, folder / "resume", CPU, Ranks()))["curve"]
    return {
        "loss": [point["loss"] for point in curve],
        "dev_ppl": [point["dev_ppl"] for point in curve if "dev_ppl" in point],
    }


def translated(case, folder):
    """By the stored model with this case's settings. A fresh one's would differ by processor."""
    description, weights = load_description(STORED), read_tensors(STORED / WEIGHTS)
    shape = replace(description.settings, **CASES[case][0])
    if shape.positions == "learned":
        angles = torch.arange(shape.max_positions)[:, None] * 0.6 ** torch.arange(16)
        weights["positions.table"] = torch.stack([angles.sin(), angles.cos()], 2).flatten(1)
    replace(description, settings=shape).save(folder)
    write_tensors(folder / WEIGHTS, weights)
    found = [best for [best] in Translator.load(folder).stream(s for s, _ in PAIRS[:DEV])]
    return {
        "translations": [best.text for best in found],
        "log_probabilities": [best.log_probability for best in found],
    }


@pytest.fixture
def recorded(case):
    return json.loads((HERE / "curves.json").read_text("utf-8"))[case]


@pytest.mark.parametrize("case", CASES)
def test_the_curves_are_the_releases(case, recorded, tmp_path):
    for name, figures in trained(case, tmp_path).items():
        assert figures == pytest.approx(recorded[name], rel=TOLERANCE), name


@pytest.mark.parametrize("case", [case for case in CASES if case != "accumulation"])
def test_the_translations_are_the_releases(case, recorded, tmp_path):
    found = translated(case, tmp_path)
    assert found["translations"] == recorded["translations"]
    assert found["log_probabilities"] == pytest.approx(recorded["log_probabilities"], abs=1e-3)
