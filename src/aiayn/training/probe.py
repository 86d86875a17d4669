"""Trying a model on made-up sentences before step 1: what it must not do, and how to run it."""

import pickle
import random
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from copy import deepcopy
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from aiayn.base.errors import SettingError
from aiayn.base.user_code import explained_errors
from aiayn.kernels.dropout import seeded_draws
from aiayn.models.packing import Packed
from aiayn.models.protocol import Seq2Seq, device_of

Sentences = list[list[int]]

# The middle sentence is watched. Alone it needs no padding, and among the others it does.
LENGTHS = (11, 8, 3)
# Shares of the largest logit. Passes with other shapes round differently, and so are allowed more.
TOLERANCE = 1e-4
TOLERANCE_ACROSS_SHAPES = 1e-2

_READS_OTHERS = (
    "whose {part} lets a sentence read the others in its batch. They lie end to end in one "
    "(tokens, d) tensor, so a convolution, recurrence or pooling over its rows crosses them. Apply "
    "that layer to `{text}.pad(x)`, which is (sentences, length, d), and `{text}.unpad` the result."
)
_SEES_LATER = (
    "whose decoder lets a position see later target tokens, and so the one that it is to predict. "
    "Pad a convolution on the left only, run a recurrence forwards only, and mask attention with "
    "`self_view(target, window, causal=True)`."
)
_DEPENDS_ON_THE_BATCH = (
    "which scores a sentence differently alone and in a batch. Keep each layer from reading "
    "padding, which `is_padding` marks and `pad` fills with zeros, and take a token's place from "
    "`positions`."
)


class ModelTraits(NamedTuple):
    shares_state: bool  # Two passes at once would disturb each other.
    idle_parameters: bool  # Some get no gradient.


def model_traits(model: Seq2Seq, vocab_size: int) -> ModelTraits:
    parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
    with (
        explained_errors("architecture", model.settings.own_class),
        seeded_draws([0], device_of(model)),
    ):
        before = _generator_states()
        logits = _logits(model, [[0, 0], [0]], [[0], [0, 0]], vocab_size)
        # Dropout other than `nn.Dropout` draws from a generator that all threads share.
        draws = _generator_states() != before
        gradients = torch.autograd.grad(logits.sum(), parameters, allow_unused=True)
    keeps_statistics = any(name in model.state_dict() for name, _ in model.named_buffers())
    idle_parameters = any(gradient is None for gradient in gradients)
    return ModelTraits(draws or keeps_statistics, idle_parameters)


def _generator_states() -> bytes:
    """The states of torch's generator, Python's and numpy's."""
    return pickle.dumps([torch.get_rng_state().numpy(), random.getstate(), np.random.get_state()])


@torch.no_grad()
def require_no_leaks(model: Seq2Seq, vocab_size: int) -> None:
    """Refuse a model whose output for a token depends on later tokens or on other sentences.

    Such a model would train without a sign of trouble, to a score that means nothing.
    """
    was_training = model.training
    with (
        explained_errors("architecture", model.settings.own_class),
        _constants_varied(model.eval()),
    ):
        problem = _find_leak(model, vocab_size)
    model.train(was_training)
    if problem:
        raise SettingError("architecture", f"is {model.settings.architecture}, {problem}")


def _find_leak(model: Seq2Seq, vocab_size: int) -> str | None:
    generator = torch.Generator().manual_seed(0)
    lengths = [min(length, model.settings.max_positions) for length in LENGTHS]

    def made_up() -> Sentences:
        return [torch.randint(vocab_size, (n,), generator=generator).tolist() for n in lengths]

    def watched(sources: Sentences, targets: Sentences) -> Tensor:
        return _logits(model, sources, targets, vocab_size).split(lengths)[1]

    sources = made_up()
    targets = made_up()
    others = made_up()
    expected = watched(sources, targets)
    if _differ(watched(sources, targets), expected):
        return None  # It draws at random even out of training, so a difference proves nothing.
    # The decoder first: one that leaks also passes on what its neighbours read of their sources.
    if _differ(watched(sources, [others[0], targets[1], others[2]]), expected):
        return _READS_OTHERS.format(part="decoder", text="target")
    if _differ(watched([others[0], sources[1], others[2]], targets), expected):
        return _READS_OTHERS.format(part="encoder", text="source")
    for kept in range(1, lengths[1]):
        other_ending = targets[1][:kept] + others[1][kept:]
        found = watched(sources, [targets[0], other_ending, targets[2]])
        if _differ(found[:kept], expected[:kept]):
            return _SEES_LATER
    alone = _logits(model, [sources[1]], [targets[1]], vocab_size)
    if not _differ(alone, expected, TOLERANCE_ACROSS_SHAPES):
        return None
    # A deep model without normalisation can amplify rounding past any tolerance, which shows in
    # fp64. A user's model may not run in that.
    with suppress(RuntimeError, TypeError):
        exact = _logits(deepcopy(model).double(), sources, targets, vocab_size).split(lengths)[1]
        if _differ(exact, expected):
            return None
    return _DEPENDS_ON_THE_BATCH


def _differ(found: Tensor, expected: Tensor, tolerance: float = TOLERANCE) -> bool:
    return bool((found - expected).abs().max() > tolerance * expected.abs().max())


@contextmanager
def _constants_varied(model: Seq2Seq) -> Iterator[None]:
    """A gate, a bias or a layer that starts at zero would hide a leak until it has learnt."""
    generator = torch.Generator().manual_seed(0)
    parameters = [p for p in model.parameters() if p.requires_grad and p.numel()]
    originals = {p: p.clone() for p in parameters if p.min() == p.max()}
    for parameter in originals:
        parameter.add_(0.1 * torch.rand(parameter.shape, generator=generator).to(parameter))
    yield
    for parameter, original in originals.items():
        parameter.copy_(original)


def _logits(model: Seq2Seq, sources: Sentences, targets: Sentences, vocab_size: int) -> Tensor:
    source = Packed.of(sources, device_of(model))
    target = Packed.of(targets, device_of(model))
    logits = model.logits(model(source, target))
    expected = (len(target.tokens), vocab_size)
    if logits.shape != expected:
        raise SettingError(
            "architecture",
            f"is {model.settings.architecture}, whose logits have the shape "
            f"{tuple(logits.shape)}. They need one row for each target token: {expected}.",
        )
    return logits
