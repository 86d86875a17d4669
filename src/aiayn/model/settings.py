"""The model's shape, under the paper's names."""

from dataclasses import dataclass
from typing import Literal

from aiayn.base.errors import SettingError, require_at_least, require_fraction


@dataclass(frozen=True)
class ModelSettings:
    """The defaults are the paper's base model."""

    N: int = 6
    d_model: int = 512
    d_ff: int = 2048
    h: int = 8
    d_k: int = 64
    d_v: int = 64
    dropout: float = 0.1
    attention_dropout: float = 0.0
    positions: Literal["sinusoidal", "learned"] = "sinusoidal"
    max_positions: int = 1024
    window: int | None = None  # how far self-attention reaches to either side (section 4)

    def __post_init__(self) -> None:
        require_at_least(1, self, "N", "d_model", "d_ff", "h", "d_k", "d_v", "window")
        require_at_least(2, self, "max_positions")
        require_fraction(self, "dropout", "attention_dropout")
        if self.d_model % 2:
            problem = f"is {self.d_model}, but must be even: sines and cosines come in pairs"
            raise SettingError("d_model", problem)

    def parameter_count(self, vocab_size: int) -> int:
        """Of a model with these settings, which need not be built."""
        norm = 2 * self.d_model
        attention = 2 * self.d_model * self.h * (self.d_k + self.d_v) + norm
        feed_forward = 2 * self.d_model * self.d_ff + self.d_ff + self.d_model + norm
        rows = vocab_size + (self.max_positions if self.positions == "learned" else 0)
        return rows * self.d_model + self.N * (3 * attention + 2 * feed_forward)
