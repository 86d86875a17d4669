"""The settings of the `bpe` stage. Checking them imports neither numpy nor sentencepiece."""

from dataclasses import dataclass

from aiayn.base.errors import require_at_least


@dataclass(frozen=True)
class SubwordSettings:
    vocab_size: int = 37_000
    sample_pairs: int = 1_000_000
    max_length: int = 250

    def __post_init__(self) -> None:
        require_at_least(1, self, "sample_pairs", "max_length")
        require_at_least(260, self, "vocab_size")  # 256 bytes, 3 markers and a character
