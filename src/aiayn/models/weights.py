"""The attention weights that a model's own `forward` uses."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Literal

import torch
from torch import Tensor

from aiayn.models.packing import Packed
from aiayn.models.protocol import Seq2Seq, device_of
from aiayn.models.views import Heads, View

Kind = Literal["encoder", "decoder", "across"]  # the three uses of section 3.2.3


@torch.inference_mode()
def attention_weights(
    model: Seq2Seq, source: Sequence[int], target: Sequence[int]
) -> dict[Kind, list[Tensor]]:
    """For each use that the model has, each layer's (heads, queries, keys)."""
    found: dict[Kind, list[Tensor]] = {}

    def note(heads: Heads, inputs: tuple[Tensor, Tensor, Tensor, View]) -> None:
        """Attention over an identity matrix returns its own weights."""
        Q, K, _, view = inputs
        identity = torch.eye(len(K), device=K.device).repeat(1, heads.h)
        weights = heads.forward(Q, K, identity, view).unflatten(1, (heads.h, -1)).transpose(0, 1)
        kind: Kind = "across" if view.positions is None else "decoder" if view.causal else "encoder"
        found.setdefault(kind, []).append(weights.cpu())

    with ExitStack() as hooks:
        for module in model.modules():
            if isinstance(module, Heads):
                hooks.enter_context(module.register_forward_pre_hook(note))
        model(*(Packed.of([side], device_of(model)) for side in (source, target)))
    return found
