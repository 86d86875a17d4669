"""A built model's size, as far as memory depends on it."""

from torch import nn

from aiayn.models.protocol import Seq2Seq
from aiayn.models.variants import AdditiveAttention, DotProductAttention
from aiayn.training.footprint import Size

LONG_SENTENCE = 256  # tokens; the `paper` preset trains on none longer
KEPT_A_RECURRENT_UNIT = 8  # further numbers: gates and cell, in fp32 whatever the precision


def size_of(model: Seq2Seq, vocab_size: int) -> Size:
    """A token's pass keeps about the input and the output of each matrix but the vocabulary's."""
    matrices = [p.shape for p in model.parameters() if p.ndim > 1 and len(p) != vocab_size]
    return Size(
        params=sum(parameter.numel() for parameter in model.parameters()),
        kept_a_token=sum(shape[0] + shape[1] for shape in matrices)
        + sum(map(_also_kept, model.modules())),
        vocab_size=vocab_size,
        d_model=model.settings.d_model,
    )


def _also_kept(part: nn.Module) -> int:
    if isinstance(part, nn.RNNBase):
        return KEPT_A_RECURRENT_UNIT * part.hidden_size * part.num_layers * (1 + part.bidirectional)
    if isinstance(part, AdditiveAttention | DotProductAttention):
        return part.h * LONG_SENTENCE  # Only a fused kernel does without the attention weights.
    return 0
