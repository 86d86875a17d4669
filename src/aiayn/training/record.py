"""What a training run leaves behind besides its weights."""

from pathlib import Path
from typing import Any, NotRequired, cast

import numpy as np
from typing_extensions import TypedDict

from aiayn.base.files import write_text
from aiayn.base.origin import Origin
from aiayn.base.skipping import CURVE_COLUMNS
from aiayn.data.encoded import Integers

LEAST_BLEU = 5  # Models that have learnt next to nothing are all alike, which shows nothing.


class Point(TypedDict):
    """One point of the learning curves. Its figures cover the steps since the point before."""

    step: int
    learning_rate: float
    tokens_per_second: float  # target tokens, without padding
    skipped_updates: int
    loss: NotRequired[float]  # with label smoothing; absent if every update was skipped
    train_ppl: NotRequired[float]  # only with the paper's loss
    dev_ppl: NotRequired[float]  # every `validate_every` steps, and at the last
    dev_bleu: NotRequired[float]  # at the same steps; see results/dev_sample.py


class TokenCounts(TypedDict):
    """Sums over every sentence pair trained on, with lengths s and t. FLOPs follow from them."""

    pairs: int
    source: int  # s
    target: int  # t
    source_source: int  # s², or with a window the pairs of positions that lie within it
    target_target: int  # the same for t
    source_target: int  # s t


class History(TypedDict):
    """How far a run has come. With the weights and the optimizer, it is all that resuming needs."""

    step: int
    seconds: float
    skips_in_a_row: int
    tally: TokenCounts
    curve: list[Point]


class Sums(TypedDict):
    """Over the steps since the last point of the curve."""

    losses: list[float]
    skips: float
    learnt_tokens: float
    tokens: int
    seconds: float


class StoppedHistory(History):
    """That of a checkpoint which a stop has brought about, at any step."""

    sums: NotRequired[Sums]


class Runtime(TypedDict):
    """What changes rounding or speed, yet stays out of DVC's hashes."""

    device: str
    threads: int
    ranks: int
    precision: str  # fp32, bf16 or fp16
    fp32_layers: list[str]  # the kinds of layer that a lower precision did not reach
    matmul_backend: str  # see `kernels.matmul.matmul_backend`
    compiled: bool


class Identity(TypedDict):
    """What is known of a run before its first step."""

    run: str
    id: str  # of this training: kept on resuming, and new if it starts afresh
    fingerprint: str  # of the settings, the data and the code
    settings: dict[str, Any]
    vocab_size: int
    data_sha256: dict[str, str]
    origin: Origin
    runtime: Runtime
    versions: dict[str, str]


class TrainingRecord(Identity, History):
    params: int
    flops: int
    epochs: float
    weights_sha256: str  # of the last checkpoint, or with patience the best


def new_history() -> History:
    tally = TokenCounts(
        pairs=0, source=0, target=0, source_source=0, target_target=0, source_target=0
    )
    return History(step=0, seconds=0.0, skips_in_a_row=0, tally=tally, curve=[])


def counts_of(count: int, source: int, target: int, window: int | None = None) -> TokenCounts:
    """Of `count` pairs that all have these lengths."""
    tally = new_history()["tally"]
    add_counts(tally, np.array([[source, target]]), window)
    return cast(TokenCounts, {key: count * cast(int, value) for key, value in tally.items()})


def add_counts(tally: TokenCounts, lengths: Integers, window: int | None = None) -> None:
    def within_reach(n: Integers) -> int:
        if window is None:
            return int(n @ n)
        far = (n - window).clip(min=0)
        return int(n @ n - far @ (far - 1))

    s, t = lengths.T
    tally["pairs"] += len(lengths)
    tally["source"] += int(s.sum())
    tally["target"] += int(t.sum())
    tally["source_source"] += within_reach(s)
    tally["target_target"] += within_reach(t)
    tally["source_target"] += int(s @ t)


def write_curves(path: Path, curve: list[Point]) -> None:
    """The validated points as a small CSV file, for `dvc plots`."""
    points = [dict(point) for point in curve if "dev_ppl" in point and "loss" in point]
    rows = [
        [f"{point[column]:.7g}" if column in point else "" for column in CURVE_COLUMNS]
        for point in points
    ]
    write_text(path, "".join(",".join(row) + "\n" for row in [CURVE_COLUMNS, *rows]))
