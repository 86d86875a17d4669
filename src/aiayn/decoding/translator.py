"""Text in, text out: the Python API."""

from collections.abc import Iterable, Iterator
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Self

from aiayn.corpus.chunks import chunks
from aiayn.decoding.ensemble import Ensemble
from aiayn.decoding.likelihood import likelihoods
from aiayn.decoding.route import Route, Translation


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
        route = Route(self._ensemble, n_best, beam_size, alpha, extra_length, split_sentences)
        return chain.from_iterable(route.stream(chunks(_sentences(sentences))))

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
