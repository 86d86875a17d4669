"""Settings for one model that suit a corpus and a time. See docs/corpora.md."""

import math
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch

from aiayn.base.errors import UserError
from aiayn.base.progress import duration
from aiayn.corpus.settings import CorpusSettings
from aiayn.data.encoded import Integers
from aiayn.data.prepare import Survey
from aiayn.experiment.presets import preset_values
from aiayn.experiment.recipes import FAST, RECIPES
from aiayn.experiment.values import Values, defaults_of, usual_widths
from aiayn.models.build import build_shell
from aiayn.models.devices import device_name
from aiayn.models.folder import Description
from aiayn.models.settings import ModelSettings
from aiayn.project.sizing import (
    FEED_FORWARD,
    SHAPES,
    Shape,
    Training,
    Workload,
    best_training,
    size_training,
    within,
)
from aiayn.project.suggested_filters import suggested_filters
from aiayn.project.timing import Speed, measure_speed, on_device
from aiayn.training.memory import size_of
from aiayn.training.settings import TrainingSettings

ONE_MODEL = "multi30k-best"  # the preset that has the fast recipe, and no other rows or studies
BYTES_AND_MARKERS = 260
FREQUENT = 10  # A word seen so often is worth a subword token.
USUAL_WORDS = 5_000  # in the vocabulary by which the corpus's tokens are counted
CPU_SECONDS = 3_600  # unless a time is asked for
LEEWAY = 1.2  # A time that cannot be kept within this factor is refused.
MORE_TIME = 4  # The advice says what so many times as long would buy.
LONG_STEPS = 2_000  # A longer training takes a lower rate.
ALPHA = 1.0  # With the paper's 0.6, these models' translations are 5% too short.
R_DROP_WEIGHT = 2.0
MUCH_DROPOUT = 0.15  # A model that needs so much also gets twice the weight decay.
FINE_TUNING_RATE = 0.25  # of the recipe's
FINE_TUNING_DROPOUT = 0.1  # at the least

# What `aiayn repro` spends outside the updates.
FIXED_SECONDS = 15  # on DVC, MLflow and the report
READINGS = 5  # Cleaning, learning subwords and encoding take as long as so many readings.
SEARCH_COST = 4  # of translating and scoring a token, over that of training on one
VALIDATION_COST = 4  # the same for all validations together
SECONDS_TIMED = 1.0


class Suggestion(NamedTuple):
    params: dict[str, Any]  # a whole params.yaml
    summary: str


