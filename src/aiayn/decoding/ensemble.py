"""One model, or several whose probabilities are averaged, and their scores of given text."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np
from torch import Tensor

from aiayn.base.errors import SettingError, UserError
from aiayn.base.progress import Progress
from aiayn.corpus.languages import has_spaces
from aiayn.corpus.lines import Pair, chunks, normalize, pair_size
from aiayn.data.batches import sorted_batches
from aiayn.data.encoded import MAX_SCORED_TOKENS, Integers
from aiayn.data.text_stats import TextStats
from aiayn.data.vocabulary import Vocabulary
from aiayn.decoding.batch import drop_unfit_start, score_batch
from aiayn.decoding.settings import SearchSettings
from aiayn.kernels.accelerate import accelerate
from aiayn.kernels.beam_attention import accelerate_search
from aiayn.kernels.fixed_weights import pack_weights
from aiayn.kernels.int8 import quantize
from aiayn.models.devices import default_device
from aiayn.models.folder import CONFIG, Description, folder_named, load_model
from aiayn.models.protocol import Seq2Seq

BATCH_TOKENS = 1_000


@dataclass(frozen=True)
class Ensemble:
    models: list[Seq2Seq]
    vocabulary: Vocabulary
    pair: str
    # Both are the first model's.
    search: SearchSettings = field(default_factory=SearchSettings)
    text_stats: TextStats = field(default_factory=TextStats)

    @classmethod
    def load(
        cls,
        folders: Sequence[Path],
        weights: Path | None = None,
        trust_code: bool = False,
        int8: bool = False,
    ) -> Self:
        """On the GPU if there is one, unless `int8`. `weights` replaces a single folder's own."""
        folders = [folder_named(folder) for folder in folders]
        loaded = [load_model(folder, weights, trust_code) for folder in folders]
        models, descriptions = zip(*loaded, strict=True)
        first = descriptions[0]
        for folder, other in zip(folders, descriptions, strict=True):
            if (other.pair, other.vocabulary) != (first.pair, first.vocabulary):
                raise UserError(
                    f"{folder} ({other.pair}) has another vocabulary or pair than {folders[0]} "
                    f"({first.pair}). An ensemble needs models from one `bpe` stage."
                )
        search = stored_search(folders[0], first)
        for model in models:
            accelerate(model if int8 else model.to(default_device()))
            accelerate_search(model)
            drop_unfit_start(model, len(first.vocabulary))
            if int8:
                quantize(model)
            else:
                pack_weights(model)
        return cls(list(models), first.vocabulary, first.pair, search, first.text_stats)

    @property
    def languages(self) -> tuple[str, str]:
        source, target = self.pair.split("-")
        return source, target

    @property
    def target_space(self) -> str:
        """What stands between two words or sentences of an output."""
        return " " if has_spaces(self.languages[1]) else ""

    @property
    def max_tokens(self) -> int:
        """Of an input that is translated whole. EOS takes a position too."""
        return min(model.settings.max_positions for model in self.models) - 1


def stored_search(folder: Path, description: Description) -> SearchSettings:
    """A setting that the folder lacks is the paper's."""
    try:
        return SearchSettings(**description.decode)
    except (TypeError, SettingError) as error:
        raise UserError(f"{folder / CONFIG} has a wrong `decode`: {error}. Correct it.") from None


@dataclass(frozen=True)
class Likelihood:
    log_probability: float  # natural
    tokens: int  # of the target, with EOS


def likelihoods(ensemble: Ensemble, pairs: Iterable[Pair]) -> Iterator[Likelihood]:
    with Progress("scoring", "pairs") as progress:
        for chunk in chunks(pairs, size=pair_size):
            sources = ensemble.vocabulary.encode([normalize(source) for source, _ in chunk])
            targets = ensemble.vocabulary.encode([normalize(target) for _, target in chunk])
            too_long = np.flatnonzero(_lengths(sources, targets).max(axis=1) > MAX_SCORED_TOKENS)
            if len(too_long):
                raise UserError(
                    f"Line {progress.done + too_long[0] + 1} has over {MAX_SCORED_TOKENS:,} "
                    "tokens, which is the limit for scoring. Give each sentence its own line."
                )
            scores = token_scores(ensemble, sources, targets)
            progress.advance(len(chunk))
            progress.clear()
            yield from (Likelihood(float(by_token.sum()), len(by_token)) for by_token in scores)


def token_scores(
    ensemble: Ensemble, sources: list[list[int]], targets: list[list[int]]
) -> list[Tensor]:
    """For each pair, the log-probabilities of its target's tokens and of EOS, on the CPU."""
    lengths = _lengths(sources, targets) + 1
    found: dict[int, Tensor] = {}
    for batch in sorted_batches(lengths, BATCH_TOKENS):
        sides = [sources[n] for n in batch], [targets[n] for n in batch]
        found.update(zip(batch, score_batch(ensemble.models, *sides), strict=True))
    return [found[number] for number in range(len(sources))]


def _lengths(sources: list[list[int]], targets: list[list[int]]) -> Integers:
    """(pairs, 2), without EOS."""
    return np.array([list(map(len, sources)), list(map(len, targets))], np.int64).T
