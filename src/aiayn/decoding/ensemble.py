"""One model, or several with one vocabulary, whose probabilities are averaged."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import torch
from torch import Tensor

from aiayn.base.errors import UserError
from aiayn.compute.hardware import default_device
from aiayn.decoding.search import Decoder
from aiayn.model.folder import load_model
from aiayn.model.transformer import Transformer
from aiayn.text.vocabulary import Vocabulary


@dataclass(frozen=True)
class Ensemble:
    models: list[Transformer]
    vocabulary: Vocabulary
    pair: str

    @classmethod
    def load(cls, folders: Sequence[Path], weights: Path | None = None) -> Self:
        """On the GPU if there is one. `weights` replaces a single folder's own."""
        models, descriptions = zip(
            *(load_model(folder, weights) for folder in folders), strict=True
        )
        first = descriptions[0]
        for folder, other in zip(folders, descriptions, strict=True):
            if (other.pair, other.vocabulary) != (first.pair, first.vocabulary):
                raise UserError(
                    f"{folder} ({other.pair}) has another vocabulary or pair than {folders[0]} "
                    f"({first.pair}). An ensemble needs models from one `bpe` stage."
                )
        return cls([model.to(default_device()) for model in models], first.vocabulary, first.pair)

    @property
    def max_pieces(self) -> int:
        """Of an input that is translated whole. EOS takes a position too."""
        return min(model.settings.max_positions for model in self.models) - 1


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
