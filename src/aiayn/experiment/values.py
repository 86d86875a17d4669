"""A run's settings as one flat table, which sections, overrides and rows change in turn.

No key occurs in two sections, so a row can say `h: 4` with no section's name. Each value
remembers where it was set, so that an error can name the place to mend.
"""

import json
import re
from collections.abc import Collection
from dataclasses import dataclass, fields
from fractions import Fraction
from typing import Any, Literal, Self, TypeVar, get_args, get_origin

from pydantic import ValidationError

from aiayn.base.errors import SettingError, hint
from aiayn.base.files import type_adapter
from aiayn.base.settings import OPTIONS, setting_fields
from aiayn.corpus.settings import CorpusSettings
from aiayn.data.settings import SubwordSettings
from aiayn.decoding.settings import SearchSettings
from aiayn.experiment.recipes import PAPER, RECIPE, RECIPE_KEYS, checked_recipe, recipe_value
from aiayn.experiment.studies import StudySettings
from aiayn.models.settings import ModelSettings
from aiayn.training.settings import AveragingSettings, TrainingSettings

T = TypeVar("T")

SECTIONS: dict[str, Any] = {
    "data": CorpusSettings,
    "bpe": SubwordSettings,
    "model": ModelSettings,
    "train": TrainingSettings,
    "average": AveragingSettings,
    "decode": SearchSettings,
    "studies": StudySettings,
}
_FIELDS = {field.name: field for section in SECTIONS.values() for field in setting_fields(section)}
# These follow other settings when unset; see `Values.get`.
_FOLLOWERS = ("d_ff", "d_k", "d_v", "validate_every", "checkpoint_every", *RECIPE_KEYS)
_VALIDATIONS = 10
_CHECKPOINTS = 25
_OPTION_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,63}")
_FACTOR = re.compile(r"x(\d+\.\d+|\d+(/[1-9]\d*)?)")


def keys_of(*sections: str) -> list[str]:
    return [field.name for section in sections for field in setting_fields(SECTIONS[section])]


def defaults_of(section: str) -> dict[str, Any]:
    """What each key is if params.yaml leaves it out, as that file would write it."""
    defaults = {}
    for field in setting_fields(SECTIONS[section]):
        default = None if field.name in _FOLLOWERS else field.default
        defaults[field.name] = list(default) if isinstance(default, tuple) else default
    return defaults


def comment_of(key: str) -> str:
    """As params.yaml has it beside the key."""
    field = _FIELDS[key]
    comment = field.metadata["comment"]
    for kind in (field.type, *get_args(field.type)):  # The latter for `Literal[...] | None`.
        if get_origin(kind) is Literal:
            comment += f" ({', '.join(get_args(kind))})"
    if key in RECIPE_KEYS and field.default is not None:
        comment += "; null: the recipe's"
    return comment


def mapping(value: object, where: str, allowed: Collection[str] | None = None) -> dict[str, Any]:
    """`value` as a mapping whose keys are all `allowed`."""
    if not isinstance(value, dict):
        raise SettingError(where, f"is {value!r}, but must be a mapping such as {{key: value}}")
    for key in value:
        if allowed is not None and key not in allowed:
            raise SettingError(f"{where}.{key}".lstrip("."), f"is unknown. {hint(key, allowed)}")
    return value


