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
from aiayn.metrics.bleu import sacrebleu_of, score, sentence_counts
from aiayn.metrics.bootstrap import draws
from aiayn.metrics.record import (
    BLEU_COUNTS,
    BLEU_DRAWS,
    DEV,
    DEV_LAST,
    LOSS_DRAWS,
    LOSSES,
    TEST,
    Evaluation,
    EvaluationRecord,
)
from aiayn.model.folder import WEIGHTS, checkpoint_path, checkpoint_steps
from aiayn.training.objective import per_token_perplexity


def evaluate_run(run: str, search: SearchSettings, averaged: bool) -> EvaluationRecord:
    """A run that is `averaged` also has checkpoints, and is scored on the test set too."""
    model, checkpoints = paths.MODELS / run / WEIGHTS, paths.CHECKPOINTS / run
    tasks = {DEV_LAST: (model, "dev")}
    if averaged:
        last = checkpoint_path(checkpoints, checkpoint_steps(checkpoints)[-1])
        tasks = {DEV: (model, "dev"), DEV_LAST: (last, "dev"), TEST: (model, "test")}
    evaluations = {
        name: evaluate(weights, split, search, paths.translations(run) / f"{name}.txt")
        for name, (weights, split) in tasks.items()
    }
    return EvaluationRecord(search=asdict(search), evaluations=evaluations)


def evaluate(weights: Path, split: str, search: SearchSettings, output: Path) -> Evaluation:
    """`weights` lies in a model folder or among checkpoints.

    The translations go to `output`, and beside them each sentence's share in the scores, and
    the scores of the resampled sets.
    """
    ensemble = Ensemble.load([weights.parent], weights)
    pair, language = ensemble.pair, ensemble.pair.split("-")[1]
    text = list(read_split(paths.CORPORA / pair, pair, split))
    sources, references = zip(*text, strict=True)
    outputs = Translator(ensemble).translate(sources, **asdict(search))
    write_text(output, "".join(f"{line}\n" for line in outputs))
    _save(output.with_suffix(BLEU_COUNTS), counts := sentence_counts(outputs, references, language))
    _save(output.with_suffix(BLEU_DRAWS), draws([counts], sacrebleu_of))
    ppl = None
    if split == "dev":
        _save(output.with_suffix(LOSSES), losses := sentence_losses(ensemble, text))
        _save(output.with_suffix(LOSS_DRAWS), draws([losses], lambda sums: sums[0] / sums[1]))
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
