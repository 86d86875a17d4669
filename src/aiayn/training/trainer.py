"""One update: a batch's gradient, summed over micro-batches, threads and ranks, and then a step."""

import math
import os
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn.parallel import DistributedDataParallel

from aiayn.base.user_code import NO_CODE, UserCode, explained_errors
from aiayn.data.encoded import EncodedSplit, Integers
from aiayn.kernels.accelerate import accelerate
from aiayn.kernels.dropout import seeded_draws
from aiayn.kernels.threads import in_worker_threads, worker_thread_count
from aiayn.models.protocol import Seq2Seq, device_of
from aiayn.training.loss import Objective, Pairs, build_loss, pack_pairs
from aiayn.training.optimizer import Updater
from aiayn.training.probe import model_traits
from aiayn.training.ranks import Ranks
from aiayn.training.settings import TrainingSettings

ELEMENTS_FOR_WORKERS = 1_000 * 128  # tokens × d_model


@dataclass(frozen=True)
class MicroBatch:
    """What one forward and backward pass works on."""

    number: int  # among those of all ranks
    pairs: Pairs
    weight: float  # 0 for a stand-in, with which a rank that has no sentence joins the exchange


@dataclass(frozen=True)
class Batch:
    lengths: Integers  # of all its pairs, on every rank
    parts: list[MicroBatch]  # this rank's

    @property
    def target_tokens(self) -> int:
        return int(self.lengths[:, 1].sum())


def compiles() -> bool:
    return os.environ.get("AIAYN_COMPILE") == "1"


def uncompiled() -> AbstractContextManager[object]:
    """For a few passes of another kind, which would not repay programs of their own."""
    return torch.compiler.set_stance("force_eager") if compiles() else nullcontext()


class Trainer:
    """It accelerates `model`. `settings` has the device's precision, and never `auto`."""

    def __init__(
        self,
        model: Seq2Seq,
        data: EncodedSplit,
        settings: TrainingSettings,
        ranks: Ranks,
        code: UserCode = NO_CODE,
    ) -> None:
        self.updater = Updater(model, settings, code)  # A user's optimizer sees torch's own layers.
        self.model = accelerate(model.train())
        self.data = data
        self.settings = settings
        self.ranks = ranks
        self.device = device_of(model)
        traits = model_traits(model, data.vocab_size)

        loss = build_loss(settings, model.settings.d_model, code)
        objective = Objective(model, settings.label_smoothing, settings.precision, loss)
        self._own_loss = settings.own_functions.get("loss")
        # A user's loss may leave parameters out, or draw at random, in only some of its steps.
        has_own_loss = bool(self._own_loss)
        self._objective: Objective | DistributedDataParallel = objective
        if ranks.count > 1:
            self._objective = DistributedDataParallel(
                objective, find_unused_parameters=traits.idle_parameters or has_own_loss
            )
        if compiles():
            objective.compile_layers()

        self._tokens_at_once = settings.tokens_at_once(gpu=self.device.type != "cpu")
        is_large = self._tokens_at_once * model.settings.d_model >= ELEMENTS_FOR_WORKERS
        shares_state = traits.shares_state or has_own_loss
        is_thread_safe = ranks.count == 1 and not compiles() and not shares_state
        self.workers = worker_thread_count(self.device) if is_large and is_thread_safe else 1

    def prepare(self, numbers: Integers) -> Batch:
        """The host's share of an update on the pairs with these numbers."""
        lengths = self.data.lengths[numbers]
        rounds = math.ceil(lengths.sum(axis=0).max() / (self._tokens_at_once * self.ranks.count))
        parts_a_rank = min(rounds * self.workers, len(numbers))
        shares = np.array_split(numbers, parts_a_rank * self.ranks.count)
        parts = []
        for number in range(self.ranks.rank, len(shares), self.ranks.count):
            is_stand_in = len(shares[number]) == 0
            source, target = self.data.take(numbers[:1] if is_stand_in else shares[number])
            pairs = pack_pairs(source, target, self.model)
            parts.append(MicroBatch(number, pairs, weight=0.0 if is_stand_in else 1.0))
        return Batch(lengths, parts)

    def update(self, batch: Batch, step: int) -> tuple[Tensor, Tensor]:
        """Return this rank's summed (loss, negative log-likelihood), and 1.0 if skipped."""
        losses = self.accumulate(batch, step)
        return losses, self.updater.step(step)

    def accumulate(self, batch: Batch, step: int) -> Tensor:
        """Leave the gradient of the batch's mean loss per target token in the parameters."""
        # DistributedDataParallel averages over the ranks, where this needs their sum.
        per_token = torch.full((), self.ranks.count / batch.target_tokens, device=self.device)
        one_pass = partial(self._pass, batch, step, self.updater.scaler.scale(per_token))
        losses = torch.zeros(2, device=self.device)
        for start in range(0, len(batch.parts), self.workers):
            parts = batch.parts[start : start + self.workers]
            for sums, gradients in in_worker_threads(one_pass, parts):
                losses += sums
                if gradients:
                    self._add_gradients(gradients)
                del gradients  # As large as the model, and the next pass makes its own.
        return losses

    def _pass(
        self, batch: Batch, step: int, scale: Tensor, part: MicroBatch
    ) -> tuple[Tensor, Sequence[Tensor | None]]:
        """The two losses, and any gradients that are yet to be added to the parameters'."""
        gradients: Sequence[Tensor | None] = ()
        with self._exchange(last=part is batch.parts[-1]):
            # Seeding each part anew spares a checkpoint the generators' states.
            with seeded_draws([self.settings.seed, step, part.number], self.device):
                loss, nll = self._objective(*part.pairs._replace(step=step))
            scaled = loss * (scale * part.weight)
            if part.number % self.workers == 0:
                with explained_errors("loss", self._own_loss):
                    scaled.backward()
            else:  # Another thread's are added afterwards, so that the order of the sums is fixed.
                gradients = torch.autograd.grad(scaled, self.updater.parameters, allow_unused=True)
        return torch.stack([loss.detach(), nll]) * part.weight, gradients

    def _add_gradients(self, gradients: Sequence[Tensor | None]) -> None:
        """One for each parameter, or None where it took no part."""
        for parameter, gradient in zip(self.updater.parameters, gradients, strict=True):
            if gradient is None:
                continue
            if parameter.grad is None:
                parameter.grad = gradient.clone(memory_format=torch.contiguous_format)
            else:
                parameter.grad.add_(gradient)

    def _exchange(self, last: bool) -> AbstractContextManager[object]:
        """Ranks exchange gradients once an update, during its last backward pass."""
        if isinstance(self._objective, DistributedDataParallel) and not last:
            return self._objective.no_sync()
        return nullcontext()
