"""Settings for one model that suit a corpus, by rules on its counts. See docs/corpora.md."""

import math
from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np

from aiayn.corpus.settings import CorpusSettings
from aiayn.data.prepare import Survey
from aiayn.experiment.presets import preset_values
from aiayn.experiment.studies import STUDIES
from aiayn.project.suggested_filters import suggested_filters

BYTES_AND_MARKERS = 260
FREQUENT = 10  # A word seen so often is worth a subword token.
LARGEST_VOCABULARY = 32_000
VALIDATIONS = 40
PATIENCE = 10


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


def suggested_params(pair: str, corpus: CorpusSettings, survey: Survey) -> dict[str, Any]:
    """A whole params.yaml. `survey` is of the training text."""
    vocab_size = _vocab_size(survey)
    lengths = survey.lengths(survey.vocabulary(vocab_size))  # (pairs, source and target)
    tokens = survey.pairs * float(lengths[:, 1].mean())
    longest = np.percentile(lengths.max(axis=1), 99.5)
    max_length = _rounded(1.25 * longest, unit=10, least=100, most=1_000)
    growth = np.percentile(lengths[:, 1] - lengths[:, 0], 99.5)
    size = next(size for size in SIZES if tokens < size.below_tokens)

    params = preset_values("multi30k")
    params.update(label=pair, pairs=[pair], big=None)
    params.update(baselines={}, short={}, parser={}, grids={}, seeds={}, ablations={})
    params["studies"].update(dict.fromkeys(STUDIES, False))
    for key, value in asdict(corpus).items():
        params["data"][key] = list(value) if isinstance(value, tuple) else value
    params["data"].update(held_out=_rounded(survey.pairs / 20, unit=10, least=100, most=1_000))
    params["data"].update(filters=suggested_filters(survey))
    params["bpe"].update(vocab_size=vocab_size, max_length=max_length)
    params["model"].update(N=size.N, d_model=size.d_model, h=size.h, dropout=size.dropout)
    params["model"].update(max_positions=2 ** max_length.bit_length())
    params["train"].update(_schedule(tokens), lr_scale=size.lr_scale)
    params["decode"].update(extra_length=_rounded(growth, unit=10, least=50, most=1_000))
    return params


def _vocab_size(survey: Survey) -> int:
    words = survey.words()
    least = BYTES_AND_MARKERS + len({sign for word in words for sign in word})
    frequent = sum(count >= FREQUENT for count in words.values())
    return max(min(least + frequent, LARGEST_VOCABULARY), least)


def _schedule(tokens: float) -> dict[str, int | None]:
    """Batch and steps both grow with the root of the corpus, which gives about 20 epochs.

    At WMT14 en-de's size, that comes near the paper's recipe.
    """
    steps = _rounded(12 * math.sqrt(tokens), unit=1_000, least=4_000, most=300_000)
    return {
        "steps": steps,
        "batch_tokens": _rounded(1.5 * math.sqrt(tokens), unit=100, least=500, most=25_000),
        "micro_batch_tokens": None,
        "warmup_steps": min(steps // 10, 4_000),
        "validate_every": steps // VALIDATIONS,
        "checkpoint_every": steps // VALIDATIONS,
        "patience": PATIENCE,
    }


def _rounded(value: float, unit: int, least: int, most: int) -> int:
    """Up to a multiple of `unit`, and within the two bounds."""
    return min(max(math.ceil(value / unit) * unit, least), most)
