"""Turning a file's bytes into text, a block at a time."""

import codecs
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass

from aiayn.base.errors import SettingError, UserError
from aiayn.base.progress import warn_once
from aiayn.corpus.languages import may_be_western
from aiayn.corpus.streams import Member, Source, is_regular, open_bytes

BLOCK_BYTES, SAMPLE_BYTES = 1 << 16, 1 << 19
UNDECODABLE = re.compile("[\0\ud800-\udfff]")
_WIDE = ("utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be")
_WESTERN = ("cp1252", "mac-roman", "cp850")
# Any bytes can be read as western. With these on offer, another script shows as what it is.
_OTHER_SCRIPTS = ("cp1251", "koi8-r", "cp932", "gb18030")
_COMMON_IN_UTF_8 = [sign.encode() for sign in "àáâäåçèéêíñóöøúüßÄÉÖÜ’“”–"]


def setting(key: str) -> str:
    """How a message names a setting that both params.yaml and the commands have."""
    return f"data.{key} (--{key} on the command line)"


@dataclass(frozen=True)
class Decoding:
    """Besides Unicode, a file may be in `encoding`, or else in one for western languages."""

    languages: tuple[str, ...] = ()
    encoding: str | None = None

    def __post_init__(self) -> None:
        try:
            io.TextIOWrapper(io.BytesIO(), "utf-8" if self.encoding is None else self.encoding)
        except (LookupError, ValueError):
            problem = f"is {self.encoding!r}, but must be an encoding such as utf-8 or cp1250"
            raise SettingError("encoding", problem) from None

    def encoding_of(self, sample: bytes) -> str:
        """If none fits, the one to blame the fault on."""
        import chardet  # Late, since a bare GPU host reads only UTF-8.

        offered: tuple[str, ...] = _WIDE
        if not self.encoding and all(map(may_be_western, self.languages)):
            offered += _WESTERN
        found = chardet.detect(
            sample,
            include_encodings=[*offered, "utf-8", *_OTHER_SCRIPTS],
            no_match_encoding=None,
            compat_names=False,
        )["encoding"]
        return found if found in offered else self.encoding or "utf-8"


DETECTED = Decoding()


def text_blocks(source: Source, decoding: Decoding) -> Iterator[str]:
    """Without a byte-order mark. The text before a fault comes out before the error."""
    decoder, encoding, is_a_guess, lines = None, "UTF-8", False, 1
    with open_bytes(source) as file:
        while (block := file.read1(BLOCK_BYTES)) or decoder:
            # Plain ASCII reads the same in every encoding, so the choice waits for other bytes.
            if not decoder and not _is_plain(block):
                block, encoding = _sampled(block, file, source, decoding)
                # Bad bytes become lone surrogates, so that the line that holds them can be named.
                errors = "surrogatepass" if encoding.lower() in _WIDE else "surrogateescape"
                decoder = codecs.getincrementaldecoder(encoding)(errors)
                if is_a_guess := encoding.lower() in _WESTERN and not decoding.encoding:
                    warn_once(f"{source} is not UTF-8, and is read as {encoding}.")
            try:
                text = decoder.decode(block, not block) if decoder else block.decode()
            except UnicodeError:
                text = "\ud800"
            if decoding.encoding:  # A zero can no longer mean another encoding.
                text = text.replace("\0", " ")
            end, fault = _first_fault(text, encoding) if decoder else (None, "")
            if is_a_guess and (place := _first_utf_8(block[:end])) is not None:
                end = place
                fault = "this is UTF-8, and other lines are not. Save each part as UTF-8."
            text = text[:end]
            yield text.lstrip("\ufeff") if lines == 1 else text
            lines += text.count("\n")
            if fault:
                raise UserError(f"{source}, line {lines}: {fault}")
            if not block:
                return


def encoding_at_start(source: Source, decoding: Decoding) -> str:
    """For a message. A start of plain ASCII counts as UTF-8."""
    with open_bytes(source) as file:
        block = file.read1(BLOCK_BYTES)
        return "UTF-8" if _is_plain(block) else _sampled(block, file, source, decoding)[1]


def _is_plain(block: bytes) -> bool:
    return block.isascii() and b"\0" not in block and b"\x1b" not in block  # ISO-2022 escapes


def _sampled(
    block: bytes, file: io.BufferedReader, source: Source, decoding: Decoding
) -> tuple[bytes, str]:
    """The block with what else was read to judge it, and its encoding."""
    if not block.rstrip(b"\0").endswith(b"\n"):
        block += file.readline(BLOCK_BYTES)
    # Hardly any line is UTF-8 by chance, but a short one in a named encoding can be.
    start = block if decoding.encoding else _telling_part(block).partition(b"\n")[0]
    if b"\0" not in block and _is_utf_8(start):
        encoding = (decoding.encoding if block.isascii() else None) or "utf-8"
    else:
        if isinstance(source, Member) or is_regular(source):
            block += file.read(SAMPLE_BYTES)
        encoding = decoding.encoding_of(_telling_part(block))
    return block, codecs.lookup(encoding).name.upper()


def _is_utf_8(block: bytes) -> bool:
    """A block may end in mid-character."""
    try:
        codecs.getincrementaldecoder("utf-8")().decode(block, len(block) < BLOCK_BYTES)
    except UnicodeError:
        return False
    return True


def _telling_part(block: bytes) -> bytes:
    """Lines of plain ASCII would drown the few accents of an English text."""
    if b"\0" in block or block.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return block
    return b"".join(line for line in block.splitlines(keepends=True) if not line.isascii())


def _first_fault(text: str, encoding: str) -> tuple[int | None, str]:
    """Its place, and its cause with the cure."""
    if not (found := UNDECODABLE.search(text)):
        return None, ""
    if found[0] == "\0":
        return found.start(), (
            "holds a NUL character, as a damaged file does. Remove it, or name the file's encoding "
            f"with {setting('encoding')}, which reads it as a space."
        )
    return found.start(), (
        f"not {encoding} text. Save the file as UTF-8, or name its encoding with "
        f"{setting('encoding')}."
    )


def _first_utf_8(block: bytes) -> int | None:
    """In a file that was joined from two encodings, either reading garbles the other part."""
    return min((block.find(sign) for sign in _COMMON_IN_UTF_8 if sign in block), default=None)
