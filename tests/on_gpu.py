"""What the tests in gpu/ share."""

from pathlib import Path

import torch

from aiayn.base.user_code import UserCode
from aiayn.models.devices import default_device, fastest_precision

GPU = default_device()
PRECISIONS = ["fp32", "fp16", *(["bf16"] if fastest_precision(GPU) == "bf16" else [])]
ERRORS = {"fp32": 1e-3, "bf16": 5e-2, "fp16": 2e-2}  # of a gradient, relative to its norm
OWN_CODE = UserCode({"own_models.py": Path(__file__).with_name("own_models.py").read_bytes()})
# Torch chooses its attention kernel by the heads' sizes and the mask's shape.
SHAPES = {
    "plain": {},
    "wide": {"d_model": 128, "d_k": 64, "d_v": 64},
    "one head": {"h": 1, "d_k": 512, "d_v": 512},
    "tiny heads": {"h": 8, "d_k": 2, "d_v": 2},
    "small keys": {"d_k": 4, "d_v": 16},
    "window": {"window": 3},
    "learned": {"positions": "learned"},
    "modern": {"norm": "pre", "activation": "swiglu", "positions": "rotary"},
    "additive": {"attention": "additive"},
    "linear": {"attention": "linear"},
    "the rest": {"activation": "gelu", "positions": "none", "attention": "dot"},
    "recurrent": {"architecture": "recurrent", "N": 3},
    "convolutional": {"architecture": "convolutional"},
    "own": {"architecture": "own_models.py:OnlyForward", "code": OWN_CODE},
}


def gradient(trainer, pairs, step=1):
    """The batch's summed losses, and all of its gradient as one vector."""
    trainer.model.zero_grad()
    losses = trainer.accumulate(trainer.prepare(pairs), step)
    joined = torch.cat([part.flatten() for part in trainer.updater.gradients()])
    return losses.cpu(), (joined / trainer.updater.scaler.get_scale()).cpu()


def distance(found, expected):
    return float((found.detach().double() - expected.detach()).norm() / expected.detach().norm())
