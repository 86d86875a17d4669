"""Training cost, counted from the model's shapes and the sentences that it saw."""

from aiayn.model.settings import ModelSettings
from aiayn.training.record import Tally, TrainingRecord


def training_flops(s: ModelSettings, vocab_size: int, seen: Tally) -> int:
    """The matrix products of every forward and backward pass, without padding.

    A multiply-add is two operations, and the backward pass costs two forward ones. Masked
    self-attention counts in full, since it is computed in full.
    """
    heads = s.h * (s.d_k + s.d_v)
    two_projections = s.d_model * heads  # W_Q and W_O, or W_K and W_V
    feed_forward = 2 * s.d_model * s.d_ff
    encoder = seen["source"] * (2 * two_projections + feed_forward) + seen["source_source"] * heads
    decoder = (
        seen["target"] * (3 * two_projections + feed_forward)
        + seen["source"] * two_projections
        + (seen["target_target"] + seen["source_target"]) * heads
    )
    output = seen["target"] * s.d_model * vocab_size
    return 3 * 2 * (s.N * (encoder + decoder) + output)


def recorded_flops(record: TrainingRecord) -> int:
    shape = ModelSettings(**record["settings"]["model"])
    return training_flops(shape, record["vocab_size"], record["tally"])
