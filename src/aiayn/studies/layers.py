"""The four kinds of layer in the paper's Table 1, and the lengths at which they are measured."""

from collections.abc import Callable
from typing import cast

import torch
from torch import Tensor, nn

from aiayn.model.attention import MultiHeadAttention, attention
from aiayn.model.packing import Packed
from aiayn.model.settings import ModelSettings
from aiayn.model.views import View, self_view

LENGTHS = [2**power for power in range(4, 13)]
FIT_FROM = 512  # Below this, fixed costs hide the exponent.
HEADS, WINDOW, KERNEL = 8, 16, 3
ATTENTION, RESTRICTED, RIVALS = "self-attention", "restricted", ("recurrent", "convolutional")
ALONE = " without projections"  # which is all that the paper counts
PAPER_ROWS = (ATTENTION + ALONE, *RIVALS, RESTRICTED + ALONE)  # in its order

Layer = Callable[[Tensor, Packed], object]


def layers(d: int, device: torch.device) -> dict[str, Layer]:
    shape = ModelSettings(d_model=d, h=HEADS, d_k=d // HEADS, d_v=d // HEADS)
    block, lstm = (
        MultiHeadAttention(shape).to(device),
        nn.LSTM(d, d, batch_first=True, device=device),
    )
    convolution = nn.Conv1d(d, d, KERNEL, padding="same", device=device)

    def alone(x: Tensor, text: Packed, window: int | None) -> Tensor:
        queries, keys, mask = cast(View, self_view(text, window, causal=False))
        K, V = keys.split_heads(x, HEADS), keys.split_heads(x, HEADS)
        return queries.join_heads(attention(queries.split_heads(x, HEADS), K, V, mask))

    return {
        ATTENTION + ALONE: lambda x, text: alone(x, text, None),
        ATTENTION: lambda x, text: block(x, x, self_view(text, None, causal=False)),
        RESTRICTED + ALONE: lambda x, text: alone(x, text, WINDOW),
        RESTRICTED: lambda x, text: block(x, x, self_view(text, WINDOW, causal=False)),
        "recurrent": lambda x, text: lstm(x.view(text.count, -1, d)),
        "convolutional": lambda x, text: convolution(x.view(text.count, -1, d).mT),
    }
