"""All that training, search, averaging and the reports know of a model.

Below, T is the number of target tokens, B the number of sentences, and k that of beams for each.
"""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Literal, Protocol

import torch
from torch import Tensor, nn

from aiayn.models.packing import Heads, Packed, View
from aiayn.models.settings import ModelSettings


class Decoder(Protocol):
    """A model that has encoded its input, as beam search sees it."""

    device: torch.device

    def step(self, tokens: Tensor) -> Tensor:
        """Each beam's latest token (B, beams) -> the logits of its next (B, beams, vocabulary).

        There are at most k beams, and at the first step only one.
        """

    def follow(self, parents: Tensor) -> None:
        """Beam j of sentence i now continues what was beam `parents[i, j]`."""

    def keep(self, sentences: Tensor) -> None:
        """Go on with these sentences, in this order."""


class Seq2Seq(nn.Module):
    """The shape of a model. It is built as `Model(settings, vocab_size)`.

    A model need not inherit from this, and needs only `forward`; see `build.build_model`.
    """

    settings: ModelSettings

    def forward(self, source: Packed, target: Packed) -> Tensor:
        """(T, d). `target` is shifted right, and each row may depend on no later token."""
        raise NotImplementedError

    def logits(self, y: Tensor) -> Tensor:
        """(T, d) -> (T, vocabulary). By default `forward` has already returned them."""
        return y

    def start(self, sources: Sequence[Sequence[int]], k: int, steps: int) -> Decoder:
        """A decoder for at most `steps` steps. By default it reruns `forward` at each."""
        return Rerunning(self, sources)


def device_of(model: nn.Module) -> torch.device:
    return next(model.parameters()).device


class Rerunning:
    """Right for any model, and slow: each step works through the sources and prefixes again."""

    def __init__(self, model: Seq2Seq, sources: Sequence[Sequence[int]]) -> None:
        self._model = model
        self._sources = sources
        self.device = device_of(model)
        self._prefixes = torch.zeros((len(sources), 1, 0), dtype=torch.int64)  # (B, beams, length)

    def step(self, tokens: Tensor) -> Tensor:
        self._prefixes = torch.cat([self._prefixes, tokens.cpu()[..., None]], dim=2)
        B, beams, length = self._prefixes.shape
        source = Packed.of([one for one in self._sources for _ in range(beams)], self.device)
        y = self._model(source, Packed.of(self._prefixes.flatten(0, 1).tolist(), self.device))
        return self._model.logits(y[length - 1 :: length].contiguous()).view(B, beams, -1)

    def follow(self, parents: Tensor) -> None:
        self._prefixes = self._prefixes.take_along_dim(parents.cpu()[..., None], dim=1)

    def keep(self, sentences: Tensor) -> None:
        self._prefixes = self._prefixes[sentences.cpu()]
        self._sources = [self._sources[number] for number in sentences.tolist()]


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
        found.setdefault(_kind_of(view), []).append(weights.cpu())

    with ExitStack() as hooks:
        for module in model.modules():
            if isinstance(module, Heads):
                hooks.enter_context(module.register_forward_pre_hook(note))
        model(*(Packed.of([side], device_of(model)) for side in (source, target)))
    return found


def _kind_of(view: View) -> Kind:
    if view.positions is None:
        return "across"
    return "decoder" if view.causal else "encoder"
