"""Translating a dev or test set with one set of weights, and scoring the result."""

from collections.abc import Collection, Sequence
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
from aiayn.decoding.agreement import require_agreement
from aiayn.decoding.ensemble import Ensemble
from aiayn.decoding.likelihood import likelihoods
from aiayn.decoding.settings import SearchSettings
from aiayn.decoding.translator import Translator
from aiayn.experiment import record
from aiayn.experiment.loading import load_run_model
from aiayn.experiment.record import DEV_LAST, TEST, Evaluation, EvaluationRecord
from aiayn.models.folder import WEIGHTS, checkpoint_path, checkpoint_steps
from aiayn.scoring.bleu import chrf_counts, sacrebleu_of, score, sentence_counts
from aiayn.scoring.bootstrap import draws
from aiayn.training.objective import per_token_perplexity


def evaluate_run(
    run: str, search: SearchSettings, averaged: Path, names: Collection[str]
) -> EvaluationRecord:
    """`averaged` is the folder of its averaged model, and `names` are the evaluations to make."""
    checkpoints, evaluations = paths.CHECKPOINTS / run, {}
    last = checkpoint_path(checkpoints, checkpoint_steps(checkpoints)[-1])
    for name in names:
        weights = last if name == DEV_LAST else averaged / WEIGHTS
        split = "test" if name == TEST else "dev"
        output = paths.translations(run) / f"{name}.txt"
        evaluations[name] = _evaluate(run, weights, split, search, output)
    return EvaluationRecord(search=asdict(search), evaluations=evaluations)


def _evaluate(
    run: str, weights: Path, split: str, search: SearchSettings, output: Path
) -> Evaluation:
    """Beside the translations go each sentence's share in the scores, and the bootstrap's draws."""
    ensemble = load_run_model(run, weights)
    pair, language = ensemble.pair, ensemble.pair.split("-")[1]
    text = list(read_split(paths.CORPORA / pair, pair, split))
    sources, references = zip(*text, strict=True)
    outputs = checked_translations(run, ensemble, sources, search)
    write_text(output, "".join(f"{line}\n" for line in outputs))
    counts, losses = sentence_counts(outputs, references, language), sentence_losses(ensemble, text)
    arrays: dict[str, NDArray[Any]] = {
        record.BLEU_COUNTS: counts,
        record.CHRF_COUNTS: chrf_counts(outputs, references),
        record.LOSSES: losses,
        record.BLEU_DRAWS: draws([counts], sacrebleu_of),
    }
    if len(losses):
        arrays[record.LOSS_DRAWS] = draws([losses], lambda sums: sums[0] / sums[1])
    for suffix, array in arrays.items():
        _save(output.with_suffix(suffix), array)
    return {
        "split": split,
        "weights_sha256": file_sha256(weights),
        "scores": score(outputs, references, language, arrays[record.CHRF_COUNTS]),
        "ppl": per_token_perplexity(*losses.sum(axis=0)) if len(losses) else None,
    }


def checked_translations(
    run: str, ensemble: Ensemble, sources: Sequence[str], search: SearchSettings
) -> list[str]:
    """Only once search has been seen to agree with the model."""
    require_agreement(run, ensemble.models[0], ensemble.vocabulary.encode(sources))
    return Translator(ensemble).translate(sources, **asdict(search))


def sentence_losses(ensemble: Ensemble, pairs: Sequence[Pair]) -> NDArray[np.float64]:
    """(pairs, 2): the negative log-likelihood and the pieces of each pair that can be scored."""
    sides = (ensemble.vocabulary.encode(side) for side in zip(*pairs, strict=True))
    longest = [max(len(source), len(target)) for source, target in zip(*sides, strict=True)]
    fitting = (pair for pair, n in zip(pairs, longest, strict=True) if n <= MAX_SCORED_PIECES)
    return np.array([[-one.log_probability, one.pieces] for one in likelihoods(ensemble, fitting)])


def _save(path: Path, array: NDArray[Any]) -> None:
    with atomic_file(path) as file:
        np.save(file, array)
