"""Settings for one model that suit a corpus, by rules on its counts. See docs/corpora.md."""

import math
from typing import Any, NamedTuple

import numpy as np

from aiayn.data.prepare import Survey
from aiayn.experiment.presets import preset_values
from aiayn.studies.catalogue import study_names

BYTES_AND_MARKERS = 260
FREQUENT, LARGEST_VOCABULARY = 10, 32_000  # A word seen so often is worth a subword token.
VALIDATIONS, PATIENCE = 40, 10


class Size(NamedTuple):
    below_tokens: float  # on the target side
    N: int
    d_model: int
    h: int
    dropout: float
    lr_scale: float


SIZES = (
    Size(1e5, N=2, d_model=128, h=4, dropout=0.2, lr_scale=0.5),
    Size(2e6, N=3, d_model=128, h=4, dropout=0.1, lr_scale=0.8),
    Size(2e7, N=4, d_model=256, h=4, dropout=0.1, lr_scale=1.0),
    Size(math.inf, N=6, d_model=512, h=8, dropout=0.1, lr_scale=1.0),  # the paper's base
)


def suited_params(pair: str, corpus: Survey) -> dict[str, Any]:
    """A whole params.yaml, but for the names of the files."""
    vocab_size = _vocab_size(corpus)
    lengths = corpus.lengths(corpus.vocabulary(vocab_size))
    tokens = corpus.pairs * float(lengths[:, 1].mean())
    max_length = _rounded(1.25 * np.percentile(lengths.max(axis=1), 99.5), 10, 100, 1_000)
    growth = np.percentile(lengths[:, 1] - lengths[:, 0], 99.5)
    size = next(size for size in SIZES if tokens < size.below_tokens)
    params = preset_values("multi30k")
    params.update(label=pair, pairs=[pair], big=None)
    params.update(baselines={}, short={}, parser={}, grids={}, ablations={})
    params["studies"].update(dict.fromkeys(study_names(), False))
    params["data"].update(held_out=_rounded(corpus.pairs / 20, 10, 100, 1_000))
    params["bpe"].update(vocab_size=vocab_size, max_length=max_length)
    params["model"].update(N=size.N, d_model=size.d_model, h=size.h, dropout=size.dropout)
    params["model"].update(max_positions=2 ** max_length.bit_length())
    params["train"].update(_schedule(tokens), lr_scale=size.lr_scale)
    params["decode"].update(extra_length=_rounded(growth, 10, 50, 1_000))
    return params


def _vocab_size(corpus: Survey) -> int:
    words = corpus.words()
    least = BYTES_AND_MARKERS + len({sign for word in words for sign in word})
    frequent = sum(count >= FREQUENT for count in words.values())
    return max(min(least + frequent, LARGEST_VOCABULARY), least)


def _schedule(tokens: float) -> dict[str, int | None]:
    """Batch and steps both grow with the root of the corpus, which gives about 20 epochs.

    At WMT14 en-de's size, that comes near the paper's recipe.
    """
    steps = _rounded(12 * math.sqrt(tokens), 1_000, 4_000, 300_000)
    return {
        "steps": steps,
        "batch_tokens": _rounded(1.5 * math.sqrt(tokens), 100, 500, 25_000),
        "micro_batch_tokens": None,
        "warmup_steps": min(steps // 10, 4_000),
        "validate_every": steps // VALIDATIONS,
        "checkpoint_every": steps // VALIDATIONS,
        "patience": PATIENCE,
    }


def _rounded(value: float, unit: int, least: int, most: int) -> int:
    """Up to a multiple of `unit`, and within the two bounds."""
    return min(max(math.ceil(value / unit) * unit, least), most)
