"""How a dataclass declares a key of params.yaml."""

from dataclasses import field
from typing import TypeVar

T = TypeVar("T")


def setting(default: T, comment: str, details: str = "") -> T:
    """`make settings` puts `comment` beside the key in params.yaml, and both in docs/settings.md.

    It adds the choices of a `Literal` itself. `details` is Markdown. Neither text counts in the
    digests of the code, so rewording one reruns no stage.
    """
    return field(default=default, metadata={"comment": comment, "details": details})
