"""Text in, text out."""

from collections.abc import Iterable, Iterator
from os import PathLike
from pathlib import Path
from typing import Self

from aiayn.base.progress import Progress, warn
from aiayn.corpus.lines import normalize
from aiayn.decoding.batch import search_batch
from aiayn.decoding.settings import SearchSettings
from aiayn.model.folder import load_model
from aiayn.model.hardware import default_device
from aiayn.model.transformer import Transformer
from aiayn.text.vocabulary import EOS, Vocabulary

# Bounds on a batch: its beams, which fill the matrix products, and its cache's slots.
MAX_BEAMS = 512
MAX_SLOTS = 48_000


class Translator:
    def __init__(self, model: Transformer, vocabulary: Vocabulary) -> None:
        self._model, self._vocabulary = model.eval(), vocabulary

    @classmethod
    def load(cls, folder: str | PathLike[str]) -> Self:
        """Open a model folder, on the GPU if there is one."""
        model, description = load_model(Path(folder))
        return cls(model.to(default_device()), description.vocabulary)

    def translate(
        self,
        sentences: Iterable[str],
        *,
        beam_size: int = SearchSettings.beam_size,
        alpha: float = SearchSettings.alpha,
        extra_length: int = SearchSettings.extra_length,
    ) -> list[str]:
        """One translation for each sentence, in order. A blank sentence gives an empty one.

        A sentence with more pieces than the model has positions is translated in parts.
        """
        if isinstance(sentences, str):
            raise TypeError("translate() takes a list of sentences, not one string")
        search = SearchSettings(beam_size, alpha, extra_length)
        encoded = self._vocabulary.encode([normalize(sentence) for sentence in sentences])
        parts, lines = self._split_long(encoded)
        outputs: dict[int, list[int]] = {}
        with Progress("translating", "sentences", len(parts)) as progress:
            for batch in _batches(parts, search):
                limits = [len(parts[number]) + extra_length for number in batch]
                sources = [[*parts[number], EOS] for number in batch]
                found = search_batch(self._model, sources, limits, beam_size, alpha)
                outputs.update(zip(batch, (best.pieces for best in found), strict=True))
                progress.advance(len(batch))
        joined: list[list[int]] = [[] for _ in encoded]
        for number, line in enumerate(lines):
            joined[line] += outputs[number]
        return [self._vocabulary.decode(pieces) for pieces in joined]

    def _split_long(self, encoded: list[list[int]]) -> tuple[list[list[int]], list[int]]:
        """The parts to translate, and the line of each. A blank line has none."""
        limit = self._model.settings.max_positions - 1  # EOS takes a position too.
        parts, lines = [], []
        for line, pieces in enumerate(encoded):
            if len(pieces) > limit:
                warn(
                    f"line {line + 1} has {len(pieces):,} pieces, and the model's limit is "
                    f"{limit:,}. It is translated in parts; one sentence a line does better."
                )
            for start in range(0, len(pieces), limit):
                parts.append(pieces[start : start + limit])
                lines.append(line)
        return parts, lines


def _batches(parts: list[list[int]], search: SearchSettings) -> Iterator[list[int]]:
    """The parts' numbers, in groups of similar length, longest first."""
    order = sorted(range(len(parts)), key=lambda number: -len(parts[number]))
    start = 0
    while start < len(order):
        steps = len(parts[order[start]]) + search.extra_length + 1
        size = max(min(MAX_BEAMS, MAX_SLOTS // steps) // search.beam_size, 1)
        yield order[start : start + size]
        start += size
