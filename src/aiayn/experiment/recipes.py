"""The recipes: named values for the keys that params.yaml leaves to them. See docs/recipe.md."""

from typing import Any

from aiayn.base.errors import SettingError, hint
from aiayn.models.settings import BASELINES, VARIANT_KEYS, ModelSettings, why_not_rotary
from aiayn.training.settings import TrainingSettings

RECIPE = "recipe"  # the key, at the top of params.yaml and in a row
PAPER, FAST = "paper", "fast"

_FAST: dict[str, Any] = {
    "norm": "pre",
    "activation": "swiglu",
    "positions": "rotary",
    "optimizer": "muon",
    "learning_rate": None,  # The paper's formula lowers it for a wider model.
    "lr_scale": 1.0,
    "adam_lr_scale": 2.0,
    "muon_iterations": 3,
    "weight_decay": 0.1,
    "schedule": "linear",
    "warmup_steps": 100,
    "cooldown_steps": 0,
}
_PAPER = {
    key: getattr(ModelSettings if hasattr(ModelSettings, key) else TrainingSettings, key)
    for key in _FAST
}
RECIPES = {PAPER: _PAPER, FAST: _FAST}
RECIPE_KEYS = tuple(_FAST)


def checked_recipe(name: object, where: str) -> str:
    if not (isinstance(name, str) and name in RECIPES):
        raise SettingError(where, f"is {name!r}. {hint(name, RECIPES)}")
    return name


def recipe_value(recipe: str, key: str, architecture: str, attention: str, d_k: int) -> Any:
    """A model that cannot take one of a recipe's parts keeps the paper's."""
    value = RECIPES[recipe][key]
    if architecture in BASELINES and key in VARIANT_KEYS:
        return _PAPER[key]
    if value == "rotary" and why_not_rotary(attention, d_k):
        return _PAPER[key]
    return value
