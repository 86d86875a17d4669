"""The training recipe."""

from dataclasses import dataclass
from typing import Literal

from aiayn.base.errors import SettingError, require_at_least, require_fraction

Precision = Literal["fp32", "bf16", "fp16", "auto"]
BOOKKEEPING = ("validate_every", "checkpoint_every", "keep_checkpoints")  # They change no weight.
CPU_TOKENS_AT_ONCE = 2_500  # More would take memory and save no time.
CPU_CHUNK_TOKENS, GPU_CHUNK_TOKENS = 384, 8192  # whose logits exist at one time


@dataclass(frozen=True)
class TrainingSettings:
    """The defaults are the paper's, for the base model."""

    seed: int = 1
    steps: int = 100_000
    batch_tokens: int = 25_000
    micro_batch_tokens: int | None = 5_000  # None: as many as fit; see `memory.fitted`
    warmup_steps: int = 4_000
    lr_scale: float = 1.0
    adam_beta1: float = 0.9
    adam_beta2: float = 0.98
    adam_epsilon: float = 1e-9
    label_smoothing: float = 0.1
    precision: Precision = "fp32"
    validate_every: int = 1_500
    checkpoint_every: int = 1_500
    keep_checkpoints: int = 5

    def __post_init__(self) -> None:
        require_at_least(0, self, "seed")
        require_at_least(1, self, "steps", "batch_tokens", "micro_batch_tokens", "warmup_steps")
        require_at_least(1, self, "validate_every", "checkpoint_every", "keep_checkpoints")
        require_fraction(self, "adam_beta1", "adam_beta2", "label_smoothing")
        for key in ("lr_scale", "adam_epsilon"):
            if getattr(self, key) <= 0:
                raise SettingError(key, f"is {getattr(self, key)}, but must be above 0")

    def tokens_at_once(self, gpu: bool) -> int:
        """The most on each side whose activations one process holds at a time."""
        most = min(self.batch_tokens, self.micro_batch_tokens or self.batch_tokens)
        return most if gpu else min(most, CPU_TOKENS_AT_ONCE)

    def checkpoint_steps(self) -> range:
        """Counted back from the last step, so that averaged checkpoints are evenly spaced."""
        return range(self.steps, 0, -self.checkpoint_every)[::-1]

    def kept_steps(self) -> range:
        return self.checkpoint_steps()[-self.keep_checkpoints :]
