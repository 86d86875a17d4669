"""A built model's size, as far as memory depends on it."""

from aiayn.models.protocol import Seq2Seq
from aiayn.training.footprint import Size


def size_of(model: Seq2Seq, vocab_size: int) -> Size:
    """A token's pass keeps about the input and the output of each matrix but the vocabulary's."""
    matrices = [p.shape for p in model.parameters() if p.ndim > 1 and len(p) != vocab_size]
    return Size(
        params=sum(parameter.numel() for parameter in model.parameters()),
        kept_a_token=sum(shape[0] + shape[1] for shape in matrices),
        vocab_size=vocab_size,
        d_model=model.settings.d_model,
    )
