"""The pipeline's own trainer and loop, with no checkpoint or validation in reach."""

import tempfile
from pathlib import Path

from own_model import model, shape
from torch import Tensor
from turns import TASK, Turns

from aiayn.data.encoded import EncodedSplit
from aiayn.training.flops import flop_rates, model_to_count
from aiayn.training.loop import train
from aiayn.training.memory import fit_micro_batch, size_of
from aiayn.training.ranks import Ranks
from aiayn.training.record import add_counts, new_history
from aiayn.training.settings import TrainingSettings
from aiayn.training.trainer import Batch, Trainer

NEVER = 10**9
flops = flop_rates(model_to_count(shape, TASK["vocab_size"]))
turns = Turns()


class CountingTrainer(Trainer):
    def update(self, batch: Batch, step: int) -> tuple[Tensor, Tensor]:
        losses, skipped = super().update(batch, step)
        seen = new_history()["tally"]
        add_counts(seen, batch.lengths)
        turns.count(seen["target"], flops.of(seen))
        return losses, skipped


recipe = TrainingSettings(
    steps=NEVER,
    batch_tokens=TASK["batch_tokens"],
    micro_batch_tokens=TASK["micro_batch_tokens"],
    precision=TASK["precision"],
    validate_every=NEVER,
    checkpoint_every=NEVER,
)
data = EncodedSplit(Path(TASK["data"]), "train", TASK["vocab_size"])
recipe = fit_micro_batch(size_of(model, TASK["vocab_size"]), recipe, model.embedding.device)
trainer = CountingTrainer(model, data, recipe, Ranks())
folder = Path(tempfile.mkdtemp(dir=TASK["data"]))
train("benchmark", trainer, data, folder, lambda curve: None, bleu=None)
