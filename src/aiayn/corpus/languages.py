"""Language codes, tags and names, from the Unicode CLDR as Babel has it."""

import re
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple, TypeVar

# These need no look-up, so that their models also run on a host without Babel.
_WESTERN = re.compile("af|br|ca|d[ae]|e[nsu]|f[ior]|g[adl]|i[dst]|l[ab]|ms|n[blno]|oc|pt|s[qvw]")
_NAMING_LOCALES = ("en", "de", "fr", "es")
_WITHOUT_SPACES = ("Hans", "Hant", "Hani", "Jpan", "Thai", "Laoo", "Khmr", "Mymr", "Tibt", "Yiii")
_OTHER_REGION = re.compile(r"[a-z]{2}|\d{3}")  # private or withdrawn, as in en_XX
_LONGEST_NAME_WORDS = 3
_WORD = re.compile(r"[^\s!-/:-@\[-`{-~]+")  # \w would cut a word at an Indic vowel sign.

T = TypeVar("T")


class Tag(NamedTuple):
    language: str
    script: str = ""
    region: str = ""

    @property
    def likely_script(self) -> str:
        """`zh-TW` implies Traditional characters, where a bare `zh` leaves that open."""
        if self.script or not self.region:
            return self.script
        return _likely(f"{self.language}_{self.region}").script or _likely(self.language).script

    def fits(self, other: "Tag") -> bool:
        """Whether they may be one variety of one language."""
        details = (self.likely_script, other.likely_script), (self.region, other.region)
        same = self.language == other.language or {self.language, other.language} == {"no", "nb"}
        return same and all(a == b or not (a and b) for a, b in details)


def direction(
    found: Sequence[T], wanted: Sequence[Tag], agree: Callable[[T, Tag], object]
) -> int | None:
    """1 if two tags agree with a pair's as they stand, and -1 if they do only when reversed."""
    return next((step for step in (1, -1) if all(map(agree, found[::step], wanted))), None)


def words_of(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


def tag_of(code: str) -> Tag:
    """Of one side of a pair, as `pt_BR` or `zho_Hans`. A made-up code stands for itself."""
    if _WESTERN.fullmatch(code):
        return Tag(code)
    tag, _ = split_tag(words_of(code))
    return tag or Tag(code.casefold())


def language_of(code: str) -> str:
    """`EN`, `en-US`, `eng_Latn` and `English` all give `en`."""
    return tag_of(code).language


def split_tag(words: Sequence[str], named_in: tuple[str, ...] = ()) -> tuple[Tag | None, list[str]]:
    """The language that these words start with, and the words after it and its subtags.

    Names count in English, German, French, Spanish and the languages `named_in`.
    """
    for length in range(min(len(words), _LONGEST_NAME_WORDS), 0, -1):
        if code := _languages(named_in).get(" ".join(words[:length])):
            tag = _parsed(code)
            rest = list(words[length:])
            while rest and (rest[0] in _subtags() or _OTHER_REGION.fullmatch(rest[0])):
                tag = tag._replace(**_subtags().get(rest.pop(0), {}))
            return tag, rest
    return None, list(words)


def is_known(code: str) -> bool:
    """Whether it is a language with a two-letter code. Many words are rare three-letter ones."""
    tag, rest = split_tag(words_of(code))
    return tag is not None and not rest and len(tag.language) == 2


def names_of(codes: Sequence[str]) -> set[str]:
    """The lowercase codes and names under which these languages go."""
    languages = tuple(map(language_of, codes))
    known = _languages(languages).items()
    names = {name for name, code in known if code.partition("_")[0] in languages}
    return names | {code.casefold().replace("_", sign) for code in codes for sign in "-_"}


def script_of(code: str) -> str:
    tag = tag_of(code)
    if _WESTERN.fullmatch(tag.language):
        return tag.script or "Latn"
    return tag.likely_script or _likely(tag.language).script


def has_spaces(code: str) -> bool:
    """Between its words."""
    return script_of(code) not in _WITHOUT_SPACES


def may_be_western(code: str) -> bool:
    """A made-up code such as `src` says nothing against it."""
    return bool(_WESTERN.fullmatch(language_of(code))) or not is_known(code)


def _parsed(code: str) -> Tag:
    language, *subtags = code.split("_")
    script = next((subtag for subtag in subtags if len(subtag) == 4), "")
    return Tag(language, script, next((subtag for subtag in subtags if len(subtag) < 4), ""))


@cache
def _likely(code: str) -> Tag:
    return _parsed(_table("likely_subtags").get(code, code))


def _locale(code: str) -> Any:
    from babel import Locale

    return Locale(code)


def _table(name: Any) -> Any:
    from babel.core import get_global

    return get_global(name)


@cache
def _languages(named_in: tuple[str, ...]) -> dict[str, str]:
    """Each lowercase code or name, with its code in the CLDR."""
    from babel import localedata

    found = {"francais": "fr", "espanol": "es", "portugues": "pt", "mandarin": "zh"}
    for locale in filter(localedata.exists, (*named_in, *_NAMING_LOCALES)):
        found |= {" ".join(words_of(name)): c for c, name in _locale(locale).languages.items()}
    found |= {old: code for old, code in _table("language_aliases").items() if old != "src"}
    return found | {code: code for code in _locale("en").languages if "_" not in code}


@cache
def _subtags() -> dict[str, dict[str, str]]:
    """What each lowercase script, region or variant, by code or by name, adds to a tag."""
    english = _locale("en")
    found: dict[str, dict[str, str]] = {variant.casefold(): {} for variant in english.variants}
    for field, names in {"region": english.territories, "script": english.scripts}.items():
        found |= {key.casefold(): {field: c} for c, name in names.items() for key in (name, c)}
    return found | {"uk": {"region": "GB"}}
