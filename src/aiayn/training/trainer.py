"""One update: a batch's gradient, accumulated over parts, lanes and ranks, and Adam's step."""

import os
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from importlib import import_module

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from aiayn.data.encoded import EncodedSplit, Integers
from aiayn.kernels.accelerate import accelerate
from aiayn.kernels.dropout import seeded_dropout
from aiayn.kernels.loss import compilable_loss
from aiayn.kernels.threads import in_worker_threads, worker_thread_count
from aiayn.models.protocol import Seq2Seq, device_of
from aiayn.training.loss import Objective, Pairs, pack_pairs
from aiayn.training.optimizer import Adam, learning_rate
from aiayn.training.probe import probe
from aiayn.training.ranks import Ranks
from aiayn.training.settings import TrainingSettings

ELEMENTS_FOR_LANES = 1_000 * 128  # tokens × d_model


@dataclass(frozen=True)
class Part:
    """What one forward and backward pass works on."""

    number: int  # among the parts of all ranks
    pairs: Pairs
    share: float  # 0 for a stand-in, with which a rank that has no sentence joins the exchange


@dataclass(frozen=True)
class Batch:
    lengths: Integers  # of all its pairs, on every rank
    parts: list[Part]  # this rank's

    @property
    def target_tokens(self) -> int:
        return int(self.lengths[:, 1].sum())


class Trainer:
    """It accelerates `model`. `settings` has the device's precision, and never `auto`."""

    def __init__(
        self, model: Seq2Seq, data: EncodedSplit, settings: TrainingSettings, ranks: Ranks
    ) -> None:
        self.model, self.data, self.settings, self.ranks = model.train(), data, settings, ranks
        self.device = device_of(model)
        traits = probe(accelerate(model), data.vocab_size)
        self.optimizer = Adam(model, settings)
        objective = Objective(model, settings.label_smoothing, settings.precision)
        self._objective: Objective | DistributedDataParallel = objective
        if ranks.count > 1:
            self._objective = DistributedDataParallel(
                objective, find_unused_parameters=traits.idle_parameters
            )
        if compiles():
            compile_objective(objective)
        self._tokens = settings.tokens_at_once(gpu=self.device.type != "cpu")
        elements, alone = self._tokens * model.settings.d_model, ranks.count == 1
        with_workers = alone and elements >= ELEMENTS_FOR_LANES
        with_workers &= not (compiles() or traits.shares_state)
        self.workers = worker_thread_count(self.device) if with_workers else 1

    def rate(self, step: int) -> float:
        d_model, s = self.model.settings.d_model, self.settings
        cooling = min((s.steps - step + 1) / (s.cooldown_steps + 1), 1) if s.cooldown_steps else 1
        return cooling * s.lr_scale * learning_rate(step, d_model, s.warmup_steps)

    def prepare(self, numbers: Integers) -> Batch:
        """The host's share of an update on the pairs with these numbers."""
        lengths, ranks = self.data.lengths[numbers], self.ranks
        rounds = -(-lengths.sum(axis=0).max() // (self._tokens * ranks.count))
        pieces = np.array_split(numbers, min(rounds * self.workers, len(numbers)) * ranks.count)
        parts = []
        for number, piece in list(enumerate(pieces))[ranks.rank :: ranks.count]:
            sides = self.data.take(piece if len(piece) else numbers[:1])
            pairs = pack_pairs(*sides, self.model)
            parts.append(Part(number, pairs, share=float(len(piece) > 0)))
        return Batch(lengths, parts)

    def update(self, batch: Batch, step: int) -> tuple[Tensor, Tensor]:
        """Return this rank's summed (loss, negative log-likelihood), and 1.0 if skipped."""
        losses = self.accumulate(batch, step)
        return losses, self.optimizer.step(self.rate(step))

    def accumulate(self, batch: Batch, step: int) -> Tensor:
        """Leave the gradient of the batch's mean loss per target token in the parameters."""
        # DistributedDataParallel averages over the ranks, where this needs their sum.
        weight = self.optimizer.loss_scale * (self.ranks.count / batch.target_tokens)
        parameters, losses = self.optimizer.parameters, weight.new_zeros(2)

        def learn(part: Part) -> tuple[Tensor, tuple[Tensor, ...]]:
            with self._exchange(last=part is batch.parts[-1]):
                with self._seeded(step, part):
                    loss, nll = self._objective(*part.pairs)
                scaled = loss * (weight * part.share)
                apart: tuple[Tensor, ...] = ()
                if part.number % self.workers:  # Added afterwards, so that the order is fixed.
                    apart = torch.autograd.grad(scaled, parameters, allow_unused=True)
                else:
                    scaled.backward()
            return torch.stack([loss.detach(), nll]) * part.share, apart

        for start in range(0, len(batch.parts), self.workers):
            for sums, gradients in in_worker_threads(
                learn, batch.parts[start : start + self.workers]
            ):
                losses += sums
                if gradients:
                    self.optimizer.add(gradients)
                del gradients  # As large as the model, and the next pass makes its own.
        return losses

    def _seeded(self, step: int, part: Part) -> AbstractContextManager[None]:
        """Seeding each part anew spares a checkpoint the generators' states."""
        return seeded_dropout([self.settings.seed, step, part.number], self.device)

    def _exchange(self, last: bool) -> AbstractContextManager[object]:
        """Ranks exchange gradients once an update, during its last backward pass."""
        if isinstance(self._objective, DistributedDataParallel) and not last:
            return self._objective.no_sync()
        return nullcontext()


def compiles() -> bool:
    return os.environ.get("AIAYN_COMPILE") == "1"


def compile_objective(objective: Objective) -> None:
    # Sizes that happen to be equal in the first batch must not be taken for one size.
    import_module("torch.fx.experimental._config").use_duck_shape = False  # type: ignore[attr-defined]
    config = import_module("torch._dynamo").config
    config.specialize_float = True  # Dropout and smoothing rates are constants.
    config.optimize_ddp = False  # Ranks already exchange gradients between the layers.
    for stack in objective.model.children():
        for layer in stack if isinstance(stack, nn.ModuleList) else ():
            layer.compile(dynamic=True)
    objective.fused = objective.fused and torch.compile(compilable_loss, dynamic=True)
    objective.compiled = True


def uncompiled() -> AbstractContextManager[object]:
    """For a few passes of another kind, which would not repay programs of their own."""
    return torch.compiler.set_stance("force_eager") if compiles() else nullcontext()
