"""The model's shape, under the paper's names."""

from dataclasses import dataclass, field
from typing import Any, Literal

from aiayn.base.errors import SettingError, require_at_least, require_at_most, require_fraction
from aiayn.base.settings import OwnName, own_name, require_choice, setting

BASELINES = ("recurrent", "convolutional")  # Each is a module here, with a class of its name.
ARCHITECTURES = ("transformer", *BASELINES)
VARIANT_KEYS = ("positions", "window", "norm", "activation", "attention")


@dataclass(frozen=True)
class ModelSettings:
    """The defaults are the paper's base model. variants.py has the parts for other choices."""

    architecture: str = setting(
        "transformer",
        'transformer, recurrent, convolutional, or "my_model.py:MyModel"',
        "See [the baselines](#baselines), and [your own model](ideas.md)",
    )
    N: int = setting(6, "layers in the encoder, and in the decoder", "At most 1,000")
    decoder_N: int | None = setting(None, "layers in the decoder; null: N", "At most 1,000")
    d_model: int = setting(
        512, "width of the embeddings and of each layer's output", "Must be even"
    )
    d_ff: int = setting(2048, "inner width of the feed-forward layers; null: 4 * d_model")
    d_hidden: int | None = setting(None, "width of the recurrent baseline's LSTMs; null: d_model")
    h: int = setting(8, "attention heads")
    d_k: int = setting(64, "size of one head's keys; null: d_model / h")
    d_v: int = setting(64, "size of one head's values; null: d_model / h")
    dropout: float = setting(0.1, "on each sub-layer's output, and on embedding plus position")
    attention_dropout: float = setting(0.0, "on the attention weights")
    norm: Literal["post", "pre"] = setting(
        "post",
        "where layer normalisation stands",
        "[Variants](ideas.md#variants) explains this key and the next three",
    )
    activation: Literal["relu", "gelu", "swiglu"] = setting("relu", "of the feed-forward layers")
    attention: Literal["scaled_dot", "dot", "additive", "linear"] = setting(
        "scaled_dot", "how a query meets a key"
    )
    positions: Literal["sinusoidal", "learned", "rotary", "none"] = setting(
        "sinusoidal", "positional encoding"
    )
    max_positions: int = setting(
        1024,
        "rows of the learned table; longer inputs are split",
        "They are split with any kind of positions. Must exceed `max_length`",
    )
    window: int | None = setting(
        None,
        "self-attention reaches so far to either side; null: no limit",
        "See [Restricted attention](studies.md#restricted-attention)",
    )
    options: dict[str, Any] = field(default_factory=dict, hash=False)  # for a user's own model

    def __post_init__(self) -> None:
        require_at_least(1, self, "N", "decoder_N", "d_model", "d_ff", "h", "d_k", "d_v", "window")
        require_at_most(1000, self, "N", "decoder_N")
        require_at_least(2, self, "max_positions", "d_hidden")
        require_fraction(self, "dropout", "attention_dropout")
        if self.d_model % 2:
            problem = f"is {self.d_model}, but must be even: sines and cosines come in pairs"
            raise SettingError("d_model", problem)
        require_choice("architecture", self.architecture, ARCHITECTURES, "my_model.py:MyModel")
        self._check_combination()

    @property
    def own_class(self) -> OwnName | None:
        """The file and the class, if the architecture is a user's."""
        return own_name(self.architecture)

    @property
    def decoder_layers(self) -> int:
        return self.decoder_N or self.N

    def _check_combination(self) -> None:
        for key in VARIANT_KEYS:
            value = getattr(self, key)
            if self.architecture in BASELINES and value != getattr(ModelSettings, key):
                problem = f"is {value}, which the {self.architecture} architecture does not take"
                raise SettingError(key, problem)
        if self.d_hidden and self.architecture in ("transformer", "convolutional"):
            problem = (
                f"is {self.d_hidden}, which the {self.architecture} architecture does not take"
            )
            raise SettingError("d_hidden", problem)
        if self.positions == "rotary" and (cause := why_not_rotary(self.attention, self.d_k)):
            raise SettingError("positions", f"is rotary, which {cause}")
        for key in ("window", "attention_dropout"):
            value = getattr(self, key)
            if self.attention == "linear" and value:
                problem = f"is linear, which forms no attention weights, but {key} is {value}"
                raise SettingError("attention", problem)


def why_not_rotary(attention: str, d_k: int) -> str | None:
    if attention not in ("scaled_dot", "dot"):
        return f"needs dot products, but attention is {attention}"
    if d_k % 2:
        return f"turns pairs of features, but d_k is {d_k}"
    return None
