"""Run by each of two ranks: check its gradients, and save its weights after some updates."""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from aiayn.base.user_code import UserCode
from aiayn.training.ranks import join_ranks
from aiayn.training.trainer import Trainer
from small import CPU, IDEAS, RECIPE, small_model
from uneven import plain_gradients, uneven_split

with join_ranks(CPU) as ranks:
    folder = Path(sys.argv[1], str(ranks.rank))
    folder.mkdir()
    data = uneven_split(folder)
    own = replace(
        RECIPE, optimizer=f"{IDEAS}:Noisy", schedule=f"{IDEAS}:halving", loss=f"{IDEAS}:plain"
    )
    recipes = [RECIPE, replace(RECIPE, optimizer="muon", loss="r_drop", micro_batch_tokens=9), own]
    code = UserCode.read(IDEAS)
    weights = []
    for recipe in recipes:
        for pairs in (2, 1):  # With one pair, the second rank has nothing to work on.
            trainer = Trainer(small_model(), data, recipe, ranks, code)
            trainer.accumulate(trainer.prepare(np.arange(pairs)), step=1)
            found = [parameter.grad for parameter in trainer.model.parameters()]
            torch.testing.assert_close(found, plain_gradients(pairs), atol=1e-5, rtol=0)
        trainer = Trainer(small_model(dropout=0.1), data, recipe, ranks, code)
        for step in range(1, 6):
            trainer.update(trainer.prepare(np.arange(1 + step % 2)), step)
        weights += trainer.model.parameters()
    torch.nn.utils.parameters_to_vector(weights).detach().numpy().tofile(folder / "weights")
