"""What the trainer must know of a model's traits, from one pass over a made-up pair."""

from typing import NamedTuple

import torch

from aiayn.base.errors import SettingError
from aiayn.kernels.dropout import seeded_dropout
from aiayn.models.build import explained_errors
from aiayn.models.packing import Packed
from aiayn.models.protocol import Seq2Seq, device_of

SOURCES, TARGETS = [[0, 0], [0]], [[0], [0, 0]]


class ModelTraits(NamedTuple):
    shares_state: bool  # Two passes at once would disturb each other.
    idle_parameters: bool  # Some get no gradient.


def probe(model: Seq2Seq, vocab_size: int) -> ModelTraits:
    """Dropout other than `nn.Dropout` draws from torch's generator, which all threads share."""
    device, parameters = device_of(model), [p for p in model.parameters() if p.requires_grad]
    with explained_errors(model.settings), seeded_dropout([0], device):
        before = torch.get_rng_state()
        logits = model.logits(model(Packed.of(SOURCES, device), Packed.of(TARGETS, device)))
        if logits.shape != (expected := (sum(map(len, TARGETS)), vocab_size)):
            raise SettingError(
                "architecture",
                f"is {model.settings.architecture}, whose logits have the shape "
                f"{tuple(logits.shape)}. They need one row for each target token: {expected}.",
            )
        draws = not torch.equal(before, torch.get_rng_state())
        gradients = torch.autograd.grad(logits.sum(), parameters, allow_unused=True)
    keeps_statistics = bool(model.state_dict().keys() & dict(model.named_buffers()).keys())
    return ModelTraits(draws or keeps_statistics, any(gradient is None for gradient in gradients))
