"""How a dataclass declares a key of params.yaml."""

import posixpath
import re
from collections.abc import Collection
from dataclasses import Field, field, fields
from typing import Any, NamedTuple, TypeVar

from aiayn.base.errors import SettingError

T = TypeVar("T")

OPTIONS = "options"  # the key of the user's own settings, which is in no section
_OWN_NAME = re.compile(r"(.+\.py):([^\W\d]\w*)")


class OwnName(NamedTuple):
    """A class or a function in a user's file, which a setting gives as "file.py:name"."""

    file: str
    name: str

    def __str__(self) -> str:
        return f"{self.file}:{self.name}"


def setting(default: T, comment: str, details: str = "") -> T:
    """`make settings` puts `comment` beside the key in params.yaml, and both in docs/settings.md.

    It adds the choices of a `Literal` itself. `details` is Markdown. Neither text counts in the
    digests of the code, so rewording one reruns no stage.
    """
    return field(default=default, metadata={"comment": comment, "details": details})


def setting_fields(settings: Any) -> list[Field[Any]]:
    """Those of a dataclass that are keys of its section."""
    return [one for one in fields(settings) if "comment" in one.metadata]


def own_name(value: str) -> OwnName | None:
    found = _OWN_NAME.fullmatch(value)
    return OwnName(posixpath.normpath(found[1]), found[2]) if found else None


def require_choice(key: str, value: str, ours: Collection[str], example: str) -> None:
    """Refuse a value that is none of ours, and names nothing in a user's file either."""
    if value not in ours and not own_name(value):
        choices = f'{", ".join(ours)}, or your own as in "{example}"'
        raise SettingError(key, f"is {value!r}, but must be {choices}")
