"""The training recipe, and all the settings that one training depends on."""

from dataclasses import asdict, dataclass
from typing import Any, Literal, Self

from aiayn.base.errors import SettingError, require_at_least, require_fraction
from aiayn.models.settings import ModelSettings

Precision = Literal["fp32", "bf16", "fp16", "auto"]
BOOKKEEPING = ("validate_every", "checkpoint_every", "keep_checkpoints")  # They change no update.
CPU_TOKENS_AT_ONCE = 2_500  # More would take memory and save no time.


@dataclass(frozen=True)
class TrainingSettings:
    """The defaults are the paper's, for the base model."""

    seed: int = 1
    steps: int = 100_000
    batch_tokens: int = 25_000
    micro_batch_tokens: int | None = 5_000  # None: as many as fit; see `memory.fit_micro_batch`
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
    clip_norm: float | None = None  # of an update's whole gradient
    cooldown_steps: int = 0  # the last so many take the learning rate linearly to zero
    patience: int | None = None  # stop after so many validations without a lower dev perplexity
    init_from: str | None = None  # a model folder to fine-tune

    def __post_init__(self) -> None:
        require_at_least(0, self, "seed", "cooldown_steps")
        require_at_least(1, self, "steps", "batch_tokens", "micro_batch_tokens", "warmup_steps")
        require_at_least(1, self, "validate_every", "checkpoint_every", "keep_checkpoints")
        require_at_least(1, self, "patience")
        require_fraction(self, "adam_beta1", "adam_beta2", "label_smoothing")
        for key in ("lr_scale", "adam_epsilon", "clip_norm"):
            if getattr(self, key) is not None and getattr(self, key) <= 0:
                raise SettingError(key, f"is {getattr(self, key)}, but must be above 0")

    def tokens_at_once(self, gpu: bool) -> int:
        """The most on each side whose activations one process holds at a time."""
        most = min(self.batch_tokens, self.micro_batch_tokens or self.batch_tokens)
        return most if gpu else min(most, CPU_TOKENS_AT_ONCE)

    def checkpoint_steps(self) -> range:
        """Counted back from the last step, so that averaged checkpoints are evenly spaced."""
        return range(self.steps, 0, -self.checkpoint_every)[::-1]

    def kept_steps(self) -> range:
        """Without patience. See `checkpoints.kept_steps`."""
        return self.checkpoint_steps()[-self.keep_checkpoints :]


@dataclass(frozen=True)
class AveragingSettings:
    last_checkpoints: int = 5

    def __post_init__(self) -> None:
        require_at_least(1, self, "last_checkpoints")


@dataclass(frozen=True)
class RunSettings:
    pair: str
    model: ModelSettings
    train: TrainingSettings
    data: str | None = None  # the name of a study's data, in place of the pair's
    code_digest: str | None = None  # of the architecture's own file, unless it is the Transformer
    files_sha256: dict[str, str] | None = None  # of the folder that `train.init_from` names

    @classmethod
    def from_json(cls, found: dict[str, Any]) -> Self:
        model = ModelSettings(**found["model"])
        train = TrainingSettings(**found["train"])
        rest = (found.get(key) for key in ("data", "code_digest", "files_sha256"))
        return cls(found["pair"], model, train, *rest)

    def to_json(self) -> dict[str, Any]:
        return {key: value for key, value in asdict(self).items() if value is not None}
