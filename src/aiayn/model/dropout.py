"""Dropout (section 5.4), with a cheaper source of random bits on the CPU."""

import numpy as np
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
        # A faster generator than torch's, seeded from it so that torch's seed still decides.
        bits = np.random.SFC64(int(torch.randint(1 << 62, ()))).random_raw((x.numel() + 3) // 4)
        draws = torch.from_numpy(bits.view(np.int16)[: x.numel()].reshape(x.shape))
        keep = torch.ge(draws, dropped - LEVELS // 2, out=torch.empty(x.shape))
        return x * keep.mul_(LEVELS / (LEVELS - dropped))
