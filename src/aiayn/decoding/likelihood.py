"""The log-probability of given translations."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from aiayn.base.errors import UserError
from aiayn.base.progress import Progress
from aiayn.corpus.chunks import chunks
from aiayn.corpus.lines import Pair, normalize
from aiayn.data.batches import sorted_batches
from aiayn.data.encoded import MAX_SCORED_PIECES
from aiayn.decoding.ensemble import Ensemble
from aiayn.decoding.forced import forced_scores
from aiayn.decoding.joint import log_mean

BATCH_TOKENS = 1_000


@dataclass(frozen=True)
class Likelihood:
    log_probability: float  # natural
    pieces: int  # of the target, with EOS


def likelihoods(ensemble: Ensemble, pairs: Iterable[Pair]) -> Iterator[Likelihood]:
    with Progress("scoring", "pairs") as progress:
        for chunk in chunks(pairs, size=lambda pair: len(pair[0]) + len(pair[1])):
            sides = ([normalize(pair[side]) for pair in chunk] for side in (0, 1))
            sources, targets = map(ensemble.vocabulary.encode, sides)
            lengths = np.array([[*map(len, sources)], [*map(len, targets)]]).T
            if (too_long := np.flatnonzero(lengths.max(axis=1) > MAX_SCORED_PIECES)).size:
                raise UserError(
                    f"Line {progress.done + too_long[0] + 1} has over {MAX_SCORED_PIECES:,} "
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
