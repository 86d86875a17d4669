"""One model, or several whose probabilities are averaged, and their scores of given text."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np
from torch import Tensor

from aiayn.base.errors import SettingError, UserError
from aiayn.base.progress import Progress
from aiayn.corpus.lines import Pair, chunks, normalize
from aiayn.data.batches import sorted_batches
from aiayn.data.encoded import MAX_SCORED_TOKENS
from aiayn.data.text_stats import TextStats
from aiayn.data.vocabulary import Vocabulary
from aiayn.decoding.batch import drop_unfit_start, forced_scores, log_mean
from aiayn.decoding.settings import SearchSettings
from aiayn.kernels.accelerate import accelerate
from aiayn.kernels.int8 import quantize
from aiayn.models.devices import default_device
from aiayn.models.folder import CONFIG, Description, load_model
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
        models, descriptions = zip(
            *(load_model(folder, weights, trust_code) for folder in folders), strict=True
        )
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
            drop_unfit_start(model, len(first.vocabulary))
            if int8:
                quantize(model)
        return cls(list(models), first.vocabulary, first.pair, search, first.facts)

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
        for chunk in chunks(pairs, size=lambda pair: len(pair[0]) + len(pair[1])):
            sides = ([normalize(pair[side]) for pair in chunk] for side in (0, 1))
            sources, targets = map(ensemble.vocabulary.encode, sides)
            lengths = np.array([[*map(len, sources)], [*map(len, targets)]]).T
            if (too_long := np.flatnonzero(lengths.max(axis=1) > MAX_SCORED_TOKENS)).size:
                raise UserError(
                    f"Line {progress.done + too_long[0] + 1} has over {MAX_SCORED_TOKENS:,} "
                    "tokens, which is the limit for scoring. Give each sentence its own line."
                )
            totals = [float(one.sum()) for one in token_scores(ensemble, sources, targets)]
            progress.advance(len(chunk))
            progress.clear()
            yield from map(Likelihood, totals, (lengths[:, 1] + 1).tolist())


def token_scores(
    ensemble: Ensemble, sources: list[list[int]], targets: list[list[int]]
) -> list[Tensor]:
    """For each pair, the log-probabilities of its target's tokens and of EOS, on the CPU."""
    lengths, found = np.array([[*map(len, sources)], [*map(len, targets)]]).T, dict[int, Tensor]()
    for batch in sorted_batches(lengths + 1, BATCH_TOKENS) if sources else ():
        chosen = [sources[n] for n in batch], [targets[n] for n in batch]
        by_token = log_mean([forced_scores(model, *chosen) for model in ensemble.models]).cpu()
        by_pair = by_token.split([len(target) + 1 for target in chosen[1]])
        found.update(zip(batch, by_pair, strict=True))
    return [found[number] for number in range(len(sources))]
