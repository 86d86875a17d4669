"""The training loop: updates, learning curves and checkpoints."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path

import torch
from torch import Tensor

from aiayn.base.errors import UserError
from aiayn.base.progress import Progress, say, warn
from aiayn.data.batches import batch_stream, one_ahead
from aiayn.data.encoded import EncodedSplit
from aiayn.training.checkpoints import Saver, is_out_of_patience, restore_checkpoint, saved_steps
from aiayn.training.loss import HIGHEST_PERPLEXITY, per_token_perplexity, perplexity
from aiayn.training.record import History, Point, add_counts
from aiayn.training.trainer import Batch, Trainer, uncompiled

Observer = Callable[[list[Point]], None]  # Called with the whole curve so far.

CURVE_POINTS = 25
MAX_STEPS_BETWEEN_POINTS = 100
MAX_SKIPS_IN_A_ROW = 20


class Diverged(UserError):
    """Unlike other failures, this follows from the settings, and would happen again."""

    def __init__(self, run: str, cause: str) -> None:
        self.cause = cause
        super().__init__(f"{run} {self.explained('train')}")

    def explained(self, section: str) -> str:
        """`section` is the place in params.yaml that sets this run alone."""
        return f"diverged: {self.cause}. Lower {section}.lr_scale or raise {section}.warmup_steps."


def train(
    run: str, trainer: Trainer, dev: EncodedSplit, folder: Path, observe: Observer
) -> History:
    """Train until the steps or the patience end, saving into `folder` and resuming from it."""
    s, lengths, leads = trainer.settings, trainer.data.lengths, trainer.ranks.leads
    history = restore_checkpoint(folder, trainer, run)
    if is_out_of_patience(s, history["curve"]):
        return history
    numbers = batch_stream(lengths, s.batch_tokens, s.seed, history["tally"]["pairs"])
    batches: Iterator[Batch] = map(trainer.prepare, numbers)
    if trainer.device.type != "cpu":  # A CPU has no idle core to spare for this.
        batches = one_ahead(batches)
    checkpoints, saver = set(saved_steps(s)), Saver(folder, trainer)
    point_every = min(max(s.steps // CURVE_POINTS, 1), MAX_STEPS_BETWEEN_POINTS)
    meter = _Meter(trainer, history["skips_in_a_row"])
    started = time.perf_counter() - history["seconds"]
    with Progress(run, "steps", s.steps, history["step"]) as progress:
        for step in (steps := range(history["step"] + 1, s.steps + 1)):
            batch = next(batches)
            if leads and step == steps[0]:
                size = f"{sum(p.numel() for p in trainer.model.parameters()):,} parameters"
                say(f"{run}: training {size} on {trainer.device.type}, from step {step:,}")
            meter.add(*trainer.update(batch, step), tokens=batch.target_tokens)
            add_counts(history["tally"], batch.lengths, trainer.model.settings.window)
            validate = step % s.validate_every == 0 or step == s.steps
            if validate or step in checkpoints or step % point_every == 0:
                point = meter.read(run, step)
                history["curve"].append(point)
                history["skips_in_a_row"] = int(meter.skips_in_a_row)
                history["step"], history["seconds"] = step, time.perf_counter() - started
                if leads and validate:
                    with uncompiled():
                        point["dev_ppl"] = perplexity(trainer.model, dev)
                if validate and trainer.ranks.broadcast(_has_diverged(point)):
                    raise Diverged(run, f"its dev perplexity at step {step} is not finite")
                if leads and step in checkpoints:
                    saver.offer(history)
                if leads:
                    observe(history["curve"])
                    progress.note = _describe(history["curve"])
                meter.restart()
            if leads:
                progress.advance()
            # Only the leader validates.
            if (
                validate
                and s.patience
                and trainer.ranks.broadcast(is_out_of_patience(s, history["curve"]))
            ):
                break
    return history


def _has_diverged(point: Point) -> bool:
    return "dev_ppl" in point and not point["dev_ppl"] < HIGHEST_PERPLEXITY


class _Meter:
    """Sums on the device between two points of the curve, so that no step waits for the host."""

    def __init__(self, trainer: Trainer, skips_in_a_row: int) -> None:
        self._trainer = trainer
        self.skips_in_a_row = trainer.optimizer.loss_scale.new_tensor(skips_in_a_row)
        self.restart()

    def restart(self) -> None:
        self._sums = self.skips_in_a_row.new_zeros(2)
        self._skips, self._learnt_tokens = torch.zeros_like(self._sums)
        self._tokens, self._started = 0, time.perf_counter()

    def add(self, losses: Tensor, skipped: Tensor, tokens: int) -> None:
        self._sums += torch.where(skipped > 0, 0.0, losses)
        self._skips += skipped
        self.skips_in_a_row = (self.skips_in_a_row + 1) * skipped
        self._learnt_tokens += (1 - skipped) * tokens
        self._tokens += tokens

    def read(self, run: str, step: int) -> Point:
        loss, nll = self._trainer.ranks.sum(self._sums).tolist()
        point = Point(
            step=step,
            learning_rate=self._trainer.rate(step),
            tokens_per_second=self._tokens / (time.perf_counter() - self._started),
            skipped_updates=int(self._skips),
        )
        if tokens := int(self._learnt_tokens):
            point["loss"], point["train_ppl"] = loss / tokens, per_token_perplexity(nll, tokens)
        in_a_row = int(self.skips_in_a_row)
        if in_a_row >= min(MAX_SKIPS_IN_A_ROW, self._trainer.settings.steps):
            raise Diverged(run, f"the {in_a_row} gradients up to step {step} were not finite")
        # A loss scale grows until it overflows, so a lone skip under it is no news.
        expected = 1 if self._trainer.optimizer.scaled else 0
        if point["skipped_updates"] > expected and self._trainer.ranks.leads:
            count = point["skipped_updates"]
            warn(f"{run}, step {step}: skipped {count} update(s) whose gradient was not finite.")
        return point


def _describe(curve: list[Point]) -> str:
    parts = [f"{curve[-1]['tokens_per_second']:,.0f} tokens/s"]
    if "loss" in curve[-1]:
        parts.append(f"loss {curve[-1]['loss']:.2f}")
    if measured := [point["dev_ppl"] for point in curve if "dev_ppl" in point]:
        parts.append(f"dev ppl {measured[-1]:.2f}")
    return ", ".join(parts)
