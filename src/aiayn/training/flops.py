"""Training cost: what is counted in the built model, scaled to the sentences that it saw."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.flop_counter import flop_registry

from aiayn.base.user_code import NO_CODE, UserCode, explained_errors
from aiayn.data.encoded import Side
from aiayn.kernels.dropout import seeded_draws
from aiayn.models.build import build_model, build_shell
from aiayn.models.packing import Packed
from aiayn.models.protocol import Seq2Seq, device_of
from aiayn.models.settings import ModelSettings
from aiayn.training.loss import Loss, build_loss, pack_pairs
from aiayn.training.record import TokenCounts
from aiayn.training.settings import TrainingSettings

# Of a source and a target. They need no padding, which would be counted.
_LENGTHS = [(4, 4), (8, 4), (12, 4), (4, 8), (4, 12), (8, 8)]
_SUMS = ("pairs", "source", "target", "source_source", "target_target", "source_target")
_BY_A_WEIGHT = (torch.ops.aten.mm.default, torch.ops.aten.addmm.default)
_NOT_IN_PLACE = {
    torch.ops.aten.addmm_: torch.ops.aten.addmm,
    torch.ops.aten.baddbmm_: torch.ops.aten.baddbmm,
}
PASSES = 3  # The backward pass costs two forward ones.
TRIED_STEPS = 32  # of a user's loss
LARGEST_ON_A_CPU = 10**10  # parameters; passes on the meta device are slower


class FlopRates(NamedTuple):
    """The FLOPs of the forward and backward passes, for each unit of the sums in `TokenCounts`."""

    factors: list[float]

    def of(self, seen: TokenCounts) -> int:
        sums = dict[str, Any](seen)
        terms = (factor * sums[name] for factor, name in zip(self.factors, _SUMS, strict=True))
        return round(sum(terms))


def training_flops(model: Seq2Seq, seen: TokenCounts) -> int:
    """With the paper's loss, and without the optimizer's, which are counted while it trains."""
    return flop_rates(model).of(seen)


def loss_factor(
    shape: ModelSettings,
    s: TrainingSettings,
    vocab_size: int,
    code: UserCode,
    sentences: tuple[Side, Side],
) -> float:
    """The FLOPs of training with the run's loss, over those with the paper's, on these sentences.

    A loss may make several passes, some without a gradient, or in only some steps. So a user's is
    tried at steps from all over the run.
    """
    loss = build_loss(s, shape.d_model, code)
    if not loss:
        return 1.0
    own = s.own_functions.get("loss")
    cpu = torch.device("cpu")
    with seeded_draws([s.seed], cpu):
        model = build_model(shape, vocab_size, code)
    batch = pack_pairs(*sentences, model)

    def count(function: Loss, step: int) -> int:
        with seeded_draws([s.seed, step], cpu), countable(), MatmulCounter() as counter:
            function(model, batch._replace(step=step)).backward()
        return counter.flops

    rng = np.random.default_rng(0)
    stretches = np.array_split(np.arange(s.steps) + 1, min(TRIED_STEPS if own else 1, s.steps))
    with explained_errors("loss", own):
        counts = [count(loss, int(rng.choice(stretch))) for stretch in stretches]
    papers = count(lambda model, batch: model.logits(model(batch.source, batch.target)).sum(), 1)
    return fmean(counts) / papers


def flop_rates(model: Seq2Seq) -> FlopRates:
    """The matmuls of every forward and backward pass, without padding.

    A multiply-add is two operations. The count for one pair is quadratic in its two lengths, so
    six pairs give its terms. Masked self-attention counts in full, since it is computed in full.
    """
    counts = []
    for lengths in _LENGTHS:
        with torch.no_grad(), countable(), _ShellCounter() as counter:
            one_pass(model, *lengths)
        counts.append(PASSES * counter.flops)
    terms = [(1, s, t, s * s, t * t, s * t) for s, t in _LENGTHS]
    return FlopRates(np.linalg.solve(terms, counts).round(3).tolist())


def model_to_count(settings: ModelSettings, vocab_size: int, code: UserCode = NO_CODE) -> Seq2Seq:
    """Plain, and without a window: `TokenCounts` allows for that."""
    recipe = replace(settings, window=None), vocab_size, code
    if settings.own_class:  # What a user's model computes may depend on its weights.
        with torch.random.fork_rng(devices=[]):
            return build_model(*recipe).eval()
    shell = build_shell(*recipe).eval()
    small = sum(parameter.numel() for parameter in shell.parameters()) <= LARGEST_ON_A_CPU
    if small:  # One row of zeros stands for each weight.
        zeros = {k: torch.zeros(v.shape[-1]).expand(v.shape) for k, v in shell.state_dict().items()}
        shell.load_state_dict(zeros, assign=True)
    return shell


def one_pass(model: Seq2Seq, source: int, target: int) -> Tensor:
    """The logits of one pair with these lengths."""
    sides = (Packed.of([[0] * length], device_of(model)) for length in (source, target))
    return model.logits(model(*sides))


@contextmanager
def countable() -> Iterator[None]:
    """Torch's formulas take its fused attention and recurrent layers for nothing."""
    with sdpa_kernel(SDPBackend.MATH), torch.backends.mkldnn.flags(False, allow_tf32=None):
        yield


class MatmulCounter(TorchDispatchMode):
    """Torch's `FlopCounterMode`, less the import of its compiler, which takes two seconds."""

    flops = 0

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = self._result(func, args, kwargs or {})
        # Torch has formulas only for the forms that leave their first argument alone.
        operation = _NOT_IN_PLACE.get(func.overloadpacket, func.overloadpacket)
        if formula := flop_registry.get(operation):
            self.flops += formula(*args, **kwargs or {}, out_val=result)
        return result

    def _result(self, func: Any, args: Any, kwargs: Any) -> Any:
        return func(*args, **kwargs)


class _ShellCounter(MatmulCounter):
    """It spares multiplying by the zeros that `model_to_count` has as weights."""

    def _result(self, func: Any, args: Any, kwargs: Any) -> Any:
        if func in _BY_A_WEIGHT and 0 in args[-1].stride():
            return torch.zeros(len(args[-2]), args[-1].shape[1])
        return func(*args, **kwargs)
