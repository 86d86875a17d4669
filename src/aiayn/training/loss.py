"""The loss with label smoothing (section 5.4), others, and perplexity.

kernels/loss.py has faster ways to the paper's loss. A further one is a function here, listed in
`LOSSES` and in settings.py, which is called as a user's own is.
"""

import math
from collections.abc import Callable
from importlib import import_module
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from aiayn.base.errors import SettingError
from aiayn.base.user_code import UserCode
from aiayn.data.batches import sorted_batches
from aiayn.data.encoded import EncodedSplit, Side
from aiayn.data.vocabulary import BOS
from aiayn.kernels.accelerate import OutputProjection, same_code
from aiayn.kernels.loss import compilable_loss, fused_loss, stands_for
from aiayn.kernels.matmul import matmuls_in
from aiayn.models.devices import DTYPES
from aiayn.models.packing import Packed, to_device
from aiayn.models.protocol import Seq2Seq, device_of
from aiayn.training.settings import Precision, TrainingSettings

PERPLEXITY_BATCH_TOKENS = 2_000
HIGHEST_PERPLEXITY = math.exp(700)  # A diverged model's would overflow a float.

FusedLoss = Callable[[Tensor, Tensor, Tensor, float], tuple[Tensor, Tensor]]


def smoothed_loss(logits: Tensor, gold: Tensor, smoothing: float) -> tuple[Tensor, Tensor]:
    """The smoothed loss and the plain negative log-likelihood, each summed over T tokens.

    `logits` is (T, V), and `gold` (T,). The target distribution puts 1 - smoothing on the gold
    token, and spreads the rest over all V.
    """
    loss = F.cross_entropy(logits, gold, reduction="sum", label_smoothing=smoothing)
    return loss, F.cross_entropy(logits.detach(), gold, reduction="sum")


class Pairs(NamedTuple):
    """Sentence pairs on the model's device, with all that a forward pass needs from the host."""

    source: Packed
    target: Packed  # shifted right: each sentence starts with BOS
    gold: Tensor  # the token that follows each of the target's
    step: int = 1


Loss = Callable[[Seq2Seq, Pairs], Tensor]  # summed over the target's tokens


def r_drop(model: Seq2Seq, batch: Pairs, s: TrainingSettings) -> Tensor:
    """Liang et al. (2021): two passes with their own dropout, which should also agree.

    It is half of the authors' sum, and so on the scale of one pass's loss.
    """

    def log_probabilities() -> Tensor:
        return model.logits(model(batch.source, batch.target)).float().log_softmax(dim=1)  # (T, V)

    first = log_probabilities()
    second = log_probabilities()
    mean = (first + second) / 2  # The smoothed loss is linear in it.
    nll = F.nll_loss(mean, batch.gold, reduction="sum")
    smoothed = (1 - s.label_smoothing) * nll - s.label_smoothing * mean.mean(dim=1).sum()
    divergences = ((first.exp() - second.exp()) * (first - second)).sum()  # KL, both ways
    return smoothed + s.r_drop_weight / 4 * divergences


LOSSES = {"r_drop": r_drop}  # besides the paper's


def build_loss(s: TrainingSettings, d_model: int, code: UserCode) -> Loss | None:
    """None for the paper's, which `Objective` has."""
    if s.loss == TrainingSettings.loss:
        return None
    own = s.own_functions.get("loss")
    function = code.function("loss", own) if own else LOSSES[s.loss]
    given = s.for_functions(d_model)

    def loss(model: Seq2Seq, batch: Pairs) -> Tensor:
        was_training = model.training
        found = function(model, batch, given)
        if own:  # It may have switched dropout off for a pass, and left it so.
            model.train(was_training)
        if not (isinstance(found, Tensor) and found.ndim == 0 and found.requires_grad):
            problem = "which must return a tensor of one number that has a gradient"
            raise SettingError("loss", f"is {s.loss}, {problem}: the sum over the target's tokens.")
        return found.float()

    return loss


def pack_pairs(source: Side, target: Side, model: Seq2Seq) -> Pairs:
    device = device_of(model)
    shifted = Side(np.roll(target.tokens, 1), target.lengths)
    starts = target.lengths.cumsum() - target.lengths
    shifted.tokens[starts[target.lengths > 0]] = BOS
    packed = [Packed(*side, device) for side in (source, shifted)]
    for side in packed:
        side.rows_for(model.settings.h)
    return Pairs(packed[0], packed[1], to_device(target.tokens, device))


class Objective(nn.Module):
    """The model with its loss, as one module, so that DistributedDataParallel can wrap both."""

    def __init__(
        self, model: Seq2Seq, smoothing: float, precision: Precision, loss: Loss | None = None
    ) -> None:
        super().__init__()
        self.model = model
        self.smoothing = smoothing
        self.precision = precision
        self.loss = loss
        self.fused: FusedLoss | None = fused_loss if same_code(smoothed_loss, stands_for) else None
        self.compiled = False

    def forward(
        self, source: Packed, target: Packed, gold: Tensor, step: int = 1
    ) -> tuple[Tensor, Tensor]:
        """The loss and the negative log-likelihood, summed over the target's tokens.

        Only the paper's loss tells the latter. With another, it is NaN.
        """
        with matmuls_in(DTYPES[self.precision], gold.device, self.compiled):
            if self.loss:
                loss = self.loss(self.model, Pairs(source, target, gold, step))
                return loss, loss.new_full((), math.nan)
            y = self.model(source, target)
            if self.fused and isinstance(self.model.logits, OutputProjection):
                # Under autocast, a model that ends in a `Linear` returns half precision.
                return self.fused(y.float(), self.model.logits.weight, gold, self.smoothing)
            return smoothed_loss(self.model.logits(y).float(), gold, self.smoothing)

    def compile_layers(self) -> None:
        """Each layer on its own, and for any batch size. So the encoder's layers share one program,
        the decoder's another, and the wait does not grow with N.
        """
        # Sizes that happen to be equal in the first batch must not be taken for one size.
        import_module("torch.fx.experimental._config").use_duck_shape = False  # type: ignore[attr-defined]
        config = import_module("torch._dynamo").config
        config.specialize_float = True  # Dropout and smoothing rates are constants.
        config.optimize_ddp = False  # Ranks already exchange gradients between the layers.
        stacks = [part for part in self.model.children() if isinstance(part, nn.ModuleList)]
        for stack in stacks:
            for layer in stack:
                layer.compile(dynamic=True)
        if self.fused:
            self.fused = torch.compile(compilable_loss, dynamic=True)
        self.compiled = True


@torch.no_grad()
def perplexity(model: Seq2Seq, split: EncodedSplit) -> float:
    """Per target token, EOS included: in fp32, without smoothing and without dropout."""
    was_training = model.training
    objective = Objective(model, 0.0, "fp32").eval()
    nll = 0.0
    for batch in sorted_batches(split.lengths, PERPLEXITY_BATCH_TOKENS):
        pairs = pack_pairs(*split.take(batch), model)
        _, batch_nll = objective(*pairs)
        nll += float(batch_nll)
    model.train(was_training)
    return per_token_perplexity(nll, int(split.lengths[:, 1].sum()))


def per_token_perplexity(nll: float, tokens: int) -> float:
    return math.exp(nll / tokens) if nll / tokens < 700 else HIGHEST_PERPLEXITY
