"""The training recipe, and all the settings that one training depends on."""

from copy import deepcopy
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal, Self, TypedDict

from aiayn.base.errors import SettingError, require_at_least, require_fraction
from aiayn.base.settings import OwnName, own_name, require_choice, setting
from aiayn.models.settings import ModelSettings

Precision = Literal["fp32", "bf16", "fp16", "auto"]
# Each of these keys takes one of our names, or a function in a user's file.
CHOICES = {
    "optimizer": ("adam", "muon"),
    "schedule": ("inverse_sqrt", "linear", "cosine"),
    "loss": ("cross_entropy", "r_drop"),
}
BY_BLEU = "bleu"  # as `patience_metric`
WITH_CODE = (*CHOICES, "patience_metric")  # A value of these may bring code that other runs lack.
BOOKKEEPING = ("validate_every", "checkpoint_every", "keep_checkpoints")  # They change no update.
CPU_TOKENS_AT_ONCE = 2_500  # More would take memory and save no time.


def learning_rate(step: int, d_model: int, warmup_steps: int) -> float:
    """Equation 3. Steps count from 1."""
    return float(d_model**-0.5 * min(step**-0.5, step * warmup_steps**-1.5))


@dataclass(frozen=True)
class TrainingSettings:
    """The defaults are the paper's, for the base model."""

    seed: int = setting(1, "decides the first weights, the batches and dropout")
    init_scale: float = setting(
        1.0,
        "multiplies the first weights of every matrix",
        "Embeddings too, but not a table of positions. It has no effect with `init_from`",
    )
    steps: int = setting(100_000, "updates")
    batch_tokens: int = setting(
        25_000, "at most so many on each side, in one update", "Padding is not counted"
    )
    micro_batch_tokens: int | None = setting(
        5_000,
        "a batch is accumulated from parts this size; null: what fits a GPU",
        "Lower it to save memory. A CPU takes at most 2,500 at once",
    )
    optimizer: str = setting(
        "adam",
        'such as adam, muon, or "my_idea.py:my_optimizer"',
        "See [Optimizers](ideas.md#optimizers)",
    )
    learning_rate: float | None = setting(None, "at its peak; null: that of the paper's formula")
    lr_scale: float = setting(
        1.0, "multiplies the learning rate", "[`aiayn tune`](commands.md#tune) finds it"
    )
    adam_lr_scale: float = setting(
        1.0,
        "with Muon, multiplies the rate of what it leaves to Adam",
        "That is the embeddings, norms and biases",
    )
    muon_iterations: int = setting(
        5, "5 as in torch's Muon, or 3", "Three are cheaper, and have coefficients of their own"
    )
    weight_decay: float = setting(
        0.0, "decoupled, as in AdamW", "Of matrices and embeddings, and not of norms and biases"
    )
    schedule: str = setting(
        "inverse_sqrt",
        "such as inverse_sqrt, linear, cosine, or your own",
        "See [Schedules](ideas.md#schedules)",
    )
    warmup_steps: int = setting(4_000, "the learning rate rises for so many")
    cooldown_steps: int = setting(0, "the last so many take the rate linearly to zero")
    clip_norm: float | None = setting(
        None, "a larger gradient is scaled down to it; null: no clipping"
    )
    adam_beta1: float = setting(0.9, "decay of the gradient's running mean")
    adam_beta2: float = setting(0.98, "decay of the running mean of its square")
    adam_epsilon: float = setting(1e-9, "added to the root of the latter")
    loss: str = setting(
        "cross_entropy",
        "such as cross_entropy, r_drop, or your own",
        "See [Losses](ideas.md#losses)",
    )
    label_smoothing: float = setting(
        0.1, "the share of a target that is spread over the vocabulary"
    )
    r_drop_weight: float = setting(5.0, "R-Drop's α, for the divergence between its two passes")
    precision: Precision = setting(
        "fp32",
        "of training's matmuls",
        "`fp16` needs a GPU, and `auto` is [the device's fastest](#precision)",
    )
    validate_every: int = setting(1_500, "steps between dev scores; null: steps / 10")
    checkpoint_every: int = setting(
        1_500,
        "steps between checkpoints; null: steps / 25",
        "They are counted back from the last step. If saving takes over a second, those that "
        "averaging does not need are at least ten minutes apart",
    )
    keep_checkpoints: int = setting(5, "the last so many are kept for averaging")
    patience: int | None = setting(
        None,
        "stop after so many validations with no gain; null: never",
        "See [Early stopping](#stopping-training-longer-and-fine-tuning)",
    )
    patience_metric: Literal["ppl", "bleu"] = setting("ppl", "the dev score that patience follows")
    init_from: str | None = setting(None, "a model folder to fine-tune")
    options: dict[str, Any] = field(default_factory=dict, hash=False)  # for a user's own functions

    def __post_init__(self) -> None:
        for key, ours in CHOICES.items():
            require_choice(key, getattr(self, key), ours, f"my_idea.py:my_{key}")
        require_at_least(0, self, "seed", "cooldown_steps", "weight_decay", "r_drop_weight")
        require_at_least(1, self, "steps", "batch_tokens", "micro_batch_tokens", "warmup_steps")
        require_at_least(1, self, "validate_every", "checkpoint_every", "keep_checkpoints")
        require_at_least(1, self, "patience")
        require_fraction(self, "adam_beta1", "adam_beta2", "label_smoothing")
        if self.muon_iterations not in (3, 5):
            raise SettingError("muon_iterations", f"is {self.muon_iterations}, but must be 3 or 5")
        rates = ("learning_rate", "lr_scale", "adam_lr_scale")
        for key in (*rates, "init_scale", "adam_epsilon", "clip_norm"):
            if getattr(self, key) is not None and getattr(self, key) <= 0:
                raise SettingError(key, f"is {getattr(self, key)}, but must be above 0")

    @property
    def own_functions(self) -> dict[str, OwnName]:
        """By key, for those that name a user's file."""
        return {key: own for key in CHOICES if (own := own_name(getattr(self, key)))}

    def for_functions(self, d_model: int) -> Self:
        """As an optimizer, a schedule and a loss get them: a copy, with a number as the rate.

        `lr_scale` is applied afterwards, so that it also reaches rates of a user's own choosing.
        """
        peak = self.learning_rate or learning_rate(self.warmup_steps, d_model, self.warmup_steps)
        return replace(self, learning_rate=peak, lr_scale=1.0, options=deepcopy(self.options))

    @property
    def peak_rate(self) -> float:
        """Of the settings that `for_functions` gives."""
        assert self.learning_rate is not None
        return self.learning_rate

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
    last_checkpoints: int = setting(
        5,
        "how many are averaged, at most train.keep_checkpoints",
        "Lowering it retrains nothing. A row that only inherits it averages those that it has",
    )

    def __post_init__(self) -> None:
        require_at_least(1, self, "last_checkpoints")


