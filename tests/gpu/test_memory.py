"""The estimate of a training's memory, at the paper's sizes, against what torch allocates."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from aiayn.data.encoded import EncodedSplit
from aiayn.models.build import build_model
from aiayn.models.devices import bytes_to_share, fastest_precision, gpu_memory
from aiayn.models.settings import ModelSettings
from aiayn.training.memory import CARD_SHARE, fit_micro_batch, size_of, training_bytes
from aiayn.training.ranks import Ranks
from aiayn.training.settings import TrainingSettings
from aiayn.training.trainer import Trainer
from on_gpu import GPU

VOCAB_SIZE = 37_000
MODELS = {
    "base": {},
    "big": {"d_model": 1024, "d_ff": 4096, "h": 16},
    "additive": {"attention": "additive"},
    "dot": {"attention": "dot"},
    "recurrent": {"architecture": "recurrent", "d_hidden": 640},
    "convolutional": {"architecture": "convolutional", "N": 11},
}


@pytest.mark.parametrize("length", [25, 250])
@pytest.mark.parametrize("name", MODELS)
def test_a_batch_that_was_fitted_to_the_card_fits_it(tmp_path, name, length):
    with GPU:
        model = build_model(replace(ModelSettings(), **MODELS[name]), VOCAB_SIZE)
    size = size_of(model, VOCAB_SIZE)
    recipe = TrainingSettings(precision=fastest_precision(GPU), micro_batch_tokens=None)
    recipe = fit_micro_batch(size, recipe, GPU)
    pairs = recipe.batch_tokens // length
    (np.arange(2 * pairs * length) % VOCAB_SIZE).astype("<u2").tofile(tmp_path / "train.tokens")
    np.save(tmp_path / "train.lengths.npy", np.full((pairs, 2), length))
    trainer = Trainer(model, EncodedSplit(tmp_path, "train", VOCAB_SIZE), recipe, Ranks())

    torch.cuda.reset_peak_memory_stats()
    trainer.update(trainer.prepare(np.arange(pairs)), 1)
    peak = torch.cuda.max_memory_allocated()
    estimate = training_bytes(size, recipe, pairs, True, recipe.micro_batch_tokens)
    print(f"{name}, {length} tokens: {peak / 1e9:.1f} GB, estimated at {estimate / 1e9:.1f}")
    assert estimate / 2 < peak < estimate / CARD_SHARE


def test_a_card_has_its_free_memory_to_share():
    assert 0 < bytes_to_share(GPU.index or 0) <= gpu_memory(GPU)
