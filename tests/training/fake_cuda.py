"""Run as a script: training steps on CUDA tensors that have no values, which need no GPU.

They pass through autocast's real dispatch, and show faults of type and device. They say nothing of
cuDNN's or CUDA's own kernels. The stand-ins below change torch for good, so this runs alone.
"""

import ctypes
import json
import sys
import traceback
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode

from aiayn.models.devices import DTYPES
from aiayn.training.ranks import Ranks
from aiayn.training.trainer import Trainer
from on_gpu import SHAPES
from small import RECIPE, plain_model
from uneven import uneven_split

CUDA, META, DEVICE_TYPES = 1, 14, 21  # from c10/core/DeviceType.h
MATMULS = (torch.ops.aten.mm.default, torch.ops.aten.addmm.default)


def stand_in_for_a_gpu():
    # A CPU build has no device guard for CUDA. The meta device's, which does nothing, serves.
    library = ctypes.CDLL(str(next(Path(torch.__file__).parent.glob("lib/libc10.*"))))
    registry = "_ZN3c104impl26device_guard_impl_registryE"
    guards = (ctypes.c_void_p * DEVICE_TYPES).in_dll(library, registry)
    guards[CUDA] = guards[META]
    torch.cuda.is_available = torch.cuda.is_bf16_supported = lambda *_, **__: True
    FakeTensorMode.avoid_device_init = True
    torch.cuda.default_generators = (torch.Generator(),)
    torch.Tensor.pin_memory = lambda tensor: tensor
    torch.allclose = lambda *_, **__: True  # So every fast path is taken.
    torch.equal = lambda *_: True
    torch.__future__.set_overwrite_module_params_on_conversion(True)
    # Autograd's engine asks for CUDA's streams.
    torch.autograd.grad, torch.Tensor.backward = grad, backward


@torch.no_grad()
def leaf_gradients(loss):
    """Call the graph's own backward functions, the latest first."""
    arrived = defaultdict(dict, {loss.grad_fn: {0: torch.ones_like(loss)}})
    while inner := [node for node in arrived if not hasattr(node, "variable")]:
        node = max(inner, key=lambda node: node._sequence_nr())
        given = arrived.pop(node)
        inputs = [given.get(place) for place in range(len(node._input_metadata))]
        outputs = getattr(node, "apply", node)(*inputs)
        outputs = outputs if isinstance(outputs, tuple) else (outputs,)
        if hasattr(node, "apply"):  # It has an output for each argument, be that a tensor or not.
            outputs = [
                x for x, needed in zip(outputs, node.needs_input_grad, strict=True) if needed
            ]
            edges = [edge for edge in node.next_functions if edge[0]]
        else:
            edges = node.next_functions
        for (earlier, place), gradient in zip(edges, outputs, strict=True):
            if earlier and gradient is not None:
                wanted = earlier._input_metadata[place]
                gradient = gradient.sum_to_size(wanted.shape).to(wanted.dtype)
                arrived[earlier][place] = gradient + arrived[earlier].get(place, 0)
    return {node.variable: gradients[0] for node, gradients in arrived.items()}


def grad(loss, parameters, allow_unused):
    return tuple(map(leaf_gradients(loss).get, parameters))


def backward(loss):
    for parameter, gradient in leaf_gradients(loss).items():
        parameter.grad = gradient if parameter.grad is None else parameter.grad + gradient


class MatmulTypes(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.seen = set()

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        if func in MATMULS:
            operands = {x.dtype for x in args if isinstance(x, FakeTensor)}
            assert len(operands) == 1, f"{func} mixes {operands}"  # Fake tensors let that pass.
            self.seen |= operands
        return func(*args, **kwargs or {})


def step(data, shape, precision):
    model = plain_model(dropout=0.1, **SHAPES[shape])
    with FakeTensorMode(allow_non_fake_inputs=True) as mode:
        model._apply(lambda tensor: mode.from_tensor(tensor).to("cuda:0"))
        settings = replace(RECIPE, precision=precision, clip_norm=1.0)
        trainer = Trainer(model, data, settings, Ranks())
        with MatmulTypes() as matmuls:
            losses = trainer.accumulate(trainer.prepare(np.arange(2)), 1)
        kinds = {(p.grad.device.type, p.grad.dtype) for p in model.parameters()}
        assert kinds == {("cuda", torch.float32)} == {(losses.device.type, losses.dtype)}
        assert DTYPES[precision] in matmuls.seen <= {DTYPES[precision], torch.float32}
        assert trainer.updater.step(1).is_cuda


if __name__ == "__main__":
    folder, failures = Path(sys.argv[1]), {}
    data = uneven_split(folder)
    stand_in_for_a_gpu()
    for shape in SHAPES:
        for precision in DTYPES:
            try:
                step(data, shape, precision)
                failures[f"{shape} in {precision}"] = None
            except Exception:
                failures[f"{shape} in {precision}"] = traceback.format_exc()
    (folder / "failures.json").write_text(json.dumps(failures))
