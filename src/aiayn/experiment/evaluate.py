"""Translating a dev or test set with one set of weights, and scoring the result."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aiayn.base import paths
from aiayn.base.files import atomic_file, file_sha256, read_json, write_json, write_text
from aiayn.base.progress import Progress
from aiayn.corpus.demo import sample_pairs
from aiayn.corpus.lines import Pair, chunks
from aiayn.corpus.prepare import read_split, splits_to_test
from aiayn.data.encoded import MAX_SCORED_TOKENS
from aiayn.decoding.batch import require_agreement
from aiayn.decoding.ensemble import Ensemble, likelihoods
from aiayn.decoding.sentences import Output, translate_lines
from aiayn.decoding.settings import SearchSettings
from aiayn.decoding.translator import DocumentTranslator, Translation
from aiayn.experiment.loading import load_run_model
from aiayn.experiment.record import (
    BLEU_COUNTS,
    CHRF_COUNTS,
    DEV,
    DEV_LAST,
    LOSSES,
    Evaluation,
    EvaluationRecord,
    Sample,
)
from aiayn.models.folder import WEIGHTS, checkpoint_path, chosen_checkpoint
from aiayn.scoring.metrics import chrf_counts, score, sentence_counts
from aiayn.training.loss import per_token_perplexity

EXAMPLES = 20  # dev sentences


def evaluate_run(run: str, search: SearchSettings, with_dev: bool) -> EvaluationRecord:
    """Its last or best checkpoint on the dev set, and its averaged model on the test sets."""
    checkpoints, averaged = paths.CHECKPOINTS / run, paths.AVERAGED / run / WEIGHTS
    last = checkpoint_path(checkpoints, chosen_checkpoint(checkpoints))
    scorer, model = Scorer(run, search, paths.translations(run)), load_run_model(run, averaged)
    if with_dev:
        scorer.add(DEV, "dev", model, file_sha256(averaged))
    examples = scorer.add(DEV_LAST, "dev", load_run_model(run, last), file_sha256(last))
    write_json(paths.examples(run), examples[:EXAMPLES])
    scorer.add_tests(model, file_sha256(averaged))
    return scorer.save(paths.sentences(run))


class Scorer:
    """Collects one system's evaluations. Its translations go into `folder`."""

    def __init__(self, system: str, search: SearchSettings, folder: Path) -> None:
        self._system, self._search, self._folder = system, search, folder
        self._line_by_line: bool = read_json(paths.SCORING)["line_by_line"]
        self._evaluations: dict[str, Evaluation] = {}
        self._arrays: dict[str, Any] = {}
        self._samples: list[Sample] = []

    def add_tests(self, ensemble: Ensemble, weights_sha256: str) -> None:
        """Every test set, and the sentences that a report may show."""
        for split in splits_to_test(paths.CORPORA / ensemble.pair, ensemble.pair):
            self.add(split, split, ensemble, weights_sha256)
        text = sample_pairs(ensemble.pair)
        sources = [source for source, _ in text]
        outputs = [found.text for found in self._translate(ensemble, sources)]
        self._samples = _side_by_side(text, outputs)

    def add(self, name: str, split: str, ensemble: Ensemble, weights_sha256: str) -> list[Sample]:
        pair, language = ensemble.pair, ensemble.pair.split("-")[1]
        text = list(read_split(paths.CORPORA / pair, pair, split))
        sources, references = zip(*text, strict=True)
        require_agreement(self._system, ensemble.models[0], ensemble.vocabulary.encode(sources))
        translations = self._translate(ensemble, sources)
        outputs = [found.text for found in translations]
        write_text(self._folder / f"{name}.txt", "".join(f"{line}\n" for line in outputs))
        bleu, chrf = (
            sentence_counts(outputs, references, language),
            chrf_counts(outputs, references),
        )
        losses = sentence_losses(ensemble, text).reshape(-1, 2)
        self._arrays[f"{name}.{LOSSES}"] = losses.astype(np.float32)
        for kind, counts in {BLEU_COUNTS: bleu, CHRF_COUNTS: chrf}.items():
            self._arrays[f"{name}.{kind}"] = counts.astype(np.min_scalar_type(counts.max()))
        self._evaluations[name] = {
            "split": split,
            "weights_sha256": weights_sha256,
            "scores": score(outputs, references, language, chrf),
            "ppl": per_token_perplexity(*losses.sum(axis=0)) if len(losses) else None,
            "cut": sum(found.cut for found in translations),
        }
        return _side_by_side(text, outputs)

    def _translate(
        self, ensemble: Ensemble, sources: Sequence[str]
    ) -> Sequence[Output | Translation]:
        """By the paper's method for its tables, and otherwise as `aiayn translate` does."""
        if self._line_by_line:
            return translate_lines(ensemble, sources, self._search)
        route = DocumentTranslator(replace(ensemble, search=self._search))
        with Progress("translating", "sentences") as progress:
            lines = [line for chunk in chunks(sources) for line in route.translate(chunk, progress)]
        return [line.translations[0] for line in lines]

    def save(self, path: Path) -> EvaluationRecord:
        """Write each sentence's share in the scores."""
        with atomic_file(path) as file:
            np.savez_compressed(file, **self._arrays)
        search = asdict(self._search)
        return EvaluationRecord(search=search, evaluations=self._evaluations, samples=self._samples)


def _side_by_side(text: Sequence[Pair], outputs: Sequence[str]) -> list[Sample]:
    return [
        Sample(source=source, reference=reference, translation=output)
        for (source, reference), output in zip(text, outputs, strict=True)
    ]


def checked_translations(
    run: str, ensemble: Ensemble, sources: Sequence[str], search: SearchSettings
) -> list[str]:
    """Only once search has been seen to agree with the model."""
    require_agreement(run, ensemble.models[0], ensemble.vocabulary.encode(sources))
    return [output.text for output in translate_lines(ensemble, sources, search)]


def sentence_losses(ensemble: Ensemble, pairs: Sequence[Pair]) -> NDArray[np.float64]:
    """(pairs, 2): the negative log-likelihood and the pieces of each pair that can be scored."""
    sides = (ensemble.vocabulary.encode(side) for side in zip(*pairs, strict=True))
    longest = [max(len(source), len(target)) for source, target in zip(*sides, strict=True)]
    fitting = (pair for pair, n in zip(pairs, longest, strict=True) if n <= MAX_SCORED_TOKENS)
    return np.array([[-one.log_probability, one.tokens] for one in likelihoods(ensemble, fitting)])