class Suggester:
    """`surveys` are by split, of those that have files. `start` is a model to fine-tune."""

    def __init__(
        self,
        pair: str,
        corpus: CorpusSettings,
        surveys: dict[str, Survey],
        device: torch.device,
        start: Description | None = None,
    ) -> None:
        self._pair = pair
        self._surveys = surveys
        self._survey = surveys["train"]
        self._device = device
        self._start = start
        self._corpus = replace(
            corpus,
            held_out=_rounded(self._survey.pairs / 20, unit=10, least=100, most=1_000),
            filters=tuple(suggested_filters(self._survey)),
        )
        self._lengths_by_size: dict[int, Integers] = {}

    def suggest(self, seconds: float | None) -> Suggestion:
        """For an `aiayn repro` of so many seconds."""
        limit = seconds or (CPU_SECONDS if self._device.type == "cpu" else math.inf)
        training, speed = size_training(self._workload(), limit, self._measure, self._shapes)
        expected = training.seconds(speed)
        if expected > LEEWAY * limit:
            raise UserError(
                f"{duration(limit)} is too short for this text on this machine: the shortest "
                f"training would make it {duration(expected)}. Give --time several times that."
            )
        params = self._params(training, training.steps(speed))
        lines = [*self._describe(training, speed), self._advice(training, speed)]
        return Suggestion(params, "\n".join(lines))

    @property
    def _shapes(self) -> Sequence[Shape]:
        if not self._start:
            return SHAPES
        model = self._start.settings
        return [Shape(model.N, model.d_model, model.h, len(self._start.vocabulary))]

    def _workload(self) -> Workload:
        length = float(self._lengths(self._vocab_size(USUAL_WORDS))[:, 1].mean())
        survey = self._survey
        held_out = min(self._corpus.held_out, survey.pairs // 10)
        dev, test = (
            self._surveys[split].pairs if split in self._surveys else held_out
            for split in ("dev", "test")
        )
        pairs = survey.pairs - survey.faults.dropped_by(self._corpus.filters)
        return Workload(
            corpus_tokens=pairs * length,
            other_seconds=FIXED_SECONDS + READINGS * survey.seconds,
            other_tokens=length * (SEARCH_COST * (2 * dev + test) + VALIDATION_COST * dev),
            is_fine_tuning=bool(self._start),
        )

    @cached_property
    def _signs_and_words(self) -> tuple[int, int]:
        words = self._survey.words()
        signs = {sign for word in words for sign in word}
        return len(signs), sum(count >= FREQUENT for count in words.values())

    def _vocab_size(self, most_words: int) -> int:
        if self._start:
            return len(self._start.vocabulary)
        signs, words = self._signs_and_words
        return BYTES_AND_MARKERS + signs + min(words, most_words)

    def _lengths(self, vocab_size: int) -> Integers:
        """(pairs, source and target), of a sample."""
        if vocab_size not in self._lengths_by_size:
            sample = self._survey.thinned()
            vocabulary = self._start.vocabulary if self._start else sample.vocabulary(vocab_size)
            self._lengths_by_size[vocab_size] = sample.lengths(vocabulary)
        return self._lengths_by_size[vocab_size]

    def _params(self, training: Training, steps: int) -> dict[str, Any]:
        vocab_size = self._vocab_size(training.shape.words)
        lengths = self._lengths(vocab_size)
        longest = np.percentile(lengths.max(axis=1), 99.5)
        max_length = _rounded(1.25 * longest, unit=10, least=100, most=1_000)
        if self._start:
            max_length = min(max_length, self._start.settings.max_positions - 1)
        growth = np.percentile(lengths[:, 1] - lengths[:, 0], 99.5)

        params = preset_values(ONE_MODEL)
        params.update({section: defaults_of(section) for section in ("model", "train", "decode")})
        params.update(label=self._pair, pairs=[self._pair])
        for key, value in asdict(self._corpus).items():
            params["data"][key] = list(value) if isinstance(value, tuple) else value
        params["bpe"].update(vocab_size=vocab_size, max_length=max_length)
        params["model"].update(self._model(training, max_length))
        params["train"].update(self._train(training, steps))
        params["average"].update(last_checkpoints=1)  # A rate that falls to zero does as much.
        params["decode"].update(alpha=ALPHA)
        params["decode"].update(extra_length=_rounded(growth, unit=10, least=50, most=1_000))
        return params

    def _train(self, training: Training, steps: int) -> dict[str, Any]:
        recipe = RECIPES[FAST]
        values: dict[str, Any] = {"steps": steps, "batch_tokens": training.batch_tokens}
        values.update(micro_batch_tokens=None, precision="auto", keep_checkpoints=1)
        lr_scale = min(LONG_STEPS / steps, 1) ** (1 / 3)
        if steps // 5 < recipe["warmup_steps"]:
            values.update(warmup_steps=steps // 5)
            # The paper's formula would raise the rate for that.
            lr_scale *= math.sqrt(steps // 5 / recipe["warmup_steps"])
        if self._start:
            lr_scale *= FINE_TUNING_RATE
        values.update(lr_scale=round(lr_scale * recipe["lr_scale"], 2))
        if training.dropout >= MUCH_DROPOUT:
            values.update(weight_decay=2 * recipe["weight_decay"])
        if training.workload.r_drop:
            values.update(loss="r_drop", r_drop_weight=R_DROP_WEIGHT)
        return values

    def _model(self, training: Training, max_length: int) -> dict[str, Any]:
        if self._start:
            settings = asdict(self._start.settings)
            usual = usual_widths(self._start.settings.d_model, self._start.settings.h)
            keys = [key for key in defaults_of("model") if usual.get(key) != settings[key]]
            dropout = max(training.dropout, FINE_TUNING_DROPOUT)
            return {key: settings[key] for key in keys} | {"dropout": dropout}
        shape = training.shape
        return {
            "N": shape.N,
            "d_model": shape.d_model,
            "d_ff": FEED_FORWARD * shape.d_model,
            "h": shape.h,
            "dropout": training.dropout,
            "max_positions": 2 ** max_length.bit_length(),
        }

    def _settings(self, training: Training) -> tuple[ModelSettings, TrainingSettings, int]:
        """With the vocabulary's size."""
        values = Values.from_sections(self._params(training, steps=1_000))
        return values.build(ModelSettings), values.build(TrainingSettings), values.get("vocab_size")

    def _measure(self, training: Training) -> Speed:
        model, train, vocab_size = self._settings(training)
        size = size_of(build_shell(model, vocab_size), vocab_size)
        train = on_device(train, size, self._device)
        lengths = self._lengths(vocab_size)
        lengths = lengths.clip(max=model.max_positions)
        return measure_speed(model, train, vocab_size, lengths, self._device, SECONDS_TIMED)

    def _describe(self, training: Training, speed: Speed) -> list[str]:
        model, _, vocab_size = self._settings(training)
        params = size_of(build_shell(model, vocab_size), vocab_size).params
        return [
            f"Model: N {model.N}, d_model {model.d_model}, dropout {model.dropout}, "
            f"{vocab_size:,} subword tokens, {params:,} parameters",
            f"Training: {training.steps(speed):,} steps of {training.batch_tokens:,} tokens, or "
            f"about {_epochs_text(training)}",
            f"Expected time: about {duration(training.seconds(speed))} on "
            f"{device_name(self._device)}",
        ]

    def _advice(self, training: Training, speed: Speed) -> str:
        longer = best_training(training, speed, MORE_TIME * training.seconds(speed), self._shapes)
        if longer.shape.work <= training.shape.work and training.is_enough:
            return "More time would buy next to nothing, as that is all that this text can teach."
        shape = longer.shape
        seconds = longer.seconds(speed.times(shape.work / training.shape.work))
        larger = f" of a larger model, with N {shape.N} and d_model {shape.d_model}"
        return (
            f"More time would give a better model. `--time {math.ceil(seconds / 60)}m` buys "
            f"{_epochs_text(longer)}{larger if shape != training.shape else ''}."
        )


def _epochs_text(training: Training) -> str:
    return f"{training.epochs:,.{0 if training.epochs >= 10 else 2}f} epochs"


def _rounded(value: float, unit: int, least: int, most: int) -> int:
    """Up to a multiple of `unit`, and within the two bounds."""
    return int(within(math.ceil(value / unit) * unit, least, most))
