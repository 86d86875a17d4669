"""Corpus scores: sacreBLEU and chrF, and the tokenised BLEU that the paper reports."""

import re
from collections.abc import Sequence
from typing import TypedDict

import numpy as np
from numpy.typing import NDArray
from sacrebleu.metrics.bleu import BLEU
from sacrebleu.metrics.chrf import CHRF

from aiayn.base.errors import UserError
from aiayn.corpus.languages import language_of

# Languages that are written without spaces. Any other gets sacreBLEU's default, 13a.
_TOKENIZERS = {"zh": "zh", "ja": "char", "th": "char"}
_CHRF = CHRF()
_INNER_HYPHEN = re.compile(r"(\S)-(\S)")


class Scores(TypedDict):
    sacrebleu: float
    chrf: float
    bleu_tokenized: float
    bleu_compound_split: float
    bleu_lowercased: float  # and tokenised, as papers on Multi30k have it
    signature: str


def score(
    outputs: Sequence[str],
    references: Sequence[str],
    language: str,
    chrf: NDArray[np.int64] | None = None,
) -> Scores:
    """Score plain text against one plain reference for each line. Case counts.

    `chrf` is the result of `chrf_counts`, if that is at hand.
    """
    from sacremoses import MosesPunctNormalizer, MosesTokenizer  # They are slow to import.

    if len(outputs) != len(references):
        raise UserError(
            f"The output has {len(outputs):,} lines but the reference has {len(references):,}."
        )
    bleu, moses = sacrebleu_for(language), MosesTokenizer(language_of(language))
    tokenized = [
        [moses.tokenize(line, return_str=True) for line in side] for side in (outputs, references)
    ]
    split = [
        [_INNER_HYPHEN.sub(r"\1 ##AT##-##AT## \2", line) for line in side] for side in tokenized
    ]
    straighten = MosesPunctNormalizer(language_of(language)).normalize
    lowered = [
        [moses.tokenize(straighten(line.lower()), return_str=True) for line in side]
        for side in (outputs, references)
    ]
    chrf = chrf_counts(outputs, references) if chrf is None else chrf
    return {
        "sacrebleu": bleu.corpus_score(outputs, [references]).score,
        "chrf": chrf_of(chrf.sum(axis=0).tolist()),
        "bleu_tokenized": _bleu_of_tokens(*tokenized),
        "bleu_compound_split": _bleu_of_tokens(*split),
        "bleu_lowercased": _bleu_of_tokens(*lowered),
        "signature": str(bleu.get_signature()),
    }


def sentence_counts(
    outputs: Sequence[str], references: Sequence[str], language: str
) -> NDArray[np.int64]:
    """(sentences, 10): both lengths, then matching and all n-grams. Their sums give the score."""
    return np.array(sacrebleu_for(language)._extract_corpus_statistics(outputs, [references]))


def sacrebleu_of(sums: Sequence[int]) -> float:
    return BLEU.compute_bleu(list(sums[2:6]), list(sums[6:]), sums[0], sums[1], "exp").score


def sacrebleu_of_each(sums: NDArray[np.float64]) -> NDArray[np.float64]:
    """`sacrebleu_of` for each line at once. Those that need smoothing go the slow way."""
    (own, theirs), matches, totals = sums[:, :2].T, sums[:, 2:6], sums[:, 6:]
    with np.errstate(all="ignore"):
        scores = 100 * np.exp(np.minimum(1 - theirs / own, 0) + np.log(matches / totals).mean(1))
    for line in np.flatnonzero((matches == 0).any(axis=1)):
        scores[line] = sacrebleu_of(sums[line].astype(int).tolist())
    return scores


def chrf_of_each(sums: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.array([chrf_of(line) for line in sums.astype(int).tolist()])


def chrf_counts(outputs: Sequence[str], references: Sequence[str]) -> NDArray[np.int64]:
    """(sentences, 18), as sacreBLEU's own bootstrap takes them. Their sums give the score."""
    return np.array(_CHRF._extract_corpus_statistics(outputs, [references]))


def chrf_of(sums: Sequence[int]) -> float:
    return float(_CHRF._compute_score_from_stats(list(sums)).score)


def sacrebleu_for(language: str) -> BLEU:
    return BLEU(tokenize=_TOKENIZERS.get(language_of(language)))


def paper_bleu(scores: Scores, language: str) -> float:
    """The paper's kind of BLEU: Moses-tokenised, and for German with compounds split."""
    return scores["bleu_compound_split" if language_of(language) == "de" else "bleu_tokenized"]


def _bleu_of_tokens(outputs: list[str], references: list[str]) -> float:
    bleu = BLEU(tokenize="none", smooth_method="none", force=True)
    return float(bleu.corpus_score(outputs, [references]).score)
