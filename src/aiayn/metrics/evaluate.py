"""Translating a dev or test set with one set of weights, and scoring the result."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aiayn.base import paths
from aiayn.base.files import atomic_file, file_sha256, write_text
from aiayn.corpus.lines import Pair
from aiayn.corpus.prepare import read_split
from aiayn.data.encoded import MAX_SCORED_PIECES
from aiayn.decoding.ensemble import Ensemble
from aiayn.decoding.likelihood import likelihoods
from aiayn.decoding.settings import SearchSettings
from aiayn.decoding.translator import Translator
from aiayn.metrics.bleu import score, sentence_counts
from aiayn.metrics.record import BLEU_COUNTS, LOSSES, Evaluation
from aiayn.training.objective import per_token_perplexity


def evaluate(weights: Path, split: str, search: SearchSettings, output: Path) -> Evaluation:
    """`weights` lies in a model folder or among checkpoints.

    The translations go to `output`, and beside them each sentence's share in the scores.
    """
    ensemble = Ensemble.load([weights.parent], weights)
    pair, language = ensemble.pair, ensemble.pair.split("-")[1]
    text = list(read_split(paths.CORPORA / pair, pair, split))
    sources, references = zip(*text, strict=True)
    outputs = Translator(ensemble).translate(sources, **asdict(search))
    write_text(output, "".join(f"{line}\n" for line in outputs))
    _save(output.with_suffix(BLEU_COUNTS), sentence_counts(outputs, references, language))
    ppl = None
    if split == "dev":
        _save(output.with_suffix(LOSSES), losses := sentence_losses(ensemble, text))
        ppl = per_token_perplexity(*losses.sum(axis=0))
    return {
        "split": split,
        "weights_sha256": file_sha256(weights),
        "scores": score(outputs, references, language),
        "ppl": ppl,
    }


def sentence_losses(ensemble: Ensemble, pairs: Sequence[Pair]) -> NDArray[np.float64]:
    """(pairs, 2): the negative log-likelihood and the pieces of each pair that can be scored."""
    encode = ensemble.vocabulary.encode
    fitting = (pair for pair in pairs if max(map(len, encode(pair))) <= MAX_SCORED_PIECES)
    return np.array([[-one.log_probability, one.pieces] for one in likelihoods(ensemble, fitting)])


def _save(path: Path, array: NDArray[Any]) -> None:
    with atomic_file(path) as file:
        np.save(file, array)
