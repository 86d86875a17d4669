"""Reading text by line. Only LF ends a line, so that two aligned files stay aligned."""

import codecs
import gzip
import io
import re
import unicodedata
import zlib
from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path

from aiayn.base.errors import UserError

MAX_LINE_CHARACTERS = 1_000_000
_UNDECODABLE = re.compile("[\0\ud800-\udfff]")


def normalize(text: str) -> str:
    """Compose accents, and turn each run of white space (CR and U+2028 too) into one space."""
    return " ".join(unicodedata.normalize("NFC", text).replace("\ufeff", "").split())


def read_lines(path: Path) -> Iterator[str]:
    """Stream the normalised lines of a UTF-8 or UTF-16 file, which may be gzipped."""
    number = 0
    try:
        with _open_text(path) as file:
            while line := file.readline(MAX_LINE_CHARACTERS + 1):
                number += 1
                if len(line) > MAX_LINE_CHARACTERS:
                    raise UserError(
                        f"{path}, line {number}: longer than the limit of "
                        f"{MAX_LINE_CHARACTERS:,} characters. Put one sentence on each line."
                    )
                if _UNDECODABLE.search(line):
                    raise _not_text(path, number)
                yield normalize(line)
    except UnicodeError:
        raise _not_text(path, number + 1) from None
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise UserError(f"{path} cannot be read: {cause}. Check the file.") from None


def read_pairs(source: Path, target: Path) -> Iterator[tuple[str, str]]:
    """Stream two aligned files, and refuse them if one ends before the other."""
    rows = zip_longest(read_lines(source), read_lines(target))
    for paired, (left, right) in enumerate(rows):
        if left is None or right is None:
            longer = paired + 1 + sum(1 for _ in rows)
            counts = (paired, longer) if left is None else (longer, paired)
            raise UserError(
                f"{source} has {counts[0]:,} lines but {target} has {counts[1]:,}. "
                "Each line of one must translate the same line of the other."
            )
        yield left, right


def _not_text(path: Path, number: int) -> UserError:
    return UserError(f"{path}, line {number}: not UTF-8 or UTF-16 text. Save the file as UTF-8.")


def _open_text(path: Path) -> io.TextIOWrapper:
    file = gzip.GzipFile(path) if path.suffix == ".gz" else path.open("rb")
    try:
        encoding = _encoding(file.peek(256)[:256])
    except BaseException:
        file.close()
        raise
    # Bad bytes become lone surrogates, so that they can be blamed on the line that holds them.
    errors = "surrogateescape" if encoding == "utf-8" else "surrogatepass"
    return io.TextIOWrapper(file, encoding, errors, newline="\n")


def _encoding(start: bytes) -> str:
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    # Without a byte-order mark, UTF-16 gives itself away by a zero in every other byte.
    even, odd = start[::2].count(0), start[1::2].count(0)
    if max(even, odd) > len(start) / 4:
        return "utf-16-be" if even > odd else "utf-16-le"
    return "utf-8"
