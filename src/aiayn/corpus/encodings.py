"""Turning a file's bytes into text, a block at a time."""

import codecs
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from aiayn.base.errors import SettingError, UserError
from aiayn.base.progress import warn_once
from aiayn.corpus.languages import is_known, language_of, may_be_western
from aiayn.corpus.streams import Member, Source, is_regular, open_bytes

BLOCK_BYTES, SAMPLE_BYTES = 1 << 16, 1 << 19
UNDECODABLE = re.compile("[\0\ud800-\udfff]")
_WIDE = ("utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be")
_WINDOWS_AND_MAC = ("cp1252", "mac-roman")
_WESTERN = (*_WINDOWS_AND_MAC, "cp850")
# Any bytes can be read as western. With these on offer, text of no known language shows its script.
_OTHER_SCRIPTS = ("cp1251", "koi8-r", "cp932", "gb18030")
_COMMON_IN_UTF_8 = [sign.encode() for sign in "àáâäåçèéêíñóöøúüßÄÉÖÜ’“”–"]


def setting(key: str) -> str:
    """How a message names a setting that both params.yaml and the commands have."""
    return f"data.{key} (--{key} on the command line)"


@dataclass(frozen=True)
class Charset:
    """What is known of a file's encoding.

    Besides Unicode, it may be in `encoding`, or else in one that suits the `languages`.
    """

    languages: tuple[str, ...] = ()
    encoding: str | None = None
    is_certain: bool = False  # that it is in `encoding`, as a file with a known hash is

    def __post_init__(self) -> None:
        try:
            io.TextIOWrapper(io.BytesIO(), "utf-8" if self.encoding is None else self.encoding)
        except (LookupError, ValueError):
            problem = f"is {self.encoding!r}, but must be an encoding such as utf-8 or cp1250"
            raise SettingError("encoding", problem) from None

    def encoding_of(self, sample: bytes) -> str:
        """If none fits, the one to blame the fault on."""
        default = self.encoding or "utf-8"
        if self.is_certain:
            return default
        import chardet  # Late, so that a GPU host without it can train on a published dataset.

        found = chardet.detect(
            sample,
            include_encodings=["utf-8", *_WIDE, *self._non_unicode_encodings()],
            no_match_encoding=None,
            empty_input_encoding=None,
            compat_names=False,
        )
        return found["encoding"] or default

    def of_side(self, side: int) -> "Charset":
        """For a file that holds only the source (0) or the target (1)."""
        return replace(self, languages=self.languages[side : side + 1])

    def _non_unicode_encodings(self) -> tuple[str, ...]:
        if self.encoding or not all(map(may_be_western, self.languages)):
            return ()
        known = {language_of(code) for code in self.languages if is_known(code)}
        if not known:
            return _WINDOWS_AND_MAC + _OTHER_SCRIPTS
        # English has too few accents to tell cp850 by: most files would be taken for it.
        return _WINDOWS_AND_MAC if known == {"en"} else _WESTERN


DETECTED = Charset()


def text_blocks(source: Source, charset: Charset) -> Iterator[str]:
    """Without a byte-order mark. The text before a fault comes out before the error."""
    decoder = None
    encoding = "UTF-8"
    lines = 1
    guessed_from = 0  # the first line that is not UTF-8, if the file's encoding is a guess
    with open_bytes(source) as file:
        while (block := file.read1(BLOCK_BYTES)) or decoder:
            # Plain ASCII reads the same in every encoding, so the choice waits for other bytes.
            if not decoder and not _is_plain(block):
                block, encoding = _sampled(block, file, source, charset)
                # Bad bytes become lone surrogates, so that the line that holds them can be named.
                errors = "surrogatepass" if encoding.lower() in _WIDE else "surrogateescape"
                decoder = codecs.getincrementaldecoder(encoding)(errors)
                if not (charset.encoding or encoding.startswith("UTF")):
                    guessed_from = lines + _lines_of_utf_8(block)
            if guessed_from and not block.isascii():
                _check_guess(block, encoding, source, lines, guessed_from)
            try:
                text = decoder.decode(block, not block) if decoder else block.decode()
            except UnicodeError:
                text = "\ud800"
            if charset.encoding:  # A zero can no longer mean another encoding.
                text = text.replace("\0", " ")
            fault = UNDECODABLE.search(text) if decoder else None
            text = text[: fault.start()] if fault else text
            yield text.lstrip("\ufeff") if lines == 1 else text
            lines += text.count("\n")
            if fault:
                raise UserError(f"{source}, line {lines}: {_cause(fault[0], encoding)}")
            if not block:
                return


def encoding_at_start(source: Source, charset: Charset) -> str:
    """For a message. A start of plain ASCII counts as UTF-8."""
    with open_bytes(source) as file:
        block = file.read1(BLOCK_BYTES)
        return "UTF-8" if _is_plain(block) else _sampled(block, file, source, charset)[1]


def _is_plain(block: bytes) -> bool:
    return block.isascii() and b"\0" not in block and b"\x1b" not in block  # ISO-2022 escapes


def _sampled(
    block: bytes, file: io.BufferedReader, source: Source, charset: Charset
) -> tuple[bytes, str]:
    """The block with what else was read to judge it, and its encoding."""
    if isinstance(source, Member) or is_regular(source):
        block += file.read(SAMPLE_BYTES)
    elif not block.rstrip(b"\0").endswith(b"\n"):  # A pipe's writer may wait for an answer.
        block += file.readline(BLOCK_BYTES)
    return block, codecs.lookup(charset.encoding_of(block)).name.upper()


def _lines_of_utf_8(block: bytes) -> int:
    """At its start."""
    text = block.decode(errors="replace")
    return text.partition("\N{REPLACEMENT CHARACTER}")[0].count("\n")


def _check_guess(block: bytes, encoding: str, source: Source, line: int, guessed_from: int) -> None:
    """In a file that was joined from two encodings, either reading garbles the other part."""
    places = [block.find(sign) for sign in _COMMON_IN_UTF_8 if sign in block]
    if places and encoding.lower() in _WESTERN:
        line += block.count(b"\n", 0, min(places))
        raise UserError(
            f"{source}, line {guessed_from}: not UTF-8 text, though line {line} has some. Save all "
            f"of it as UTF-8, or name its encoding with {setting('encoding')}."
        )
    warn_once(
        f"{source} is not UTF-8, and is read as {encoding}. If its accents come out wrong, set "
        f"{setting('encoding')}."
    )


def _cause(character: str, encoding: str) -> str:
    """With its cure."""
    if character == "\0":
        return (
            "holds a NUL character, as a damaged file does. Remove it, or name the file's encoding "
            f"with {setting('encoding')}, which reads it as a space."
        )
    return (
        f"not {encoding} text. Save the file as UTF-8, or name its encoding with "
        f"{setting('encoding')}."
    )