@dataclass(frozen=True)
class RunSettings:
    pair: str
    model: ModelSettings
    train: TrainingSettings
    data: str | None = None  # the name of a study's data, in place of the pair's
    code_digest: str | None = None  # of the architecture's own code, unless it is the Transformer
    files_sha256: dict[str, str] | None = None  # of the folder that `train.init_from` names
    function_digests: dict[str, str] | None = None  # of the code that the keys `WITH_CODE` bring

    @classmethod
    def from_json(cls, found: dict[str, Any]) -> Self:
        model = ModelSettings(**found["model"])
        train = TrainingSettings(**found["train"])
        rest = ("data", "code_digest", "files_sha256", "function_digests")
        return cls(found["pair"], model, train, *map(found.get, rest))

    @property
    def own_names(self) -> dict[str, OwnName]:
        """All that the run takes from users' files, by key."""
        own_class = self.model.own_class
        return ({"architecture": own_class} if own_class else {}) | self.train.own_functions

    def to_json(self) -> dict[str, Any]:
        return {key: value for key, value in asdict(self).items() if value is not None}


class TrainingNotes(TypedDict):
    """What a training stage must know that cannot change its weights. No stage depends on it."""

    trained_as: str  # the first run with the same settings, which may be this one
    # All others with those settings, of which one may be trained already, with their `trained_as`.
    same_training: dict[str, str]
    section: str  # of params.yaml, for a message that names the key to change
    is_system: bool


def section_of(key: str) -> str:
    """Of params.yaml, for a key of a run's model or of its training."""
    return "model" if hasattr(ModelSettings, key) else "train"
