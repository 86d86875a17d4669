"""The training loop: updates, learning curves and checkpoints."""

import math
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import cast

import torch
from torch import Tensor

from aiayn.base.errors import Terminated, UserError, postponed_sigterm
from aiayn.base.progress import Progress, say, warn
from aiayn.data.batches import batch_stream, one_ahead
from aiayn.data.encoded import EncodedSplit
from aiayn.models.protocol import Seq2Seq
from aiayn.training.checkpoints import (
    Saver,
    is_out_of_patience,
    restore_checkpoint,
    save_checkpoint,
    saved_steps,
)
from aiayn.training.loss import HIGHEST_PERPLEXITY, per_token_perplexity, perplexity
from aiayn.training.record import History, Point, StoppedHistory, Sums, add_counts
from aiayn.training.trainer import Batch, Trainer, uncompiled

Observer = Callable[[list[Point]], None]  # Called with the whole curve so far.
DevBleu = Callable[[Seq2Seq, EncodedSplit, int], float | None]  # of the model at a step

CURVE_POINTS = 25
MAX_STEPS_BETWEEN_POINTS = 100
MAX_SKIPS_IN_A_ROW = 20
STEPS_BETWEEN_ASKING = 10


class Diverged(UserError):
    """Unlike other failures, this follows from the settings, and would happen again."""

    def __init__(self, run: str, cause: str) -> None:
        self.cause = cause
        super().__init__(f"{run} {self.explained('train')}")

    def explained(self, section: str) -> str:
        """`section` is the place in params.yaml that sets this run alone."""
        return f"diverged: {self.cause}. Lower {section}.lr_scale or raise {section}.warmup_steps."


