"""Small corpora, models and training jobs, for tests that need no pipeline."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from aiayn.base.user_code import NO_CODE, UserCode
from aiayn.corpus.prepare import prepare_corpus
from aiayn.corpus.settings import CorpusSettings
from aiayn.data.encoded import Side
from aiayn.data.prepare import prepare_data
from aiayn.data.settings import SubwordSettings
from aiayn.kernels.accelerate import accelerate
from aiayn.models.build import build_model, build_shell
from aiayn.models.packing import Packed
from aiayn.models.protocol import device_of
from aiayn.models.settings import ModelSettings
from aiayn.training.averaging import average_checkpoints
from aiayn.training.job import TrainingJob
from aiayn.training.memory import size_of
from aiayn.training.ranks import Ranks
from aiayn.training.settings import AveragingSettings, RunSettings, TrainingSettings

CPU = torch.device("cpu")
IDEAS = str(Path(__file__).with_name("own_functions.py"))
VOCAB_SIZE = 400
SHAPE = ModelSettings(N=2, d_model=16, d_ff=32, h=2, d_k=8, d_v=8, dropout=0.0, max_positions=128)
BASE = size_of(build_shell(ModelSettings(), 37_000), 37_000)
RECIPE = TrainingSettings(
    steps=12, batch_tokens=300, warmup_steps=20, lr_scale=0.2, validate_every=6, checkpoint_every=2
)


@pytest.fixture(scope="session")
def small_corpus(tmp_path_factory):
    folder = tmp_path_factory.mktemp("corpus")
    prepare_corpus("en-de", CorpusSettings("demo", 200, 30), folder, folder)
    return folder


@pytest.fixture(scope="session")
def small_data(small_corpus, tmp_path_factory):
    """A vocabulary, and 200 training and 30 dev pairs encoded with it."""
    folder = tmp_path_factory.mktemp("data")
    prepare_data("en-de", SubwordSettings(VOCAB_SIZE), small_corpus, folder)
    return folder


def plain_model(vocab_size=VOCAB_SIZE, seed=0, code=NO_CODE, **changes):
    torch.manual_seed(seed)
    return build_model(replace(SHAPE, **changes), vocab_size, code).eval()


def small_model(vocab_size=VOCAB_SIZE, seed=0, **changes):
    return accelerate(plain_model(vocab_size, seed, **changes))


def lively_model(vocab_size, seed=0, **changes):
    """An untrained model repeats its input, unless its sub-layers outweigh the residual path."""
    model = small_model(vocab_size, seed, **changes)
    for name, parameter in model.named_parameters():
        if ".W_" in name:
            parameter.data *= 4
    return model


def logits(model, sources, targets):
    device = device_of(model)
    return model.logits(model(Packed.of(sources, device), Packed.of(targets, device)))


def side(*sentences):
    tokens = np.array([token for sentence in sentences for token in sentence], np.int64)
    return Side(tokens, np.array([len(sentence) for sentence in sentences]))


def small_job(data, resume, dropout=0.1, device=CPU, ranks=None, auto=None, **changes):
    config = RunSettings("en-de", replace(SHAPE, dropout=dropout), replace(RECIPE, **changes))
    code = UserCode.read(*(own.file for own in config.own_names.values()))
    return TrainingJob("small", config, data, resume, device, ranks or Ranks(), None, code, auto)


def save_model(job, record, folder):
    """Of its last checkpoint, or with patience of the best."""
    job.export_checkpoints(job.folder / "kept", record)
    average_checkpoints(job.folder / "kept", AveragingSettings(1), folder)


def run_job(job, observe=lambda curve: None):
    with job.claim() as identity:
        return job.train(identity, observe)
