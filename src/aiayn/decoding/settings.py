"""The search's settings."""

from dataclasses import dataclass
from numbers import Integral

from aiayn.base.errors import SettingError, require_at_least, require_at_most
from aiayn.base.settings import setting


@dataclass(frozen=True)
class SearchSettings:
    """The defaults are the paper's."""

    beam_size: int = setting(4, "1 is greedy search", "At most 1,000")
    alpha: float = setting(0.6, "the length penalty's exponent", "From 0 to 10")
    extra_length: int = setting(
        50,
        "an output has at most its input's tokens plus these",
        "Or [more outside the tables](translating.md#which-hypothesis-wins). At most 1,000",
    )

    def __post_init__(self) -> None:
        for key in ("beam_size", "extra_length"):
            if not isinstance(value := getattr(self, key), Integral):
                raise SettingError(key, f"is {value!r}, but must be a whole number")
        require_at_least(1, self, "beam_size")
        require_at_least(0, self, "alpha", "extra_length")
        require_at_most(1000, self, "beam_size", "extra_length")
        require_at_most(10, self, "alpha")
