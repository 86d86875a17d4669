"""Dropout (section 5.4), with a cheaper source of random bits on the CPU."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

LEVELS = 1 << 16


class Dropout(nn.Module):
    """Torch's CPU dropout makes one draw an element. This cuts four from each 64-bit draw.

    The rate is therefore rounded to a multiple of 1 / 65,536.
    """

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    def forward(self, x: Tensor) -> Tensor:
        if not self.training or self.rate == 0:
            return x
        if x.device.type != "cpu":
            return F.dropout(x, self.rate)
        dropped = min(round(self.rate * LEVELS), LEVELS - 1)
        bits = torch.empty((x.numel() + 3) // 4, dtype=torch.int64).random_(-(1 << 63), None)
        draws = bits.view(torch.int16)[: x.numel()].view(x.shape)
        keep = torch.ge(draws, dropped - LEVELS // 2, out=torch.empty(x.shape))
        return x * keep.mul_(LEVELS / (LEVELS - dropped))
