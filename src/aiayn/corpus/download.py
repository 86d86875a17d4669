"""Fetching a file whose sha256 is known: from the mirror, the cache or the network."""

import http.client
import os
import ssl
import time
import urllib.error
import urllib.request
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from aiayn.base.errors import UserError
from aiayn.base.files import file_sha256
from aiayn.base.locks import holding
from aiayn.base.progress import Progress, warn

ATTEMPTS = 3
TIMEOUT_SECONDS, PAUSE_SECONDS = 30, 1
BLOCK_BYTES = 1 << 20


@dataclass(frozen=True)
class RemoteFile:
    """One address of a file. Another may offer it repacked, with its own name and sha256."""

    name: str  # "<dataset>/<file>", its place in the cache and in a mirror
    url: str
    size: int
    sha256: str


class _TransferError(Exception):
    """One attempt failed; the message is the cause."""


class _Refusal(_TransferError):
    """Asking this address again would not help."""


def fetch(
    copies: Sequence[RemoteFile],
    cache: Path,
    accepted: Collection[str] = (),
    attempts: int = ATTEMPTS,
) -> Path:
    """The path of one of `copies`, whose sha256 has just been found right or among `accepted`."""
    if (mirror := _mirror()) and (found := _first_whole(copies, mirror, accepted)):
        return found
    place, failures = cache / copies[0].name, []
    # Both pairs need some of the same files, and their stages may run side by side.
    waiting = f"{copies[0].name}: waiting for another process that is fetching it"
    with holding(place.with_name(f".{place.name}.lock"), waiting):
        if found := _first_whole(copies, cache, accepted):
            return found
        for remote in copies:
            try:
                path = _persist(remote, cache, accepted, attempts)
            except _TransferError as error:
                failures.append(f"{remote.url} could not be downloaded: {error}.")
                if remote is not copies[-1]:
                    warn(f"{failures[-1]} Trying the next address.")
            else:
                for other in copies:
                    _partial(other, cache).unlink(missing_ok=True)
                return path
    raise UserError(
        f"{' '.join(failures)} Run again, or put the file at {place}, "
        f"or set AIAYN_MIRROR to a folder that holds {copies[0].name}."
    )


def bytes_to_fetch(copies: Sequence[RemoteFile], cache: Path) -> int:
    """Judged by which files are there, without hashing them."""
    folders = [folder for folder in (_mirror(), cache) if folder]
    if any((folder / remote.name).is_file() for folder in folders for remote in copies):
        return 0
    return max(copies[0].size - _size(_partial(copies[0], cache)), 0)


def _mirror() -> Path | None:
    if not (folder := os.environ.get("AIAYN_MIRROR")):
        return None
    if not (Path(folder).is_absolute() and Path(folder).is_dir()):
        raise UserError(
            f"AIAYN_MIRROR is {folder!r}, which is not the absolute path of a folder. "
            "It must be absolute, since experiments run in a copy of the checkout."
        )
    return Path(folder)


def _first_whole(
    copies: Sequence[RemoteFile], folder: Path, accepted: Collection[str]
) -> Path | None:
    for path, remote in {folder / remote.name: remote for remote in copies}.items():
        if path.is_file():
            if not (problem := _mismatch(path, remote, accepted)):
                return path
            warn(f"{path} is not used: {problem}.")
    return None


def _mismatch(path: Path, remote: RemoteFile, accepted: Collection[str]) -> str | None:
    if (found := file_sha256(path)) in (remote.sha256, *map(str.lower, accepted)):
        return None
    return (
        f"its sha256 is {found}, not {remote.sha256} "
        "(if you trust this file, add the first to data.accept_sha256)"
    )


def _partial(remote: RemoteFile, cache: Path) -> Path:
    path = cache / remote.name
    return path.with_name(f".{path.name}.partial")


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _persist(remote: RemoteFile, cache: Path, accepted: Collection[str], attempts: int) -> Path:
    """Try one address until it has failed `attempts` times in a row without getting further."""
    partial, failed, furthest = _partial(remote, cache), 0, 0
    while True:
        try:
            continued = _transfer(remote, partial)
            if not (problem := _mismatch(partial, remote, accepted)):
                return partial.replace(cache / remote.name)
            size = _size(partial)
            partial.unlink()
            if continued:  # The earlier bytes may be to blame.
                warn(f"{remote.name} was damaged, and is fetched from its start.")
                failed += 1
                if failed <= attempts:
                    continue
            short = f"only {size:,} of {remote.size:,} bytes arrived, and " * (size < remote.size)
            raise (_TransferError if short else _Refusal)(short + problem)
        except _TransferError as error:
            failed = 1 if _size(partial) > furthest else failed + 1
            furthest = max(furthest, _size(partial))
            if isinstance(error, _Refusal) or failed >= attempts:
                raise
            warn(f"{remote.url} could not be downloaded: {error}. Trying again.")
            time.sleep(failed * PAUSE_SECONDS)


def _transfer(remote: RemoteFile, partial: Path) -> bool:
    """Bring `partial` to the file's end. Return whether bytes that it already had were kept."""
    start = _size(partial)
    request = urllib.request.Request(remote.url, headers={"User-Agent": "aiayn"})
    if start:
        request.add_header("Range", f"bytes={start}-")
    try:
        with urllib.request.urlopen(request, timeout=TIMEOUT_SECONDS) as response:
            start = start if response.status == http.HTTPStatus.PARTIAL_CONTENT else 0
            _receive(response, remote, partial, start)
    except urllib.error.HTTPError as error:
        if start and error.code == http.HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            return True  # There is nothing after what we have.
        kind = _Refusal if error.code in (401, 403, 404, 410) else _TransferError
        raise kind(f"the server answered {error.code} {error.reason}") from None
    except urllib.error.URLError as error:
        raise _TransferError(error.reason) from None
    except (ConnectionError, TimeoutError, ssl.SSLError, http.client.HTTPException) as error:
        raise _TransferError(f"the connection broke ({error!r})") from None
    return start > 0


def _receive(response: Any, remote: RemoteFile, partial: Path, start: int) -> None:
    # A file that was released anew has another size, and may still be accepted.
    size = remote.size if response.length is None else start + response.length
    with (
        partial.open("ab" if start else "wb") as file,
        Progress(remote.name, "bytes", size, start) as progress,
    ):
        while progress.done <= 2 * remote.size and (block := response.read1(BLOCK_BYTES)):
            file.write(block)
            progress.advance(len(block))
    if progress.done > 2 * remote.size:
        partial.unlink()
        raise _Refusal(f"it is over twice the expected {remote.size:,} bytes")
    if progress.done < size:
        raise _TransferError(f"only {progress.done:,} of {size:,} bytes arrived")
