"""One update: a batch's gradient, accumulated over parts and ranks, and Adam's step."""

from contextlib import AbstractContextManager, nullcontext

import numpy as np
import torch
from torch import Tensor
from torch.nn.parallel import DistributedDataParallel

from aiayn.data.encoded import EncodedSplit, Integers
from aiayn.model.transformer import Transformer
from aiayn.training.objective import Objective
from aiayn.training.optimizer import Adam, learning_rate
from aiayn.training.ranks import Ranks
from aiayn.training.settings import TrainingSettings


class Trainer:
    def __init__(
        self, model: Transformer, data: EncodedSplit, settings: TrainingSettings, ranks: Ranks
    ) -> None:
        self.model, self.data, self.settings, self.ranks = model.train(), data, settings, ranks
        self.optimizer = Adam(model, settings)
        objective = Objective(model, settings.label_smoothing, settings.precision)
        self._objective: Objective | DistributedDataParallel = objective
        if ranks.count > 1:
            self._objective = DistributedDataParallel(objective)

    def rate(self, step: int) -> float:
        d_model, s = self.model.settings.d_model, self.settings
        return s.lr_scale * learning_rate(step, d_model, s.warmup_steps)

    def update(self, batch: Integers, step: int) -> tuple[Tensor, Tensor]:
        """Return this rank's summed (loss, negative log-likelihood), and 1.0 if skipped."""
        # Seeding each step anew spares a checkpoint the generators' states.
        entropy = np.random.SeedSequence([self.settings.seed, step, self.ranks.rank])
        _seed(int(entropy.generate_state(1)[0]), self.model.embedding.device)
        losses = self.accumulate(batch)
        return losses, self.optimizer.step(self.rate(step))

    def accumulate(self, batch: Integers) -> Tensor:
        """Leave the gradient of the batch's mean loss per target token in the parameters."""
        tokens = self.data.lengths[batch].sum(axis=0)
        per_rank = -(-int(tokens.max()) // (self.settings.micro_batch_tokens * self.ranks.count))
        per_rank = min(per_rank, len(batch))
        parts = np.array_split(batch, per_rank * self.ranks.count)
        # DistributedDataParallel averages over the ranks, where this needs their sum.
        weight = self.optimizer.loss_scale * (self.ranks.count / int(tokens[1]))
        losses = weight.new_zeros(2)
        for number, part in enumerate(parts[self.ranks.rank :: self.ranks.count], start=1):
            # A rank left without a sentence must still join the exchange, with a zero gradient.
            share = float(len(part) > 0)
            with self._exchange(last=number == per_rank):
                loss, nll = self._objective(*self.data.take(part if share else batch[:1]))
                (loss * (weight * share)).backward()
            losses += torch.stack([loss.detach(), nll]) * share
        return losses

    def _exchange(self, last: bool) -> AbstractContextManager[object]:
        """Ranks exchange gradients once an update, during its last backward pass."""
        if isinstance(self._objective, DistributedDataParallel) and not last:
            return self._objective.no_sync()
        return nullcontext()


def _seed(seed: int, device: torch.device) -> None:
    # Not `torch.manual_seed`, which visits every kind of device and takes a millisecond.
    cuda = device.type == "cuda"
    generator = torch.cuda.default_generators[device.index] if cuda else torch.default_generator
    generator.manual_seed(seed)
