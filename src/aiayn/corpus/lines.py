"""Reading text by line. Only LF ends a line, so that two aligned files stay aligned."""

import codecs
import io
import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import zip_longest

from aiayn.base.errors import SettingError, UserError
from aiayn.base.progress import warn_once
from aiayn.corpus.languages import may_use_windows_1252
from aiayn.corpus.streams import Source, open_bytes

MAX_LINE_CHARACTERS = 1_000_000
UNDECODABLE = re.compile("[\0\ud800-\udfff]")
# What Cyrillic, East Asian, Mac and DOS text looks like when read as Windows-1252.
_GARBLED = re.compile("[À-ÿ]{4}|[a-z][ŠŽŸŒ„‚”†‡ˆ‰ƒ¤¦¨¯±³¶¸¹¼¾§][a-z]|[\x01-\x08]")
_UTF_8_AS_1252 = re.compile("[ÂÃ][^\0-\x7f]|â€")
_MARKS = {
    "utf-32": (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE),
    "utf-16": (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE),
    "utf-8": (codecs.BOM_UTF8,),
}

Pair = tuple[str, str]


@dataclass(frozen=True)
class Decoding:
    """How bytes become text. Without an `encoding`, the languages say which may be guessed."""

    languages: tuple[str, ...] = ()
    encoding: str | None = None

    def __post_init__(self) -> None:
        try:
            io.TextIOWrapper(io.BytesIO(), "utf-8" if self.encoding is None else self.encoding)
        except (LookupError, ValueError):
            problem = f"is {self.encoding!r}, but must be an encoding such as utf-8 or cp1250"
            raise SettingError("encoding", problem) from None


DETECTED = Decoding()


def normalize(text: str) -> str:
    """Compose accents, and turn each run of white space (CR and U+2028 too) into one space."""
    return " ".join(unicodedata.normalize("NFC", text).replace("\ufeff", "").split())


def setting(key: str) -> str:
    """How a message names a setting that both params.yaml and the commands have."""
    return f"data.{key} (--{key} on the command line)"


def read_lines(source: Source, decoding: Decoding = DETECTED) -> Iterator[str]:
    return map(normalize, raw_lines(source, decoding))


def read_pairs(source: Source, target: Source, decoding: Decoding = DETECTED) -> Iterator[Pair]:
    """Stream two aligned files, and refuse them if one has text after the other's end."""
    rows = zip_longest(read_lines(source, decoding), read_lines(target, decoding))
    for paired, (left, right) in enumerate(rows):
        if left is not None and right is not None:
            yield left, right
            continue
        longer, has_text = paired + 1, bool(left or right)
        for row in rows:
            longer, has_text = longer + 1, has_text or any(row)
        if has_text:
            counts = (paired, longer) if left is None else (longer, paired)
            raise UserError(
                f"{source} has {counts[0]:,} lines but {target} has {counts[1]:,}. "
                "Each line of one must translate the same line of the other."
            )


def raw_lines(source: Source, decoding: Decoding, mac_ends: bool = False) -> Iterator[str]:
    """With their ends and their white space. With `mac_ends`, CR serves if the start has no LF."""
    with open_bytes(source) as file:
        start = file.peek(1 << 16)
        newline = "\r" if mac_ends and b"\n" not in start and b"\r" in start else "\n"
        yield from bounded(decode(file, source, decoding, newline), source)


def bounded(lines: Iterator[str], name: object) -> Iterator[str]:
    for number, line in enumerate(lines, start=1):
        if len(line) > MAX_LINE_CHARACTERS and len(line.rstrip("\r\n")) > MAX_LINE_CHARACTERS:
            raise too_long(f"{name}, line {number}")
        yield line


def too_long(where: str) -> UserError:
    return UserError(
        f"{where}: longer than the limit of {MAX_LINE_CHARACTERS:,} characters. "
        "Give each sentence a line of its own."
    )


def decode(
    file: io.BufferedReader, name: object, decoding: Decoding, newline: str = "\n"
) -> Iterator[str]:
    """The lines of `file`, without a byte-order mark. One that is past the limit comes in parts."""
    marked = _unicode_form(file.peek(256)[:256])
    encoding = marked or codecs.lookup(decoding.encoding or "utf-8").name
    guess: _Legacy | _Windows1252 | None = None
    if not encoding.startswith("utf") and "a\n".encode(encoding) == b"a\n":
        guess = _Legacy(encoding)
    elif not (marked or decoding.encoding) and all(map(may_use_windows_1252, decoding.languages)):
        guess = _Windows1252(name)
    # Bad bytes become lone surrogates, so that they can be blamed on the line that holds them.
    errors = "surrogatepass" if encoding.startswith(("utf-16", "utf-32")) else "surrogateescape"
    text = io.TextIOWrapper(file, "utf-8" if guess else encoding, errors, newline=newline)
    number = 0
    with suppress(UnicodeError):
        while line := text.readline(MAX_LINE_CHARACTERS + 2):
            line = guess.mend(line) if guess else line
            if decoding.encoding and not marked:  # A zero can no longer mean another encoding.
                line = line.replace("\0", " ")
            if UNDECODABLE.search(line):
                break
            number += 1
            yield line if number > 1 else line.lstrip("\ufeff")
        else:
            return
    raise UserError(
        f"{name}, line {number + 1}: not {encoding.upper()} text. Save the file as UTF-8, or name "
        f"its encoding with {setting('encoding')}."
    )


def _unicode_form(start: bytes) -> str | None:
    if marked := next((name for name, marks in _MARKS.items() if start.startswith(marks)), None):
        return marked
    # Without a byte-order mark, UTF-16 gives itself away by a zero in every other byte.
    even, odd = start[::2].count(0), start[1::2].count(0)
    if max(even, odd) > len(start) / 4:
        return "utf-16-be" if even > odd else "utf-16-le"
    return None


class _Legacy:
    """One setting names the encoding of several files, and some of them may well be UTF-8."""

    def __init__(self, encoding: str) -> None:
        self._encoding, self._confirmed = encoding, False

    def mend(self, line: str) -> str:
        self._confirmed = self._confirmed or bool(UNDECODABLE.search(line))
        if self._confirmed or line.isascii():  # ISO-2022 is all ASCII.
            return line.encode("utf-8", "surrogateescape").decode(self._encoding, "surrogateescape")
        return line


class _Windows1252:
    """A file is taken for Windows-1252 if its first line beyond ASCII is not UTF-8.

    That holds only while its lines look like western text; a line that does not stays undecodable.
    """

    def __init__(self, name: object) -> None:
        self._name, self._utf_8, self._lines, self._garbled = name, False, 0, 0

    def mend(self, line: str) -> str:
        if self._utf_8 or line.isascii():
            return line
        valid = not UNDECODABLE.search(line)
        if valid and not self._lines:
            self._utf_8 = True
            return line
        text = line.encode("utf-8", "surrogateescape").decode("cp1252", "surrogateescape")
        self._lines += 1
        self._garbled += bool(_GARBLED.search(text))
        mixed = valid and _UTF_8_AS_1252.search(text)
        if mixed or 4 * self._garbled > self._lines or UNDECODABLE.search(text):
            return "\0"
        if self._lines == 1:
            warn_once(f"{self._name} is not UTF-8, and is read as Windows-1252.")
        return text
