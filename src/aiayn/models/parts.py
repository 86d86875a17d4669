"""What a user's own model may import. These keep working in later releases: see docs/ideas.md."""

from aiayn.models.packing import Heads, Packed, self_view, view_of
from aiayn.models.settings import ModelSettings
from aiayn.models.transformer import (
    AddAndNorm,
    DecoderLayer,
    EncoderLayer,
    FeedForward,
    MultiHeadAttention,
    SinusoidalPositions,
    Transformer,
)

__all__ = [
    "AddAndNorm",
    "DecoderLayer",
    "EncoderLayer",
    "FeedForward",
    "Heads",
    "ModelSettings",
    "MultiHeadAttention",
    "Packed",
    "SinusoidalPositions",
    "Transformer",
    "self_view",
    "view_of",
]
