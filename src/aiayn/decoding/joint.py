"""Averaging several models' probabilities."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from aiayn.models.protocol import Decoder


def log_mean(log_probabilities: Sequence[Tensor]) -> Tensor:
    return torch.stack(list(log_probabilities)).logsumexp(dim=0) - math.log(len(log_probabilities))


class JointDecoder:
    """Several decoders in step, which beam search takes for one."""

    def __init__(self, decoders: Sequence[Decoder]) -> None:
        self._decoders, self.device = decoders, decoders[0].device

    def step(self, tokens: Tensor) -> Tensor:
        return log_mean([decoder.step(tokens).log_softmax(dim=-1) for decoder in self._decoders])

    def follow(self, parents: Tensor) -> None:
        for decoder in self._decoders:
            decoder.follow(parents)

    def keep(self, sentences: Tensor) -> None:
        for decoder in self._decoders:
            decoder.keep(sentences)