def train(
    run: str,
    trainer: Trainer,
    dev: EncodedSplit,
    folder: Path,
    observe: Observer,
    bleu: DevBleu | None,
) -> History:
    """Train until the steps or the patience end, saving into `folder` and resuming from it.

    On SIGTERM, as at a cluster's time limit, it saves the step that it has reached.
    """
    s = trainer.settings
    ranks = trainer.ranks
    history = restore_checkpoint(folder, trainer, run)
    curve = history["curve"]
    if is_out_of_patience(s, curve):
        return history
    batches = _batches(trainer, history["tally"]["pairs"])
    checkpoints = set(saved_steps(s))
    saver = Saver(folder, trainer)
    point_every = min(max(s.steps // CURVE_POINTS, 1), MAX_STEPS_BETWEEN_POINTS)
    meter = _Meter(trainer, history["skips_in_a_row"])
    if sums := cast(StoppedHistory, history).pop("sums", None):
        meter.go_on_from(sums)
    started = time.perf_counter() - history["seconds"]
    first_step = history["step"] + 1

    def note_progress(step: int) -> None:
        history["step"] = step
        history["seconds"] = time.perf_counter() - started
        history["skips_in_a_row"] = int(meter.skips_in_a_row)

    with Progress(run, "steps", s.steps, history["step"]) as progress, postponed_sigterm() as stop:
        for step in range(first_step, s.steps + 1):
            batch = next(batches)
            if ranks.leads and step == first_step:
                size = f"{sum(p.numel() for p in trainer.model.parameters()):,} parameters"
                say(f"{run}: training {size} on {trainer.device.type}, from step {step:,}")
            losses, skipped = trainer.update(batch, step)
            meter.add(losses, skipped, batch.target_tokens)
            add_counts(history["tally"], batch.lengths, trainer.model.settings.window)

            validates = step % s.validate_every == 0 or step == s.steps
            if validates or step in checkpoints or step % point_every == 0:
                curve.append(meter.read(run, step))
                note_progress(step)
                if validates:
                    _validate(run, trainer, dev, bleu, curve[-1])
                if ranks.leads:
                    if step in checkpoints:
                        saver.offer(history)
                    observe(curve)
                    progress.note = _describe(curve)
                meter.restart()
            if ranks.leads:
                progress.advance()
            if validates and s.patience and ranks.broadcast(is_out_of_patience(s, curve)):
                break
            if step < s.steps and _is_told_to_stop(trainer, step, stop.is_set()):
                note_progress(step)
                stopped = StoppedHistory(**history, sums=meter.sums())
                if ranks.leads:
                    save_checkpoint(folder, trainer, stopped)
                    say(f"{run}: stopped, and saved at step {step:,}")
                ranks.wait()
                raise Terminated
    return history


def _is_told_to_stop(trainer: Trainer, step: int, this_rank: bool) -> bool:
    """Whether any rank is. Asking the others makes a GPU's host wait, so that is not done often."""
    if trainer.ranks.count == 1:
        return this_rank
    if step % STEPS_BETWEEN_ASKING:
        return False
    return bool(trainer.ranks.sum(torch.tensor(int(this_rank), device=trainer.device)))


def _batches(trainer: Trainer, pairs_seen: int) -> Iterator[Batch]:
    s = trainer.settings
    numbers = batch_stream(trainer.data.lengths, s.batch_tokens, s.seed, pairs_seen)
    batches = map(trainer.prepare, numbers)
    # A CPU has no idle core to spare for preparing the next one.
    return batches if trainer.device.type == "cpu" else one_ahead(batches)


def _validate(
    run: str, trainer: Trainer, dev: EncodedSplit, bleu: DevBleu | None, point: Point
) -> None:
    """Only the leader measures, and every rank learns of a divergence."""
    is_finite = True
    if trainer.ranks.leads:
        with uncompiled():
            point["dev_ppl"] = perplexity(trainer.model, dev)
            is_finite = point["dev_ppl"] < HIGHEST_PERPLEXITY
            score = bleu(trainer.model, dev, point["step"]) if bleu and is_finite else None
        if score is not None:
            point["dev_bleu"] = score
    if not trainer.ranks.broadcast(is_finite):
        raise Diverged(run, f"its dev perplexity at step {point['step']} is not finite")


class _Meter:
    """Sums on the device between two points of the curve, so that no step waits for the host."""

    def __init__(self, trainer: Trainer, skips_in_a_row: int) -> None:
        self._trainer = trainer
        self.skips_in_a_row = torch.tensor(float(skips_in_a_row), device=trainer.device)
        self.restart()

    def restart(self) -> None:
        self._losses = self.skips_in_a_row.new_zeros(2)
        self._skips = self.skips_in_a_row.new_zeros(())
        self._learnt_tokens = self.skips_in_a_row.new_zeros(())
        self._tokens = 0
        self._started = time.perf_counter()

    def add(self, losses: Tensor, skipped: Tensor, tokens: int) -> None:
        self._losses += torch.where(skipped > 0, 0.0, losses)
        self._skips += skipped
        self.skips_in_a_row = (self.skips_in_a_row + 1) * skipped
        self._learnt_tokens += (1 - skipped) * tokens
        self._tokens += tokens

    def sums(self) -> Sums:
        return Sums(
            losses=self._trainer.ranks.sum(self._losses.clone()).tolist(),
            skips=float(self._skips),
            learnt_tokens=float(self._learnt_tokens),
            tokens=self._tokens,
            seconds=time.perf_counter() - self._started,
        )

    def go_on_from(self, sums: Sums) -> None:
        if self._trainer.ranks.leads:  # `read` adds up the ranks' losses.
            self._losses += self._losses.new_tensor(sums["losses"])
        self._skips += sums["skips"]
        self._learnt_tokens += sums["learnt_tokens"]
        self._tokens += sums["tokens"]
        self._started -= sums["seconds"]

    def read(self, run: str, step: int) -> Point:
        trainer = self._trainer
        loss, nll = trainer.ranks.sum(self._losses).tolist()
        skips = int(self._skips)
        point = Point(
            step=step,
            learning_rate=trainer.updater.rates(step)[0],
            tokens_per_second=self._tokens / (time.perf_counter() - self._started),
            skipped_updates=skips,
        )
        if tokens := int(self._learnt_tokens):
            point["loss"] = loss / tokens
        if tokens and not math.isnan(nll):
            point["train_ppl"] = per_token_perplexity(nll, tokens)
        in_a_row = int(self.skips_in_a_row)
        if in_a_row >= min(MAX_SKIPS_IN_A_ROW, trainer.settings.steps):
            raise Diverged(run, f"the {in_a_row} gradients up to step {step} were not finite")
        # A loss scale grows until it overflows, so a lone skip under it is no news.
        expected_skips = 1 if trainer.updater.scaler.is_enabled() else 0
        if skips > expected_skips and trainer.ranks.leads:
            warn(f"{run}, step {step}: skipped {skips} update(s) whose gradient was not finite.")
        return point


def _describe(curve: list[Point]) -> str:
    """The end may be cut off by a narrow terminal."""
    parts = []
    if validated := [point for point in curve if "dev_ppl" in point]:
        parts.append(dev_scores(validated[-1]))
    if "loss" in curve[-1]:
        parts.append(f"loss {curve[-1]['loss']:.2f}")
    parts.append(f"{curve[-1]['tokens_per_second']:,.0f} tokens/s")
    return ", ".join(parts)


def dev_scores(point: Point) -> str:
    ppl = f"dev ppl {point['dev_ppl']:.2f}"
    return f"{ppl}, BLEU {point['dev_bleu']:.1f}" if "dev_bleu" in point else ppl
