"""Turning a file's bytes into text, a block at a time."""

import codecs
import io
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass

from aiayn.base.errors import SettingError, UserError
from aiayn.base.progress import warn_once
from aiayn.corpus.languages import may_use_windows_1252
from aiayn.corpus.streams import Source, open_bytes

BLOCK_BYTES = 1 << 16
UNDECODABLE = re.compile("[\0\ud800-\udfff]")
WESTERN = "cp1252"
_MAX_CHAOS = 0.2  # charset_normalizer's own bar for what looks like text
# In a file that is part UTF-8 and part Windows-1252, either reading garbles the other part.
_SECOND_BYTES = bytes(range(0x80, 0xC0)).decode(WESTERN, "ignore")
_UNDECODABLE_OR_MIXED = re.compile(f"{UNDECODABLE.pattern}|[ÂÃ][{_SECOND_BYTES}]|â€")


def setting(key: str) -> str:
    """How a message names a setting that both params.yaml and the commands have."""
    return f"data.{key} (--{key} on the command line)"


@dataclass(frozen=True)
class Decoding:
    """Besides Unicode, a file may be in `encoding`, or else for western languages Windows-1252."""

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
        from charset_normalizer import from_bytes

        named = self.encoding or "utf-8"
        western = not self.encoding and all(map(may_use_windows_1252, self.languages))
        choices = ["utf_8", "utf_16", "utf_32", WESTERN if western else named]
        if b"\0" in sample:  # Without that test, most short texts would pass for UTF-16.
            choices, sample = [*choices, "utf_16_le", "utf_16_be"], sample + bytes(-len(sample) % 4)
        found = from_bytes(
            sample, cp_isolation=choices, threshold=math.inf, preemptive_behaviour=False
        )
        # Bytes beyond ASCII are hardly ever UTF-8 by chance, however odd their text looks.
        ranked = sorted(
            found, key=lambda one: not (one.encoding == "utf_8" and one.multi_byte_usage)
        )
        fitting = (one for one in ranked if one.encoding != WESTERN or one.chaos < _MAX_CHAOS)
        return codecs.lookup(next((one.encoding for one in fitting), named)).name.upper()


DETECTED = Decoding()


def text_blocks(source: Source, decoding: Decoding) -> Iterator[str]:
    """Without a byte-order mark. The text before a fault comes out before the error."""
    decoder, lines, faults = None, 1, UNDECODABLE
    with open_bytes(source) as file:
        while (block := file.read1(BLOCK_BYTES)) or decoder:
            # Plain ASCII reads the same in every encoding, so the choice waits for other bytes.
            if not decoder and not _is_plain(block):
                block, encoding = _sampled(block, file, decoding)
                # Bad bytes become lone surrogates, so that the line that holds them can be named.
                errors = "surrogatepass" if encoding[:6] in ("UTF-16", "UTF-32") else None
                decoder = codecs.getincrementaldecoder(encoding)(errors or "surrogateescape")
                if encoding == WESTERN.upper() and not decoding.encoding:
                    warn_once(f"{source} is not UTF-8, and is read as Windows-1252.")
                    faults, encoding = _UNDECODABLE_OR_MIXED, "UTF-8 or CP1252"
            try:
                text = decoder.decode(block, not block) if decoder else block.decode()
            except UnicodeError:
                text = "\ud800"
            if decoding.encoding:  # A zero can no longer mean another encoding.
                text = text.replace("\0", " ")
            fault = faults.search(text) if decoder else None
            text = text[: fault.start()] if fault else text
            yield text.lstrip("\ufeff") if lines == 1 else text
            lines += text.count("\n")
            if fault:
                raise UserError(
                    f"{source}, line {lines}: not {encoding} text. Save the file as "
                    f"UTF-8, or name its encoding with {setting('encoding')}."
                )
            if not block:
                return


def encoding_at_start(source: Source, decoding: Decoding) -> str:
    """For a message. A start of plain ASCII counts as UTF-8."""
    with open_bytes(source) as file:
        block = file.read1(BLOCK_BYTES)
        return "UTF-8" if _is_plain(block) else _sampled(block, file, decoding)[1]


def _is_plain(block: bytes) -> bool:
    return block.isascii() and b"\0" not in block and b"\x1b" not in block  # ISO-2022 escapes


def _sampled(block: bytes, file: io.BufferedReader, decoding: Decoding) -> tuple[bytes, str]:
    """The block up to its line's end, and its encoding. A sample must not end in mid-character."""
    rest = b"" if block.rstrip(b"\0").endswith(b"\n") else file.readline(BLOCK_BYTES)
    block += rest
    sample = block.rstrip(bytes(range(128, 256))) if len(rest) == BLOCK_BYTES else block
    return block, decoding.encoding_of(sample)
