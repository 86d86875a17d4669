"""The bytes of a file or of an archive's member, unpacked on the way if they are compressed.

Members are read where they lie and never written out, so no name in an archive becomes a path.
"""

import bz2
import gzip
import io
import lzma
import os
import posixpath
import re
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import IO, Any, cast

from aiayn.base.errors import UserError
from aiayn.base.resources import size_text

# Past the first of these, a file may unpack to so many times its size. Text reaches about 5.
FREE_BYTES, MAX_RATIO = 100_000_000, 100
_READ_AHEAD_BYTES = 1 << 18  # More than any of the decompressors reads ahead.
_COMPRESSIONS = {rb"\x1f\x8b": gzip, rb"BZh[1-9](1AY&SY|\x17rE8P)": bz2, rb"\xfd7zXZ\0": lzma}
_UNREAD = {
    rb"\APK\x03\x04": "a zip archive. Unpack it, and name the files in it",
    rb"(?s)\A.{257}ustar(\0|  \0)": "a tar archive. Unpack it, and name the files in it",
    rb"\A(7z\xbc\xaf|Rar!\x1a)": "a 7z or RAR archive. Unpack it, and name the files in it",
    rb"\A\xd0\xcf\x11\xe0": "an old or encrypted Office file. Save it as .xlsx or as text",
    rb"\A%PDF-\d\.\d": "a PDF document. Save its sentences as text",
    rb"\A\x28\xb5\x2f\xfd": "compressed with Zstandard. Unpack it, or use gzip, bzip2 or xz",
    rb'(?m)^msgid ".*"\r?\nmsgstr "': "a gettext catalogue (.po). Convert it to XLIFF or TMX",
}
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, tarfile.TarError, zipfile.BadZipFile)


@dataclass(frozen=True)
class Member:
    """A file inside a tar or zip archive."""

    archive: Path
    name: str

    def __str__(self) -> str:
        return f"{self.name} in {self.archive}"

    @contextmanager
    def open(self, mode: str) -> Iterator[IO[bytes]]:
        with self.archive.open("rb") as file:
            zipped = file.read(2) == b"PK"
        if zipped:
            with zipfile.ZipFile(self.archive) as archive:
                for name in filter(self._is_named, archive.namelist()):
                    with archive.open(name) as found:
                        yield found
                    return
        else:
            with tarfile.open(self.archive) as tar:
                for entry in tar:
                    if entry.isfile() and self._is_named(entry.name):
                        yield cast(IO[bytes], tar.extractfile(entry))
                        return
        raise UserError(f"{self.archive} has no {self.name}. Delete it to fetch it again.")

    def _is_named(self, name: str) -> bool:
        return posixpath.normpath(name) == self.name


class Stdin:
    def __str__(self) -> str:
        return "stdin"

    def open(self, mode: str) -> IO[bytes]:
        # Not `sys.stdin`, whose lock a waiting thread would hold against Python's exit.
        return open(0, "rb", closefd=False)


Source = Path | Member | Stdin


def named(argument: str) -> Path | Stdin:
    """A command's argument, where `-` is stdin."""
    if argument == "-":
        return Stdin()
    if not Path(argument).exists() or Path(argument).is_dir():
        raise UserError(f"{argument} is not a file. Name one, or - for stdin.")
    return Path(argument)


def is_regular(source: Path | Stdin) -> bool:
    """Whether all of it is there already, as it is not in a pipe or on a terminal."""
    return stat.S_ISREG((os.fstat(0) if isinstance(source, Stdin) else source.stat()).st_mode)


@contextmanager
def open_bytes(source: Source) -> Iterator[io.BufferedReader]:
    """The first bytes say whether and how a file is compressed; its name does not count."""
    try:
        with source.open("rb") as opened:
            file = cast(io.BufferedReader, opened)
            start = file.peek(16)
            if not start:  # A terminal would wait for a second Ctrl-D.
                file = io.BufferedReader(io.BytesIO())
            for codec in [c for sign, c in _COMPRESSIONS.items() if re.match(sign, start)]:
                if file.seekable():
                    _Unpacked(source, file, codec).read_while_suspect()
                    file.seek(0)
                file = io.BufferedReader(_Unpacked(source, file, codec), 1 << 16)
                start = file.peek(16)
            for sign, kind in _UNREAD.items():
                if re.search(sign, start):
                    raise UserError(f"{source} is {kind}.")
            yield file
    except _DAMAGE as error:
        cause = getattr(error, "strerror", None) or error
        raise UserError(f"{source} cannot be read: {cause}. Check the file.") from None


def require_plausible_size(source: Source, unpacked: int, packed: int) -> None:
    if unpacked > max(FREE_BYTES, MAX_RATIO * packed):
        raise UserError(
            f"{source} unpacks to over {size_text(FREE_BYTES)} and over {MAX_RATIO} times its "
            "size, which is the limit. If it really is a corpus, save it as uncompressed text."
        )


class _Unpacked(io.RawIOBase):
    def __init__(self, source: Source, file: IO[bytes], codec: ModuleType) -> None:
        self._source = source
        self._file = file
        self._stream = codec.open(file)
        self._size = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = self._stream.readinto(buffer)
        self._size += count
        with suppress(OSError):  # A pipe cannot tell.
            require_plausible_size(self._source, self._size, self._file.tell())
        return int(count)

    def read_while_suspect(self) -> None:
        """Unpacking is far quicker than parsing, so this meets the limit within a second or so."""
        while self._size >= MAX_RATIO * (self._file.tell() - _READ_AHEAD_BYTES):
            if not self.read(1 << 20):
                return
