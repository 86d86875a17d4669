"""The one way from lines of text to translations, for the command, `Translator` and MLflow.

Each sentence is searched once, with the model's settings. Only one that has protected spans, or
whose numbers no hypothesis keeps, is searched a second time, without them.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, count
from os import PathLike
from pathlib import Path
from typing import Any, Self

from aiayn.base.errors import SettingError
from aiayn.base.progress import Progress, warn
from aiayn.corpus.lines import chunks
from aiayn.data.text_stats import has_digits, same_numbers, without_digits
from aiayn.decoding.documents import DocumentReader, Line, Sentence
from aiayn.decoding.ensemble import Ensemble, likelihoods
from aiayn.decoding.search import BeamOptions, length_penalty
from aiayn.decoding.sentences import Output, joined, search_texts, too_long
from aiayn.decoding.spans import Lifted, Span, have_number_words, lift, put_back

# One sentence's memory grows with beams × its length limit, and its time with beams × that squared.
MAX_BEAM_TOKENS = 100_000
MAX_ATTENDED_TOKENS = 20_000_000
# Up to this share of a chunk, fallbacks are searched in case. A second round would cost more.
FEW_FALLBACKS = 0.03
# `extra_length` covers targets that are longer than their sources by up to this ratio.
USUAL_LENGTH_RATIO = 1.25

CUT = "reached the length limit, and its translation is cut. Raise the extra length if it is right."
NUMBERS_CHANGED = "has numbers that the model does not keep. Its translation has others, or none."
NUMBERS_PUT_BACK = "has numbers that the model does not keep. They are put back, in likely places."


@dataclass(frozen=True)
class Translation:
    text: str
    score: float  # the log-probability divided by the length penalty
    log_probability: float  # natural, with EOS
    cut: bool  # at the length limit


@dataclass(frozen=True)
class TranslatedLine:
    translations: list[Translation]  # best first
    problems: list[str]  # each as it would follow "line 3"


@dataclass
class _Attempt:
    """A text to search, and what was found for it."""

    text: str
    lifted: Sequence[Span] = ()  # out of the text
    to_copy: Sequence[str] = ()  # protected spans that are still in it
    lifts_numbers: bool = False
    outputs: list[Output] = field(default_factory=list)
    loses_numbers: bool = False  # in its best output

    def is_copied_by(self, output: str) -> bool:
        return all(output.count(span) == self.text.count(span) for span in set(self.to_copy))

    def faults(self) -> tuple[bool, bool, bool]:
        """Of its best output, the gravest first."""
        best = self.outputs[0]
        return not self.is_copied_by(best.text), best.cut, self.loses_numbers


class DocumentTranslator:
    """An option that is None has the value in the model's folder."""

    def __init__(
        self,
        ensemble: Ensemble,
        n_best: int = 1,
        beam_size: int | None = None,
        alpha: float | None = None,
        extra_length: int | None = None,
        split_sentences: bool | None = None,
    ) -> None:
        given = {"beam_size": beam_size, "alpha": alpha, "extra_length": extra_length}
        changes: dict[str, Any] = {key: value for key, value in given.items() if value is not None}
        search = replace(ensemble.search, **changes)
        if not 1 <= n_best <= search.beam_size:
            problem = f"must be from 1 to the beam size, which is {search.beam_size}"
            raise SettingError("n_best", f"is {n_best}, but {problem}")
        self._ensemble = ensemble
        self._search = search
        self._options = BeamOptions(search.beam_size, search.alpha, n_best, cut_ones_last=True)
        language, _ = ensemble.languages
        self._reader = DocumentReader(
            ensemble.vocabulary, ensemble.text_stats, language, split_sentences
        )
        self._limit(1)  # Refuses too wide a beam before any text is read.

    def stream(
        self, chunks: Iterable[list[str]], name: object = "the input"
    ) -> Iterator[list[list[Translation]]]:
        """For each chunk, each line's translations. What is wrong with a line gets a warning."""
        done = 0
        with Progress("translating", "sentences") as progress:
            for chunk in chunks:
                lines = self.translate(chunk, progress)
                progress.clear()
                for number, line in enumerate(lines, start=done + 1):
                    for problem in line.problems:
                        warn(f"{name}, line {number} {problem}")
                done += len(lines)
                yield [line.translations for line in lines]

    def translate(self, chunk: Sequence[str], progress: Progress) -> list[TranslatedLine]:
        lines = [self._reader.read(line) for line in chunk]
        sentences = [one for line in lines for one in line.sentences if self._needs_model(one)]
        choices = [self._attempts(one) for one in sentences]
        fallbacks = {n: one for n, one in enumerate(map(self._without_numbers, sentences)) if one}
        ahead = fallbacks.values() if len(fallbacks) <= FEW_FALLBACKS * len(sentences) else ()
        self._find_outputs([*chain.from_iterable(choices), *ahead], progress)

        needed = [n for n in fallbacks if min(choices[n], key=_Attempt.faults).loses_numbers]
        self._find_outputs([fallbacks[n] for n in needed if not fallbacks[n].outputs], progress)
        for number in needed:
            choices[number].insert(0, fallbacks[number])
        chosen = [min(attempts, key=_Attempt.faults) for attempts in choices]
        finished = self._finished(sentences, chosen)
        return [self._assembled(line, finished) for line in lines]

    def _needs_model(self, sentence: Sentence) -> bool:
        if not self._reader.is_prose or sentence.has_words():
            return True
        return not self._reader.keeps_numbers and any(map(has_digits, sentence.parts[::2]))

    def _attempts(self, sentence: Sentence) -> list[_Attempt]:
        """A model that carries the spans over by itself places them best."""
        lifted = _Attempt(*lift(sentence.parts))
        may_copy = sentence.spans and all(map(self._reader.may_copy, sentence.spans))
        if may_copy and not sentence.in_capitals:
            return [_Attempt("".join(sentence.parts), to_copy=sentence.spans), lifted]
        return [lifted]

    def _without_numbers(self, sentence: Sentence) -> _Attempt | None:
        """The fallback for when no hypothesis keeps them: they are protected too."""
        if not (self._reader.keeps_numbers and has_digits(sentence.original)):
            return None
        protected = sentence.protecting_numbers()
        if protected == sentence or not protected.has_words():
            return None
        return _Attempt(*lift(protected.parts), lifts_numbers=True)

    def _find_outputs(self, attempts: list[_Attempt], progress: Progress) -> None:
        texts = [attempt.text for attempt in attempts]
        checks = {
            number: partial(self._keeps_all, attempt)
            for number, attempt in enumerate(attempts)
            if attempt.to_copy or self._checks_numbers(attempt)
        }
        found = search_texts(self._ensemble, texts, self._options, self._limit, progress, checks)
        for attempt, outputs in zip(attempts, found, strict=True):
            if attempt.lifts_numbers:  # The model was given no number, so it has made up any.
                outputs = [replace(one, text=without_digits(one.text)) for one in outputs]
            attempt.outputs = outputs
            attempt.loses_numbers = self._changes_numbers(attempt, outputs[0].text)
        # The check lets a small number go, which is right only if it has become a word.
        passed = [one for one in attempts if self._checks_numbers(one) and not one.loses_numbers]
        pairs = [(one.text, one.outputs[0].text) for one in passed]
        are_words = have_number_words(self._ensemble, pairs)
        for attempt, has_words in zip(passed, are_words, strict=True):
            attempt.loses_numbers = not has_words

    def _keeps_all(self, attempt: _Attempt, output: str) -> bool:
        return attempt.is_copied_by(output) and not self._changes_numbers(attempt, output)

    def _checks_numbers(self, attempt: _Attempt) -> bool:
        return attempt.lifts_numbers or (self._reader.keeps_numbers and has_digits(attempt.text))

    def _changes_numbers(self, attempt: _Attempt, output: str) -> bool:
        if attempt.lifts_numbers:
            return has_digits(output)
        return self._checks_numbers(attempt) and not same_numbers(attempt.text, output)

    def _limit(self, source_tokens: int) -> int:
        """Of an output's tokens."""
        expected = source_tokens
        ratio = self._ensemble.text_stats.length_ratio
        if ratio > USUAL_LENGTH_RATIO:  # No training target was longer than the model's positions.
            expected = math.ceil(min(ratio * source_tokens, self._ensemble.max_tokens))
        limit = expected + self._search.extra_length
        beams = self._search.beam_size
        most = min(MAX_BEAM_TOKENS // limit, MAX_ATTENDED_TOKENS // limit**2)
        if beams > most:
            raise SettingError(
                "beam_size",
                f"is {beams:,}, and for an output of up to {limit:,} tokens the limit is {most:,}. "
                "Lower it, or lower the extra length.",
            )
        return limit

    def _finished(
        self, sentences: list[Sentence], chosen: list[_Attempt]
    ) -> Iterator[tuple[list[Output], list[str]]]:
        """Each sentence's outputs, with its spans and capitals, and what is wrong with the best."""
        lifted = [
            Lifted(attempt.text, attempt.lifted, output.text)
            for attempt in chosen
            for output in attempt.outputs
            if attempt.lifted
        ]
        with_spans = put_back(self._ensemble, lifted)
        for sentence, attempt in zip(sentences, chosen, strict=True):
            outputs = attempt.outputs.copy()
            for rank, output in enumerate(outputs):
                parts = next(with_spans) if attempt.lifted else [output.text]
                if sentence.in_capitals:
                    parts[::2] = map(str.upper, parts[::2])
                if parts != [output.text]:
                    outputs[rank] = replace(output, text="".join(parts).strip())
            yield outputs, list(self._problems(attempt))

    def _assembled(
        self, line: Line, finished: Iterator[tuple[list[Output], list[str]]]
    ) -> TranslatedLine:
        """`finished` goes through the sentences that needed the model."""
        by_sentence, problems = [], []
        for sentence in line.sentences:
            if self._needs_model(sentence):
                outputs, its_problems = next(finished)
                problems += its_problems
            else:
                outputs = [Output(sentence.original)] * self._options.n
            by_sentence.append(outputs)
        gaps = [*map(self._gap, line.sentences, line.gaps, line.sentences[1:])]
        translations = [
            Translation(
                line.margin + output.text,
                output.log_probability / length_penalty(output.tokens, self._options.alpha),
                output.log_probability,
                output.cut,
            )
            for output in joined(by_sentence, gaps)
        ]
        return TranslatedLine([*dict.fromkeys(translations)], [*dict.fromkeys(problems)])

    def _gap(self, before: Sentence, in_source: str, after: Sentence) -> str:
        """Between two sentences it is the target language's, and beside markup the source's."""
        at_tag = before.original.endswith(">") or after.original.startswith(("<", "|"))
        at_escape = before.original.endswith("\\n") or after.original.startswith("\\")
        if at_tag or at_escape or "\n" in in_source or not self._needs_model(before):
            return in_source
        return self._ensemble.target_space

    def _problems(self, attempt: _Attempt) -> Iterator[str]:
        best = attempt.outputs[0]
        if problem := too_long(self._ensemble, best):
            yield problem
        if best.cut:
            yield CUT
        if attempt.loses_numbers:
            yield NUMBERS_CHANGED
        elif attempt.lifts_numbers:
            yield NUMBERS_PUT_BACK


class Translator:
    """Text in, text out: the Python API."""

    def __init__(self, ensemble: Ensemble) -> None:
        self._ensemble = ensemble

    @classmethod
    def load(
        cls,
        folder: str | PathLike[str],
        *more: str | PathLike[str],
        trust_code: bool = False,
        int8: bool = False,
    ) -> Self:
        """Open a model folder, on the GPU if there is one. Several make an ensemble.

        A model with an architecture of a user's own opens only with `trust_code`, which runs the
        folder's architecture.py. `int8` multiplies matrices in 8-bit integers, always on the CPU.
        """
        folders = [Path(path) for path in (folder, *more)]
        return cls(Ensemble.load(folders, trust_code=trust_code, int8=int8))

    def translate(
        self,
        sentences: Iterable[str],
        *,
        beam_size: int | None = None,
        alpha: float | None = None,
        extra_length: int | None = None,
        split_sentences: bool | None = None,
    ) -> list[str]:
        """One translation for each string, in order. Only a blank string gives an empty one.

        An option that is None has the value that suits the model, from its folder.
        """
        found = self.stream(
            sentences,
            beam_size=beam_size,
            alpha=alpha,
            extra_length=extra_length,
            split_sentences=split_sentences,
        )
        return [translations[0].text for translations in found]

    def stream(
        self,
        sentences: Iterable[str],
        *,
        n_best: int = 1,
        beam_size: int | None = None,
        alpha: float | None = None,
        extra_length: int | None = None,
        split_sentences: bool | None = None,
    ) -> Iterator[list[Translation]]:
        """Each sentence's best translations with their scores, reading a bounded way ahead."""
        translator = DocumentTranslator(
            self._ensemble, n_best, beam_size, alpha, extra_length, split_sentences
        )
        return chain.from_iterable(translator.stream(chunks(_sentences(sentences))))

    def log_probabilities(self, sources: Iterable[str], targets: Iterable[str]) -> list[float]:
        """The natural log-probability of each target, EOS included, given its source."""
        pairs = zip(_sentences(sources), _sentences(targets), strict=True)
        return [found.log_probability for found in likelihoods(self._ensemble, pairs)]


def _sentences(sentences: Iterable[str]) -> Iterator[str]:
    if isinstance(sentences, str):
        raise TypeError("a list of sentences is needed, not one string")

    def checked(number: int, sentence: object) -> str:
        if not isinstance(sentence, str):
            raise TypeError(f"sentence {number} is {sentence!r:.40}, which is not a string")
        # A lone surrogate, as from a badly decoded argument, cannot be spelt in bytes.
        return sentence.encode(errors="replace").decode()

    return map(checked, count(1), sentences)
