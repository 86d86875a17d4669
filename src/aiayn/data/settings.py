"""The settings of the `bpe` stage. Checking them imports neither numpy nor sentencepiece."""

from dataclasses import dataclass

from aiayn.base.errors import require_at_least
from aiayn.base.settings import setting


@dataclass(frozen=True)
class SubwordSettings:
    vocab_size: int = setting(
        37_000,
        "subword tokens, shared by both languages of a pair",
        "259 of them are bytes and markers",
    )
    sample_pairs: int = setting(
        1_000_000, "learn them from a seeded sample of at most so many pairs"
    )
    max_length: int = setting(250, "drop training pairs with more tokens on a side")

    def __post_init__(self) -> None:
        require_at_least(1, self, "sample_pairs", "max_length")
        require_at_least(260, self, "vocab_size")  # 256 bytes, 3 markers and a character
