"""A reproduction of "Attention Is All You Need" (Vaswani et al., 2017)."""

from typing import TYPE_CHECKING

from aiayn.base.errors import UserError

if TYPE_CHECKING:
    from aiayn.decoding.translator import Translator

__all__ = ["Translator", "UserError"]


def __getattr__(name: str) -> object:
    # Loaded on demand: every stage imports this file, and training must not depend on search.
    if name == "Translator":
        from aiayn.decoding.translator import Translator

        return Translator
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
