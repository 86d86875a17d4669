"""Scores of translations: sacreBLEU, chrF, the paper's tokenised BLEU, exact match and WER."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray
from sacrebleu.metrics.bleu import BLEU
from sacrebleu.metrics.chrf import CHRF
from sacrebleu.significance import PairedTest, Result
from typing_extensions import TypedDict

from aiayn.base.errors import SettingError, UserError, hint
from aiayn.corpus.languages import has_spaces, language_of, script_of

_CHRF = CHRF()
# The paper's authors folded typographic quotes before they tokenised.
_PLAIN_QUOTES = str.maketrans("„“”‚‘’", "\"\"\"'''")
_INNER_HYPHEN = re.compile(r"(\S)-(\S)")


RESAMPLES = 1_000  # of the paired bootstrap test, as in sacreBLEU


class Scores(TypedDict):
    sacrebleu: float
    chrf: float
    bleu_tokenized: float
    bleu_compound_split: float
    bleu_lowercased: float  # and tokenised, as papers on Multi30k have it
    exact_match: float
    wer: float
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
    all_references = [references, *more_references]
    sides = [outputs, *all_references]
    bleu = sacrebleu_for(language, tokenize)
    normalized = moses.normalizer(language)
    if has_spaces(language):
        tokenized = moses.tokenizer(language)
        words = _each_line(str.split, sides)
    else:  # Moses finds no words in such a script.
        tokenized = sacrebleu_for(language).tokenizer
        words = _each_line(lambda line: tokenized(line).split(), sides)
    cased = _each_line(lambda line: tokenized(line.translate(_PLAIN_QUOTES)), sides)
    split = _each_line(partial(_INNER_HYPHEN.sub, r"\1 ##AT##-##AT## \2"), cased)
    lowercased = _each_line(lambda line: tokenized(normalized(line.lower())), sides)
    if chrf is None:
        chrf = chrf_counts(*sides)
    return {
        "sacrebleu": bleu.corpus_score(outputs, all_references).score,
        "chrf": chrf_of(chrf.sum(axis=0).tolist()),
        "bleu_tokenized": _bleu_of_tokens(*cased),
        "bleu_compound_split": _bleu_of_tokens(*split),
        "bleu_lowercased": _bleu_of_tokens(*lowercased),
        "exact_match": _exact_match(*sides),
        "wer": _word_error_rate(*words),
        "signature": str(bleu.get_signature()),
    }


def _each_line(change: Callable[[str], Any], sides: Sequence[Sequence[str]]) -> list[list[Any]]:
    return [list(map(change, lines)) for lines in sides]


def sentence_counts(
    outputs: Sequence[str], references: Sequence[str], language: str
) -> NDArray[np.int64]:
    """(sentences, 10): both lengths, then matching and all n-grams. Their sums give the score."""
    return np.array(sacrebleu_for(language)._extract_corpus_statistics(outputs, [references]))


def sacrebleu_of(sums: Sequence[int]) -> float:
    return BLEU.compute_bleu(list(sums[2:6]), list(sums[6:]), sums[0], sums[1], "exp").score


def sacrebleu_of_each(sums: NDArray[np.float64]) -> NDArray[np.float64]:
    """`sacrebleu_of` for each line at once. Those that need smoothing go the slow way."""
    length, reference_length = sums[:, :2].T
    matches, totals = sums[:, 2:6], sums[:, 6:]
    with np.errstate(all="ignore"):
        log_brevity_penalty = np.minimum(1 - reference_length / length, 0)
        scores = 100 * np.exp(log_brevity_penalty + np.log(matches / totals).mean(axis=1))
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
    """The paper's kind of BLEU: plain quotes, Moses' tokens, and German compounds split."""
    return scores["bleu_compound_split" if language_of(language) == "de" else "bleu_tokenized"]


def _bleu_of_tokens(outputs: list[str], *references: list[str]) -> float:
    bleu = BLEU(tokenize="none", smooth_method="none", force=True)
    return float(bleu.corpus_score(outputs, references).score)


def _exact_match(outputs: Sequence[str], *references: Sequence[str]) -> float:
    """The percentage of outputs that equal their line in one of the references."""
    rows = zip(outputs, *references, strict=True)
    return 100 * sum(output in right for output, *right in rows) / max(len(outputs), 1)


def _word_error_rate(outputs: list[list[str]], *references: list[list[str]]) -> float:
    """Edits for each 100 reference words. Each output counts against its nearest reference."""
    from rapidfuzz.distance import Levenshtein  # A bare GPU host scores by sacreBLEU alone.

    nearest = [
        min((Levenshtein.distance(output, reference), len(reference)) for reference in right)
        for output, *right in zip(outputs, *references, strict=True)
    ]
    return 100 * sum(edits for edits, _ in nearest) / max(sum(words for _, words in nearest), 1)


class Comparison(TypedDict):
    half_interval: float  # sacreBLEU ± this is a 95% interval
    p_value: float | None  # of the difference from the first output


def paired_bootstrap(
    outputs: Sequence[Sequence[str]],
    references: Sequence[Sequence[str]],
    language: str,
    tokenize: str | None = None,
) -> list[Comparison]:
    """The test of Koehn (2004), as sacreBLEU makes it, of each output against the first."""
    systems = [(str(number), lines) for number, lines in enumerate(outputs)]
    metrics = {"BLEU": sacrebleu_for(language, tokenize)}
    test = PairedTest(systems, metrics, references, test_type="bs", n_samples=RESAMPLES)
    results = cast(list[Result], test()[1]["BLEU"])
    found = [Comparison(half_interval=float(r.ci or 0), p_value=r.p_value) for r in results]
    for comparison, result in zip(found[1:], results[1:], strict=True):
        # SacreBLEU counts the resamples that differ by strictly more, so a tie looks significant.
        if result.score == results[0].score:
            comparison["p_value"] = 1.0
    return found
