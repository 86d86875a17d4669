"""The model's shape, under the paper's names."""

import re
from dataclasses import dataclass
from typing import Literal

from aiayn.base.errors import SettingError, require_at_least, require_at_most, require_fraction

BASELINES = ("recurrent", "convolutional")  # Each is a module here, with a class of its name.
ARCHITECTURES = ("transformer", *BASELINES)
VARIANT_KEYS = ("positions", "window", "norm", "activation", "attention")
_OWN_ARCHITECTURE = re.compile(r"(.+\.py):([^\W\d]\w*)")


@dataclass(frozen=True)
class ModelSettings:
    """The defaults are the paper's base model. variants.py has the parts for other choices."""

    N: int = 6
    d_model: int = 512
    d_ff: int = 2048
    h: int = 8
    d_k: int = 64
    d_v: int = 64
    dropout: float = 0.1
    attention_dropout: float = 0.0
    positions: Literal["sinusoidal", "learned", "rotary", "none"] = "sinusoidal"
    max_positions: int = 1024
    window: int | None = None  # how far self-attention reaches to either side (section 4)
    architecture: str = "transformer"  # or a user's own, as file.py:Class
    norm: Literal["post", "pre"] = "post"
    activation: Literal["relu", "gelu", "swiglu"] = "relu"
    attention: Literal["scaled_dot", "dot", "additive", "linear"] = "scaled_dot"
    d_hidden: int | None = None  # of the recurrent baseline's LSTMs; None: d_model

    def __post_init__(self) -> None:
        require_at_least(1, self, "N", "d_model", "d_ff", "h", "d_k", "d_v", "window")
        require_at_most(1000, self, "N")
        require_at_least(2, self, "max_positions", "d_hidden")
        require_fraction(self, "dropout", "attention_dropout")
        if self.d_model % 2:
            problem = f"is {self.d_model}, but must be even: sines and cosines come in pairs"
            raise SettingError("d_model", problem)
        if self.architecture not in ARCHITECTURES and not self.own_class:
            choices = f"{', '.join(ARCHITECTURES)}, or your own as in my_model.py:MyModel"
            raise SettingError("architecture", f"is {self.architecture!r}, but must be {choices}")
        self._check_combination()

    @property
    def own_class(self) -> tuple[str, str] | None:
        """The file and the class, if the architecture is a user's."""
        found = _OWN_ARCHITECTURE.fullmatch(self.architecture)
        return (found[1], found[2]) if found else None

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
        if self.positions == "rotary" and self.attention not in ("scaled_dot", "dot"):
            problem = f"is rotary, which needs dot products, but attention is {self.attention}"
            raise SettingError("positions", problem)
        if self.positions == "rotary" and self.d_k % 2:
            problem = f"is rotary, which turns pairs of features, but d_k is {self.d_k}"
            raise SettingError("positions", problem)
        for key in ("window", "attention_dropout"):
            value = getattr(self, key)
            if self.attention == "linear" and value:
                problem = f"is linear, which forms no attention weights, but {key} is {value}"
                raise SettingError("attention", problem)
