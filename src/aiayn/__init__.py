"""A reproduction of "Attention Is All You Need" (Vaswani et al., 2017)."""

from typing import TYPE_CHECKING

from aiayn.base.errors import UserError

if TYPE_CHECKING:
    from aiayn.decoding.translator import Translator
    from aiayn.results.frame import load_results

__all__ = ["Translator", "UserError", "load_results"]


def __getattr__(name: str) -> object:
    # Loaded on demand: every stage imports this file, and training must not depend on these.
    if name == "Translator":
        from aiayn.decoding.translator import Translator

        return Translator
    if name == "load_results":
        from aiayn.results.frame import load_results

        return load_results
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
