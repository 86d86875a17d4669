"""Text in, text out: the Python API."""

from collections.abc import Iterable, Iterator
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Self

from aiayn.corpus.chunks import chunks
from aiayn.decoding.ensemble import Ensemble
from aiayn.decoding.likelihood import likelihoods
from aiayn.decoding.sentences import Translation, translate_chunks
from aiayn.decoding.settings import SearchSettings


class Translator:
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
        beam_size: int = SearchSettings.beam_size,
        alpha: float = SearchSettings.alpha,
        extra_length: int = SearchSettings.extra_length,
        split_sentences: bool = False,
    ) -> list[str]:
        """One translation for each sentence, in order. Only a blank sentence gives an empty one.

        A sentence with more subword tokens than the model has positions is translated in parts.
        With `split_sentences`, each string is a paragraph, whose sentences are translated apart.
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
        beam_size: int = SearchSettings.beam_size,
        alpha: float = SearchSettings.alpha,
        extra_length: int = SearchSettings.extra_length,
        split_sentences: bool = False,
    ) -> Iterator[list[Translation]]:
        """Each sentence's best translations with their scores, reading a bounded way ahead."""
        search = SearchSettings(beam_size, alpha, extra_length)
        search.require_room_for(n_best)
        text = chunks(_sentences(sentences))
        found = translate_chunks(
            self._ensemble, text, search, n_best, split_sentences=split_sentences
        )
        return chain.from_iterable(found)

    def log_probabilities(self, sources: Iterable[str], targets: Iterable[str]) -> list[float]:
        """The natural log-probability of each target, EOS included, given its source."""
        pairs = zip(_sentences(sources), _sentences(targets), strict=True)
        return [found.log_probability for found in likelihoods(self._ensemble, pairs)]


def _sentences(sentences: Iterable[str]) -> Iterator[str]:
    if isinstance(sentences, str):
        raise TypeError("a list of sentences is needed, not one string")

    def checked(number: int, sentence: object) -> str:
        if not isinstance(sentence, str):
            raise TypeError(f"sentence {number + 1} is {sentence!r:.40}, which is not a string")
        # A lone surrogate, as from a badly decoded argument, cannot be spelt in bytes.
        return sentence.encode(errors="replace").decode()

    return (checked(*numbered) for numbered in enumerate(sentences))
