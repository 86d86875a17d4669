"""Telling which language a column, a key or a file's name stands for."""

import re

# Beside its two-letter code, a language may go by these. Any other code matches only itself.
_NAMES = {
    "ar": "ara arabic",
    "cs": "ces cze czech čeština",
    "da": "dan danish dansk",
    "de": "deu ger german deutsch allemand alemán",
    "el": "ell greek",
    "en": "eng english englisch anglais inglés",
    "es": "spa spanish español spanisch espagnol",
    "fi": "fin finnish suomi",
    "fr": "fra fre french français francais französisch francés",
    "he": "heb hebrew",
    "hi": "hin hindi",
    "hu": "hun hungarian magyar",
    "it": "ita italian italiano italienisch italien",
    "ja": "jpn japanese 日本語",
    "ko": "kor korean",
    "nl": "nld dut dutch nederlands",
    "pl": "pol polish polski",
    "pt": "por portuguese português",
    "ro": "ron romanian română",
    "ru": "rus russian русский",
    "sv": "swe swedish svenska",
    "tr": "tur turkish türkçe",
    "uk": "ukr ukrainian",
    "vi": "vie vietnamese",
    "zh": "zho chi chinese 中文",
}
_CODES = {name: code for code, names in _NAMES.items() for name in (code, *names.split())}
_WINDOWS_1252 = re.compile(
    "af|br|ca|d[ae]|e[nsu]|f[ior]|g[adl]|i[dst]|l[ab]|ms|n[blno]|oc|pt|s[qvw]"
)
_FILLER = re.compile(r"(?<![^\W_])(text|sentence|translation|source|target|src|tgt)s?(?![^\W_])")
_TAG = re.compile(r"(\w+?)(?:[-_](?:[a-z]{2}|[a-z]{4}|\d{3})| ?\(.*\))*")


def language_of(name: str) -> str:
    """`EN`, `en-US`, `English` and `text_en` all give `en`. Other text gives what is no code."""
    tag = _TAG.fullmatch(_FILLER.sub("", name.casefold()).strip(" _-.:#"))
    return _CODES.get(tag[1], tag[1]) if tag else ""


def is_known(name: str) -> bool:
    return language_of(name) in _NAMES


def may_use_windows_1252(language: str) -> bool:
    """A made-up code such as `src` says nothing against it."""
    code = language_of(language)
    return len(code) != 2 or bool(_WINDOWS_1252.fullmatch(code))
