"""Corpus scores: sacreBLEU and chrF, and the tokenised BLEU that the paper reports."""

import re
from collections.abc import Sequence
from typing import NotRequired, TypedDict

import numpy as np
from numpy.typing import NDArray
from sacrebleu.metrics.bleu import BLEU
from sacrebleu.metrics.chrf import CHRF

from aiayn.base.errors import SettingError, UserError, hint
from aiayn.corpus.languages import has_spaces, language_of, script_of
from aiayn.scoring.edits import exact_match, word_error_rate

_CHRF = CHRF()
_INNER_HYPHEN = re.compile(r"(\S)-(\S)")


class Scores(TypedDict):
    sacrebleu: float
    chrf: float
    bleu_tokenized: float
    bleu_compound_split: float
    bleu_lowercased: float  # and tokenised, as papers on Multi30k have it
    exact_match: NotRequired[float]  # Older records lack these two.
    wer: NotRequired[float]
    signature: str


def score(
    outputs: Sequence[str],
    references: Sequence[str],
    language: str,
    chrf: NDArray[np.int64] | None = None,
    more_references: Sequence[Sequence[str]] = (),
    tokenize: str | None = None,
) -> Scores:
    """Score plain text against plain references, line by line. Case counts.

    `chrf` is the result of `chrf_counts`, if that is at hand. `tokenize` is sacreBLEU's option.
    """
    from aiayn.scoring import moses  # It is slow to import.

    if len(outputs) != len(references):
        raise UserError(
            f"The output has {len(outputs):,} lines but the reference has {len(references):,}."
        )
    bleu = sacrebleu_for(language, tokenize)
    # Moses finds no words in a script without spaces.
    tokens = (
        moses.tokenizer(language) if has_spaces(language) else sacrebleu_for(language).tokenizer
    )
    straighten = moses.normalizer(language)
    right = [references, *more_references]
    sides = [outputs, *right]
    tokenized = [[tokens(line) for line in side] for side in sides]
    split = [
        [_INNER_HYPHEN.sub(r"\1 ##AT##-##AT## \2", line) for line in side] for side in tokenized
    ]
    lowered = [[tokens(straighten(line.lower())) for line in side] for side in sides]
    words = [
        [line.split() for line in side] for side in (sides if has_spaces(language) else tokenized)
    ]
    chrf = chrf_counts(outputs, *right) if chrf is None else chrf
    return {
        "sacrebleu": bleu.corpus_score(outputs, right).score,
        "chrf": chrf_of(chrf.sum(axis=0).tolist()),
        "bleu_tokenized": _bleu_of_tokens(*tokenized),
        "bleu_compound_split": _bleu_of_tokens(*split),
        "bleu_lowercased": _bleu_of_tokens(*lowered),
        "exact_match": exact_match(outputs, right),
        "wer": word_error_rate(words[0], words[1:]),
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


def chrf_counts(outputs: Sequence[str], *references: Sequence[str]) -> NDArray[np.int64]:
    """(sentences, 18), as sacreBLEU's own bootstrap takes them. Their sums give the score."""
    return np.array(_CHRF._extract_corpus_statistics(outputs, references))


def chrf_of(sums: Sequence[int]) -> float:
    return float(_CHRF._compute_score_from_stats(list(sums)).score)


def sacrebleu_for(language: str, tokenize: str | None = None) -> BLEU:
    """By default 13a, and for a script without spaces `zh` or `char`."""
    if not (tokenize or has_spaces(language)):
        tokenize = "zh" if script_of(language).startswith("Han") else "char"
    if tokenize not in (None, *BLEU.TOKENIZERS):
        raise SettingError("tokenize", f"is {tokenize!r}. {hint(tokenize, BLEU.TOKENIZERS)}")
    try:
        return BLEU(tokenize=tokenize)
    except (ImportError, RuntimeError, OSError) as error:
        cause = " ".join(str(error).split())
        raise SettingError("tokenize", f"is {tokenize}, which cannot be loaded: {cause}") from None


def paper_bleu(scores: Scores, language: str) -> float:
    """The paper's kind of BLEU: Moses-tokenised, and for German with compounds split."""
    return scores["bleu_compound_split" if language_of(language) == "de" else "bleu_tokenized"]


def _bleu_of_tokens(outputs: list[str], *references: list[str]) -> float:
    bleu = BLEU(tokenize="none", smooth_method="none", force=True)
    return float(bleu.corpus_score(outputs, references).score)
