"""Scoring given tokens with a model's `forward`."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from aiayn.data.vocabulary import BOS, EOS
from aiayn.models.packing import Packed
from aiayn.models.protocol import Seq2Seq, device_of


@torch.inference_mode()
def forced_scores(
    model: Seq2Seq, sources: Sequence[Sequence[int]], targets: Sequence[Sequence[int]]
) -> Tensor:
    """Each target token's log-probability, and that of each EOS. Neither side comes with EOS."""
    device = device_of(model)
    source = Packed.of([[*pieces, EOS] for pieces in sources], device)
    shifted = Packed.of([[BOS, *pieces] for pieces in targets], device)
    gold = torch.tensor([piece for pieces in targets for piece in (*pieces, EOS)], device=device)
    return -F.cross_entropy(model.logits(model(source, shifted)), gold, reduction="none")
