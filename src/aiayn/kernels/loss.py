"""The output projection and `training.loss.smoothed_loss` together, in two faster ways."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from aiayn.kernels import CPU_CHUNK_TOKENS, GPU_CHUNK_TOKENS
from aiayn.kernels.matmul import add_matmul, lowered, matmul, padded

LN_2 = math.log(2)


def stands_for(logits: Tensor, gold: Tensor, smoothing: float) -> tuple[Tensor, Tensor]:
    """The losses below are used only while `smoothed_loss` has this very code."""
    loss = F.cross_entropy(logits, gold, reduction="sum", label_smoothing=smoothing)
    return loss, F.cross_entropy(logits.detach(), gold, reduction="sum")


def compilable_loss(
    y: Tensor, embedding: Tensor, gold: Tensor, smoothing: float
) -> tuple[Tensor, Tensor]:
    """With all the logits at once, in steps that a compiler can fuse."""
    logits = F.linear(y, embedding).float()  # (T, V)
    log_totals = logits.logsumexp(dim=1)
    is_gold = torch.arange(embedding.shape[0], device=gold.device) == gold[:, None]
    nll = (log_totals - (logits * is_gold).sum(dim=1)).sum()
    uniform = (log_totals - logits.mean(dim=1)).sum()
    return (1 - smoothing) * nll + smoothing * uniform, nll.detach()


def fused_loss(
    y: Tensor, embedding: Tensor, gold: Tensor, smoothing: float
) -> tuple[Tensor, Tensor]:
    """`y` is (T, d_model), `embedding` (V, d_model) and `gold` (T,).

    Only the first result has a gradient.
    """
    return _SmoothedLoss.apply(y, embedding, gold, smoothing, torch.is_grad_enabled())


class _SmoothedLoss(torch.autograd.Function):
    """Takes each chunk's gradient while its logits are in cache, so (T, V) never exists.

    The gradient of the logits is softmax - (1 - smoothing) * one-hot - smoothing / V. Its last term
    is the same everywhere, so it is applied once, to the two small factors. So is the softmax's
    denominator.
    """

    @staticmethod
    def forward(
        ctx: Any, y: Tensor, embedding: Tensor, gold: Tensor, smoothing: float, learn: bool
    ) -> tuple[Tensor, Tensor]:
        weights = lowered(embedding)
        chunk = CPU_CHUNK_TOKENS if y.is_cpu else GPU_CHUNK_TOKENS
        if learn:
            d_y = torch.empty_like(y)
            d_embedding = torch.zeros_like(embedding)
        log_totals = y.new_zeros(())
        gold_logits = y.new_zeros(())
        for start in range(0, len(y), chunk):
            rows = slice(start, start + chunk)
            count = min(chunk, len(y) - start)
            # In bits, since exp2 is much cheaper than exp.
            logits = matmul(padded(y[rows] / LN_2), weights.T)[:count].to(y.dtype)  # (count, V)
            top = logits.amax(dim=1, keepdim=True)
            gold_logits += logits.gather(1, gold[rows, None]).sum() * LN_2
            odds = logits.sub_(top).exp2_()
            total = odds.sum(dim=1, keepdim=True)
            log_totals += (top + total.log2()).sum() * LN_2
            if learn:
                odds = padded(odds.scatter_add_(1, gold[rows, None], (smoothing - 1) * total))
                torch.div(matmul(odds, weights)[:count], total, out=d_y[rows])
                add_matmul(d_embedding, odds.T, padded(y[rows] / total))
        mean_embedding = embedding.mean(dim=0)
        y_sum = y.sum(dim=0)
        if learn:
            d_y -= smoothing * mean_embedding
            d_embedding -= smoothing / len(embedding) * y_sum
            ctx.save_for_backward(d_y, d_embedding)
        nll = log_totals - gold_logits
        uniform = log_totals - (y_sum * mean_embedding).sum()
        ctx.mark_non_differentiable(nll)
        return (1 - smoothing) * nll + smoothing * uniform, nll

    @staticmethod
    def backward(ctx: Any, scale: Tensor, _: Tensor) -> tuple[Tensor, Tensor, None, None, None]:
        d_y, d_embedding = ctx.saved_tensors
        return d_y * scale, d_embedding * scale, None, None, None
