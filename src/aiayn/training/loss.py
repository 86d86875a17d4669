"""Label smoothing (section 5.4). kernels/loss.py has its faster twins."""

from torch import Tensor
from torch.nn import functional as F


def smoothed_loss(logits: Tensor, gold: Tensor, smoothing: float) -> tuple[Tensor, Tensor]:
    """The smoothed loss and the plain negative log-likelihood, each summed over T tokens.

    `logits` is (T, V), and `gold` (T,). The target distribution puts 1 - smoothing on the gold
    token, and spreads the rest over all V.
    """
    loss = F.cross_entropy(logits, gold, reduction="sum", label_smoothing=smoothing)
    return loss, F.cross_entropy(logits.detach(), gold, reduction="sum")
