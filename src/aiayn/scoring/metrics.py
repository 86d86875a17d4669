"""Scores of translations: sacreBLEU, chrF, the paper's tokenised BLEU, exact match and WER."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from importlib import import_module
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sacrebleu.metrics.bleu import BLEU
from sacrebleu.metrics.chrf import CHRF
from typing_extensions import TypedDict

from aiayn.base.errors import SettingError, UserError, hint
from aiayn.base.parallel import forked_results
from aiayn.corpus.languages import has_spaces, language_of, script_of

_CHRF = CHRF()
_BLEU_OF_TOKENS = BLEU(tokenize="none", force=True)
# The paper's authors folded typographic quotes before they tokenised.
_PLAIN_QUOTES = str.maketrans("„“”‚‘’", "\"\"\"'''")
_INNER_HYPHEN = re.compile(r"(\S)-(\S)")
LINES_AT_ONCE = 500  # SacreBLEU holds all n-grams of what it is given, which take 70 kB a line.


class Scores(TypedDict):
    sacrebleu: float
    chrf: float
    bleu_tokenized: float
    bleu_compound_split: float
    bleu_lowercased: float  # and tokenised, as papers on Multi30k have it
    exact_match: float
    wer: float
    signature: str


@dataclass(frozen=True)
class Counts:
    """What the scores follow from."""

    by_score: dict[str, NDArray[np.int64]]  # under the keys of `Scores`: (sentences, counts)
    signature: str

    @classmethod
    def joined(cls, batches: Sequence[Self]) -> Self:
        first = batches[0]
        by_score = {
            key: np.concatenate([batch.by_score[key] for batch in batches])
            for key in first.by_score
        }
        return cls(by_score, first.signature)

    def scores(self) -> Scores:
        sums = {key: counts.sum(axis=0).tolist() for key, counts in self.by_score.items()}
        return {
            "sacrebleu": sacrebleu_of(sums["sacrebleu"]),
            "chrf": chrf_of(sums["chrf"]),
            "bleu_tokenized": _bleu_of(sums["bleu_tokenized"], "none"),
            "bleu_compound_split": _bleu_of(sums["bleu_compound_split"], "none"),
            "bleu_lowercased": _bleu_of(sums["bleu_lowercased"], "none"),
            "exact_match": _percentage(*sums["exact_match"]),
            "wer": _percentage(*sums["wer"]),
            "signature": self.signature,
        }


def count(
    outputs: Sequence[str],
    references: Sequence[Sequence[str]],
    language: str,
    tokenize: str | None = None,
    processes: int = 1,
    advance: Callable[[int], object] = lambda lines: None,
) -> Counts:
    """Set plain text against each plain reference, line by line. Case counts.

    `tokenize` is sacreBLEU's option. `advance` is told of each batch of lines that is done.
    """
    import_module("aiayn.scoring.moses")  # It is slow to import, so once for all processes.
    for reference in references:
        if len(outputs) != len(reference):
            raise UserError(
                f"The output has {len(outputs):,} lines but the reference has {len(reference):,}."
            )
    tasks = []
    for start in range(0, len(outputs), LINES_AT_ONCE):
        sides = [lines[start : start + LINES_AT_ONCE] for lines in (outputs, *references)]
        # Else sacreBLEU would warn in each batch that the text looks tokenised.
        bleu = sacrebleu_for(language, tokenize, force=start > 0)
        tasks.append(partial(_count_batch, sides, language, bleu))
    batches = []
    for batch in forked_results(tasks, processes):
        batches.append(batch)
        advance(len(batch.by_score["sacrebleu"]))
    return Counts.joined(batches)


def _count_batch(sides: Sequence[Sequence[str]], language: str, bleu: BLEU) -> Counts:
    """The first side is the output, and the others are references."""
    from aiayn.scoring import moses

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
    by_score = {
        "sacrebleu": _n_gram_counts(bleu, *sides),
        "chrf": _n_gram_counts(_CHRF, *sides),
        "bleu_tokenized": _n_gram_counts(_BLEU_OF_TOKENS, *cased),
        "bleu_compound_split": _n_gram_counts(_BLEU_OF_TOKENS, *split),
        "bleu_lowercased": _n_gram_counts(_BLEU_OF_TOKENS, *lowercased),
        "exact_match": _exact_matches(*sides),
        "wer": _word_errors(*words),
    }
    return Counts(by_score, str(bleu.get_signature()))


def _n_gram_counts(
    metric: BLEU | CHRF, outputs: Sequence[str], *references: Sequence[str]
) -> NDArray[np.int64]:
    """As sacreBLEU's own bootstrap takes them: 10 a sentence for BLEU, and 18 for chrF."""
    return np.array(metric._extract_corpus_statistics(outputs, references))


def _each_line(change: Callable[[str], Any], sides: Sequence[Sequence[str]]) -> list[list[Any]]:
    return [list(map(change, lines)) for lines in sides]


def sentence_counts(
    outputs: Sequence[str], references: Sequence[str], language: str
) -> NDArray[np.int64]:
    """(sentences, 10): both lengths, then matching and all n-grams. Their sums give the score."""
    return _n_gram_counts(sacrebleu_for(language), outputs, references)


def sacrebleu_of(sums: Sequence[int]) -> float:
    return _bleu_of(sums, "exp")


def _bleu_of(sums: Sequence[int], smoothing: str) -> float:
    return BLEU.compute_bleu(list(sums[2:6]), list(sums[6:]), sums[0], sums[1], smoothing).score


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


def chrf_of(sums: Sequence[int]) -> float:
    return float(_CHRF._compute_score_from_stats(list(sums)).score)


@cache
def sacrebleu_for(language: str, tokenize: str | None = None, force: bool = False) -> BLEU:
    """By default 13a, and for a script without spaces `zh` or `char`."""
    if not (tokenize or has_spaces(language)):
        tokenize = "zh" if script_of(language).startswith("Han") else "char"
    if tokenize not in (None, *BLEU.TOKENIZERS):
        raise SettingError("tokenize", f"is {tokenize!r}. {hint(tokenize, BLEU.TOKENIZERS)}")
    try:
        return BLEU(tokenize=tokenize, force=force)
    except (ImportError, RuntimeError, OSError) as error:
        cause = " ".join(str(error).split())
        raise SettingError("tokenize", f"is {tokenize}, which cannot be loaded: {cause}") from None


def paper_bleu(scores: Scores, language: str) -> float:
    """The paper's kind of BLEU: plain quotes, Moses' tokens, and German compounds split."""
    return scores["bleu_compound_split" if language_of(language) == "de" else "bleu_tokenized"]


def _exact_matches(outputs: Sequence[str], *references: Sequence[str]) -> NDArray[np.int64]:
    """For each output, whether it equals its line in one of the references, out of 1."""
    rows = zip(outputs, *references, strict=True)
    return np.array([(output in right, 1) for output, *right in rows])


def _word_errors(outputs: list[list[str]], *references: list[list[str]]) -> NDArray[np.int64]:
    """For each output, the edits to its nearest reference, and the words of that."""
    from rapidfuzz.distance import Levenshtein  # A bare GPU host scores by sacreBLEU alone.

    nearest = [
        min((Levenshtein.distance(output, reference), len(reference)) for reference in right)
        for output, *right in zip(outputs, *references, strict=True)
    ]
    return np.array(nearest)


def _percentage(part: int, whole: int) -> float:
    return 100 * part / max(whole, 1)
