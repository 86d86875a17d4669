"""The model and the training that make the most of a corpus in a given time.

These are rules on counts and on a measured speed. docs/recipe.md has the trials behind them.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from aiayn.project.timing import Speed

FEED_FORWARD = 3  # times d_model
FEWEST_STEPS = 50
BATCH_TOKENS = 250, 25_000  # the least and the most
EPOCHS = 25, 120  # The most that a corpus can use lies between these.
FINE_TUNING_SHARE = 0.1  # of those epochs
EPOCHS_WITHOUT_DROPOUT = 4
DROPOUT_A_DOUBLING = 0.08  # of the epochs
MOST_DROPOUT = 0.3
R_DROP_BELOW = 1e5  # tokens in the corpus. On more, its second pass is better spent on epochs.
FIRST_TOKENS = 1e6  # of the training that is measured first
NEAR = 0.15  # Batches within this share of one another have the same speed.
MOST_MEASUREMENTS = 10


class Shape(NamedTuple):
    N: int
    d_model: int
    h: int
    words: int  # the most subword tokens beyond bytes and characters
    least_trained: float = 0  # target tokens. It beats the smaller shapes from so many on,
    least_corpus: float = 0  # and from a corpus of so many on.

    @property
    def work(self) -> int:
        """About a token's multiplications, to scale a speed from one shape to another."""
        return 24 * self.N * self.d_model**2 + self.words * self.d_model


SHAPES = (
    Shape(N=2, d_model=64, h=2, words=3_000),
    Shape(N=2, d_model=96, h=2, words=5_000, least_trained=6e5),
    Shape(N=3, d_model=128, h=4, words=8_000, least_trained=5e6, least_corpus=1e4),
    Shape(N=4, d_model=192, h=4, words=12_000, least_trained=3e7, least_corpus=1e6),
    Shape(N=4, d_model=256, h=4, words=16_000, least_trained=1e8, least_corpus=4e6),
    Shape(N=6, d_model=512, h=8, words=32_000, least_trained=8e8, least_corpus=4e7),
)


@dataclass(frozen=True)
class Workload:
    """What the pipeline does besides its updates, and what those learn from."""

    corpus_tokens: float  # on the target side
    other_seconds: float  # whatever the model
    other_tokens: float  # Validating and translating cost as much as training on so many.
    is_fine_tuning: bool = False
    r_drop: bool = False

    @property
    def most_tokens(self) -> float:
        """Training on more would gain next to nothing. A small corpus takes more epochs."""
        epochs = within(6e4 / math.sqrt(self.corpus_tokens), *EPOCHS)
        share = FINE_TUNING_SHARE if self.is_fine_tuning else 1
        return share * epochs * self.corpus_tokens


@dataclass(frozen=True)
class Training:
    shape: Shape
    tokens: float  # on the target side, in all its updates
    workload: Workload

    @property
    def batch_tokens(self) -> int:
        """Batch and steps both grow with the root of the tokens."""
        return int(within(round(0.8 * math.sqrt(self.tokens), -1), *BATCH_TOKENS))

    @property
    def epochs(self) -> float:
        return self.tokens / self.workload.corpus_tokens

    @property
    def dropout(self) -> float:
        """Text that is seen only a few times cannot be learnt by heart."""
        doublings = math.log2(self.epochs / EPOCHS_WITHOUT_DROPOUT)
        return round(within(DROPOUT_A_DOUBLING * doublings, 0.0, MOST_DROPOUT), 2)

    @property
    def is_enough(self) -> bool:
        return self.tokens >= self.workload.most_tokens

    def steps(self, speed: Speed) -> int:
        return max(round(self.tokens / (speed.fill * self.batch_tokens)), FEWEST_STEPS)

    def seconds(self, speed: Speed) -> float:
        """Of the whole pipeline."""
        steps = self.steps(speed)
        tokens = steps * speed.fill * self.batch_tokens + self.workload.other_tokens
        passes = tokens * speed.seconds_a_token
        return self.workload.other_seconds + passes + steps * speed.seconds_a_step


def size_training(
    workload: Workload,
    seconds: float,
    measure: Callable[[Training], Speed],
    shapes: Sequence[Shape] = SHAPES,
) -> tuple[Training, Speed]:
    """The best that ends within so many seconds, with the speed that `measure` gave for it."""
    training, speed = _search(workload, seconds, measure, shapes)
    if training.is_enough and workload.corpus_tokens < R_DROP_BELOW and not workload.is_fine_tuning:
        return _search(replace(workload, r_drop=True), seconds, measure, shapes)
    return training, speed


def _search(
    workload: Workload,
    seconds: float,
    measure: Callable[[Training], Speed],
    shapes: Sequence[Shape],
) -> tuple[Training, Speed]:
    """A speed holds only for its shape, batch and dropout, so each choice is measured in turn.

    A larger model uses a device better than its work suggests, so the search goes upwards.
    """
    measured = Training(shapes[0], min(workload.most_tokens, FIRST_TOKENS), workload)
    for _ in range(MOST_MEASUREMENTS):
        speed = measure(measured)
        training = _longest(measured.shape, workload, speed, seconds)
        best = best_training(measured, speed, seconds, shapes)
        if best.shape.work > measured.shape.work:
            measured = best
        elif math.isclose(training.batch_tokens, measured.batch_tokens, rel_tol=NEAR):
            break
        else:
            measured = training
    return training, speed


def best_training(
    measured: Training, speed: Speed, seconds: float, shapes: Sequence[Shape] = SHAPES
) -> Training:
    """With the largest shape that gets enough tokens, going by the speed of `measured`."""
    workload = measured.workload
    for shape in reversed(shapes):
        training = _longest(shape, workload, speed.times(shape.work / measured.shape.work), seconds)
        needed = min(shape.least_trained, workload.most_tokens / 2)
        if training.tokens >= needed and workload.corpus_tokens >= shape.least_corpus:
            break
    return training


def _longest(shape: Shape, workload: Workload, speed: Speed, seconds: float) -> Training:
    """That ends in time, or else the shortest of all."""
    training = Training(shape, workload.most_tokens, workload)
    while training.seconds(speed) > seconds and training.steps(speed) > FEWEST_STEPS:
        training = Training(shape, 0.99 * training.tokens, workload)
    return training


def within(value: float, least: float, most: float) -> float:
    return min(max(value, least), most)
