"""Which of a table's columns, or of a record's keys, hold the source and the target."""

import re
from collections.abc import Callable, Sequence

from aiayn.base.errors import UserError
from aiayn.corpus.languages import language_of
from aiayn.corpus.lines import normalize, setting

_ROLES = (
    re.compile(r"(source|src|input|original)([ _-]?(text|sentence))?"),
    re.compile(r"(target|tgt|trg|output|translation|translated|reference)([ _-]?(text|sentence))?"),
)
Columns = tuple[int | None, int | None]


def find_columns(
    names: Sequence[str], languages: Sequence[str], wanted: Sequence[str | int], where: object
) -> Columns:
    """The places of the two in `names`: as the user named them, by language, or else by role."""
    plain = [normalize(name).casefold() for name in names]

    def only(*tests: Callable[[str], object]) -> int | None:
        for test in tests:
            found = [place for place, name in enumerate(plain) if test(name)]
            if len(found) > 1:
                both = " and ".join(repr(names[place]) for place in found)
                raise UserError(f"{where} has {both}. Choose with {setting('columns')}.")
            if found:
                return found[0]
        return None

    def by_language(language: str) -> int | None:
        code = language.casefold()
        exact = only(lambda name: name.replace("-", "_") == code)
        same = language_of(code) or code
        # For en_US-en_GB, a column en-GB must not also pass for en_US.
        if exact is not None or len(set(map(language_of, languages))) == 1:
            return exact
        return only(lambda name: language_of(name) == same)

    if wanted:
        source, target = (only(normalize(str(name)).casefold().__eq__) for name in wanted)
        return source, target
    source, target = map(by_language, languages)
    if source is None or target is None:
        roles = only(_ROLES[0].fullmatch), only(_ROLES[1].fullmatch)
        if None not in roles or (source is None and target is None):
            return roles
    return source, target


def no_columns(where: object, names: Sequence[str], wanted: Sequence[str | int]) -> UserError:
    shown = ", ".join(repr(name[:30]) for name in list(names)[:10])
    return UserError(
        f"{where} has {shown}, among which {wanted[0]} and {wanted[1]} are not both found. "
        f"Check the pair, or name the source's and the target's with {setting('columns')}."
    )