@dataclass(frozen=True)
class Values:
    values: dict[str, Any]
    origins: dict[str, str]

    @classmethod
    def from_sections(cls, params: dict[str, Any]) -> Self:
        """The base model's settings. A key that is left out takes the paper's value."""
        values: dict[str, Any] = {OPTIONS: _options(params.get(OPTIONS, {}), OPTIONS)}
        values[RECIPE] = checked_recipe(params.get(RECIPE, PAPER), RECIPE)
        origins = {OPTIONS: OPTIONS, RECIPE: RECIPE}
        for section in SECTIONS:
            given = params.get(section, {})
            for key, default in defaults_of(section).items():
                origins[key] = f"{section}.{key}"
                values[key] = _typed(key, given.get(key, default), origins[key])
        return cls(values, origins)

    def changed(self, changes: dict[str, Any], where: str) -> Self:
        """These values with some replaced: by a plain value, or by a factor such as `x1/3`.

        `options` are replaced one by one. A recipe comes first, so the other changes win over it.
        """
        start = self._with_recipe(changes[RECIPE], where) if RECIPE in changes else self
        values = dict(start.values)
        origins = dict(start.origins)
        for key, value in changes.items():
            origins[key] = f"{where}.{key}"
            if key == RECIPE:
                continue
            if key == OPTIONS:
                values[key] = values[key] | _options(value, origins[key])
                continue
            if isinstance(value, str) and _FACTOR.fullmatch(value):
                value = start._scaled(key, value, origins[key])
            values[key] = _typed(key, value, origins[key])
        return type(self)(values, origins)

    def fixed(self, **values: Any) -> Self:
        """With values that the pipeline decides, and not the user."""
        return type(self)(self.values | values, self.origins)

    def get(self, key: str) -> Any:
        values = self.values
        if values[key] is not None or key not in _FOLLOWERS:
            return values[key]
        if key in RECIPE_KEYS:
            model = values["architecture"], values["attention"], self.get("d_k")
            return recipe_value(values[RECIPE], key, *model)
        if key in ("validate_every", "checkpoint_every"):
            count = _VALIDATIONS if key == "validate_every" else _CHECKPOINTS
            return max(values["steps"] // count, 1)
        if key not in (widths := usual_widths(values["d_model"], values["h"])):
            raise SettingError(
                self.origins["d_model"],
                f"is {values['d_model']}, which {self.origins['h']} ({values['h']}) does not "
                "divide. Change one of them, or set d_k and d_v.",
            )
        return widths[key]

    def build(self, section: type[T]) -> T:
        """One section's dataclass, which checks its own ranges."""
        arguments = {field.name: self.get(field.name) for field in fields(section)}  # type: ignore[arg-type]
        try:
            return section(**arguments)
        except SettingError as error:
            raise SettingError(self.origins[error.key], error.problem) from None

    def _with_recipe(self, name: object, where: str) -> Self:
        """Another recipe replaces all that was chosen for the present one, such as its rate."""
        recipe = checked_recipe(name, f"{where}.{RECIPE}")
        if recipe == self.values[RECIPE]:
            return self
        values = self.values | dict.fromkeys(RECIPE_KEYS) | {RECIPE: recipe}
        origins = self.origins | {key: f"{where}.{key}" for key in RECIPE_KEYS}
        return type(self)(values, origins)

    def _scaled(self, key: str, factor: str, where: str) -> int | float:
        base = self.get(key)
        if type(base) not in (int, float):
            raise SettingError(where, f"is {factor}, but {self.origins[key]} is not a number")
        product = Fraction(str(base)) * Fraction(factor[1:])
        if isinstance(base, float):
            return float(product)
        if product.denominator != 1:
            raise SettingError(
                where,
                f"is {factor} of {base}, which is not a whole number. "
                f"Change {self.origins[key]} or the factor.",
            )
        return int(product)


def usual_widths(d_model: int, h: int) -> dict[str, int]:
    """As in the paper. The heads have none unless they divide d_model."""
    heads = dict.fromkeys(("d_k", "d_v"), d_model // h) if h > 0 and not d_model % h else {}
    return {"d_ff": 4 * d_model, **heads}


def _options(given: object, where: str) -> dict[str, Any]:
    """They are stored as JSON, and their names become MLflow's parameters and tables' columns."""
    for name, value in mapping(given, where).items():
        if not (isinstance(name, str) and _OPTION_NAME.fullmatch(name)):
            problem = "needs a name of up to 64 letters, digits and _, starting with a letter"
            raise SettingError(f"{where}.{name}", problem)
        try:
            is_kept = json.loads(json.dumps(value, allow_nan=False)) == value
        except (TypeError, ValueError):
            is_kept = False
        if not is_kept:
            raise SettingError(
                f"{where}.{name}",
                f"is {value!r}, but must be a finite number, text, true, false or null, or a list "
                "of those, or a mapping from text to them",
            )
    return dict(mapping(given, where))


def _typed(key: str, value: object, where: str) -> Any:
    if value is None and key in _FOLLOWERS:
        return None
    if _FIELDS[key].default == () and not isinstance(value, list | tuple):
        value = [] if value is None else [value]  # A list of one needs no brackets.
    kind: Any = _FIELDS[key].type
    # Pydantic would read these as 0 and 1.
    if isinstance(value, bool) and kind is not bool:
        raise SettingError(where, f"is {str(value).lower()}, but is not a switch")
    try:
        checked = type_adapter(kind).validate_python(value)
    except ValidationError as error:
        expected = error.errors()[0]["msg"].removeprefix("Input ").partition(", unable")[0]
        raise SettingError(
            where, f"is {'unset' if value is None else repr(value)}, but {expected}"
        ) from None
    if isinstance(checked, int | float) and not abs(checked) < 2**63:
        raise SettingError(where, f"is {value!r}, but must be finite and below 2^63")
    return checked
