"""The likeliest continuations of each sentence's beams.

B is the number of sentences, and V the size of the vocabulary.
"""

import math

import torch
from torch import Tensor

from aiayn.models.packing import round_up

# Torch takes maxima down so many columns at once, and down any further ones singly.
VECTOR_COLUMNS = 32


def best_continuations(log_p: Tensor, totals: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """The k largest of `totals[..., None] + log_p`, best first, and their places, beam * V + token.

    `log_p` is (B, beams, V) and may be overwritten. Both results are (B, min(k, beams * V)).
    """
    _, beams, V = log_p.shape
    blocks = round_up(math.isqrt(V), VECTOR_COLUMNS)
    if log_p.is_cuda or blocks > V or 2 * k > beams * blocks:
        return log_p.add_(totals[..., None]).flatten(1).topk(min(k, beams * V))
    return _best_by_blocks(log_p, totals, k, blocks)


def _best_by_blocks(log_p: Tensor, totals: Tensor, k: int, blocks: int) -> tuple[Tensor, Tensor]:
    """The k best lie in the k blocks with the highest maxima, so only those are looked into.

    Block j of a beam has the tokens j, j + blocks, and so on, so that its maximum vectorises.
    """
    V = log_p.shape[2]
    rest = V % blocks
    maxima = log_p[..., : V - rest].unflatten(2, (-1, blocks)).amax(dim=2)  # (B, beams, blocks)
    maxima[..., :rest].clamp_(min=log_p[..., V - rest :])
    best_blocks = maxima.add_(totals[..., None]).flatten(1).topk(k).indices  # (B, k)
    beam = best_blocks // blocks
    tokens = (best_blocks % blocks)[..., None] + torch.arange(0, V, blocks)  # (B, k, block's size)
    past_end = tokens[..., -1] >= V
    tokens[..., -1].clamp_(max=V - 1)
    places = tokens.add_(V * beam[..., None]).flatten(1)
    candidates = log_p.flatten(1).gather(1, places).view(tokens.shape)
    candidates[..., -1].masked_fill_(past_end, -math.inf)
    values, best = candidates.add_(totals.gather(1, beam)[..., None]).flatten(1).topk(k)
    return values, places.gather(1, best)
