"""The log-probability of given translations."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import torch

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
            totals = np.zeros(len(chunk))
            for batch in sorted_batches(lengths + 1, BATCH_TOKENS):
                chosen = [sources[n] for n in batch], [targets[n] for n in batch]
                by_piece = log_mean([forced_scores(model, *chosen) for model in ensemble.models])
                by_pair = by_piece.split([len(target) + 1 for target in chosen[1]])
                totals[batch] = torch.stack([one.sum() for one in by_pair]).tolist()
                progress.advance(len(batch))
            progress.clear()
            yield from map(Likelihood, totals.tolist(), (lengths[:, 1] + 1).tolist())
