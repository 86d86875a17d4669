"""The search's settings."""

from dataclasses import dataclass
from numbers import Integral

from aiayn.base.errors import SettingError, require_at_least, require_at_most


@dataclass(frozen=True)
class SearchSettings:
    """The defaults are the paper's."""

    beam_size: int = 4
    alpha: float = 0.6
    extra_length: int = 50

    def __post_init__(self) -> None:
        for key in ("beam_size", "extra_length"):
            if not isinstance(value := getattr(self, key), Integral):
                raise SettingError(key, f"is {value!r}, but must be a whole number")
        require_at_least(1, self, "beam_size")
        require_at_least(0, self, "alpha", "extra_length")
        require_at_most(1000, self, "beam_size", "extra_length")
        require_at_most(10, self, "alpha")
