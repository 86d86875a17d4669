"""Run by each of two ranks: check its gradients, and save its weights after some updates."""

import sys
from pathlib import Path

import numpy as np
import torch

from aiayn.training.ranks import join_ranks
from aiayn.training.trainer import Trainer
from small import CPU, RECIPE, small_model
from uneven import plain_gradients, uneven_split

with join_ranks(CPU) as ranks:
    folder = Path(sys.argv[1], str(ranks.rank))
    folder.mkdir()
    data = uneven_split(folder)
    for pairs in (2, 1):  # With one pair, the second rank has nothing to work on.
        trainer = Trainer(small_model(), data, RECIPE, ranks)
        trainer.accumulate(trainer.prepare(np.arange(pairs)), step=1)
        found = [parameter.grad for parameter in trainer.model.parameters()]
        torch.testing.assert_close(found, plain_gradients(pairs), atol=1e-5, rtol=0)
    trainer = Trainer(small_model(dropout=0.1), data, RECIPE, ranks)
    for step in range(1, 6):
        trainer.update(trainer.prepare(np.arange(1 + step % 2)), step)
    torch.nn.utils.parameters_to_vector(trainer.model.parameters()).detach().numpy().tofile(
        folder / "weights"
    )
