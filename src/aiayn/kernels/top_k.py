"""The likeliest tokens in each row of logits."""

import math

import numpy as np
import torch
from torch import Tensor

from aiayn.models.packing import to_device

BLOCK = 32  # tokens in a block of `_top_k`


def best_tokens(logits: Tensor, k: int, banned: list[int]) -> tuple[Tensor, Tensor]:
    """(rows, V) -> the log-probabilities, best first, and the tokens: both (rows, min(k, V)).

    Tokens are banned after the softmax, so that scores stay the model's own. `logits` may be
    overwritten.
    """
    logits = logits.float()
    log_p = torch.log_softmax(logits, dim=1, out=logits)
    log_p.index_fill_(1, to_device(np.array(banned), log_p.device), -math.inf)
    return _top_k(log_p, min(k, log_p.shape[1]))


def _top_k(scores: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """`scores.topk(k)`, but faster: the k best lie in the k blocks with the highest maxima."""
    rows, V = scores.shape
    whole = V // BLOCK * BLOCK
    if scores.is_cuda or whole <= 2 * k * BLOCK:
        return scores.topk(k)
    stride = whole // BLOCK  # A block is every stride-th token, so that its maximum vectorises.
    blocks = scores[:, :whole].unflatten(1, (BLOCK, stride)).amax(dim=1).topk(k).indices
    inside = (blocks[..., None] + stride * torch.arange(BLOCK)).flatten(1)
    candidates = torch.cat([inside, torch.arange(whole, V).expand(rows, -1)], dim=1)
    values, places = scores.gather(1, candidates).topk(k)
    return values, candidates.gather(1, places)
