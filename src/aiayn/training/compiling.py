"""`torch.compile` around a built model, if `AIAYN_COMPILE=1` asks for it.

Each layer is compiled on its own, and for any batch size. So the encoder's layers share one
program, the decoder's another, and the wait does not grow with N.
"""

import os
from contextlib import AbstractContextManager, nullcontext
from importlib import import_module

import torch
from torch import nn

from aiayn.kernels.loss import compilable_loss
from aiayn.training.objective import Objective


def compiles() -> bool:
    return os.environ.get("AIAYN_COMPILE") == "1"


def compile_objective(objective: Objective) -> None:
    # Sizes that happen to be equal in the first batch must not be taken for one size.
    import_module("torch.fx.experimental._config").use_duck_shape = False  # type: ignore[attr-defined]
    config = import_module("torch._dynamo").config
    config.specialize_float = True  # Dropout and smoothing rates are constants.
    config.optimize_ddp = False  # Ranks already exchange gradients between the layers.
    for stack in objective.model.children():
        for layer in stack if isinstance(stack, nn.ModuleList) else ():
            layer.compile(dynamic=True)
    objective.fused = objective.fused and torch.compile(compilable_loss, dynamic=True)
    objective.compiled = True


def uncompiled() -> AbstractContextManager[object]:
    """For a few passes of another kind, which would not repay programs of their own."""
    return torch.compiler.set_stance("force_eager") if compiles() else nullcontext()
