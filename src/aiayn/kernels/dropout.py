"""`nn.Dropout`, with a cheaper source of random bits on the CPU, and one for each thread."""

import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

LEVELS = 1 << 16

_bits: ContextVar[np.random.SFC64 | None] = ContextVar("bits", default=None)


@contextmanager
def seeded_draws(entropy: Sequence[int], device: torch.device) -> Iterator[None]:
    """Fix this thread's draws, whatever other threads draw meanwhile on a CPU.

    That holds for our dropout. The generators that all threads share, from which a user's code may
    draw, are seeded too.
    """
    bits = np.random.SFC64(entropy)
    # Not `torch.manual_seed`, which visits every kind of device and takes a millisecond.
    cuda = device.type == "cuda"
    generator = torch.cuda.default_generators[device.index] if cuda else torch.default_generator
    seed = bits.random_raw()
    generator.manual_seed(seed)
    if cuda:
        torch.default_generator.manual_seed(seed)
    random.seed(seed)
    np.random.seed(seed % 2**32)
    token = _bits.set(bits)
    try:
        yield
    finally:
        _bits.reset(token)


def dropout(x: Tensor, rate: float) -> Tensor:
    """Torch's CPU dropout makes one draw an element. This cuts four from each 64-bit draw.

    The rate is therefore rounded to a multiple of 1 / 65,536.
    """
    if rate == 0:
        return x
    if rate == 1 or not x.is_cpu or torch.compiler.is_compiling():
        return F.dropout(x, rate)
    dropped = min(round(rate * LEVELS), LEVELS - 1)
    bits = _bits.get() or np.random.SFC64(int(torch.randint(1 << 62, ())))
    draws = bits.random_raw((x.numel() + 3) // 4).view(np.int16)[: x.numel()].reshape(x.shape)
    keep = torch.ge(torch.from_numpy(draws), dropped - LEVELS // 2, out=x.new_empty(x.shape))
    return x * keep.mul_(LEVELS / (LEVELS - dropped))


class Dropout(nn.Dropout):
    def forward(self, input: Tensor) -> Tensor:
        return dropout(input, self.p) if self.training else input
