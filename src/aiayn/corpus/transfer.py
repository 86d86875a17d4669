"""One transfer, to bring a partial file to its end."""

import time
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from typing import Any

from aiayn.base.progress import Progress

BLOCK_BYTES = 1 << 20
TRIAL_SECONDS = 30  # after which an address may be judged slow


@dataclass(frozen=True)
class RemoteFile:
    """One address of a file. Another may offer it repacked, with its own name and sha256."""

    name: str  # "<dataset>/<file>", its place in the cache and in a mirror
    url: str
    size: int
    sha256: str


class TransferError(Exception):
    """The message is the cause."""


class Refusal(TransferError):
    """Asking this address again would not help."""


class TooSlow(Exception):
    def __init__(self, seconds_left: float) -> None:
        self.seconds_left = seconds_left


def size_of(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def transfer(
    remote: RemoteFile, partial: Path, patience: float, attempts: int, pause: float
) -> bool:
    """Return whether bytes that `partial` already had were kept.

    If the rest would take over `patience` seconds, it stops with `TooSlow`.
    """
    from urllib3.exceptions import HTTPError  # Late, since a bare GPU host only reads a mirror.

    from aiayn.corpus.connection import Unanswered, answer_of, get

    start = size_of(partial)
    try:
        with get(remote.url, start, attempts, pause) as response:
            if start and response.status == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
                return True  # There is nothing after what we have.
            if response.status >= HTTPStatus.MULTIPLE_CHOICES:
                raise Refusal(answer_of(response))
            if response.headers.get("Content-Type", "").lower().startswith("text/html"):
                raise Refusal("the answer is a web page, such as a network's login page")
            if start and response.status != HTTPStatus.PARTIAL_CONTENT:
                _receive_anew(response, remote, partial, patience)
                return False
            _receive(response, remote, partial, patience)
    except Unanswered as error:
        raise Refusal(error) from None
    except HTTPError as error:
        raise TransferError(f"the connection broke ({error})") from None
    return start > 0


def _receive_anew(response: Any, remote: RemoteFile, partial: Path, patience: float) -> None:
    """The server starts from the first byte. What we have stays until the answer proves no less."""
    fresh, enough = partial.with_suffix(".fresh"), min(size_of(partial), remote.size)
    fresh.unlink(missing_ok=True)
    try:
        _receive(response, remote, fresh, patience)
        if size_of(fresh) < enough:
            raise TransferError(f"only {size_of(fresh):,} of {remote.size:,} bytes arrived")
    finally:
        if size_of(fresh) >= enough:
            fresh.replace(partial)
        fresh.unlink(missing_ok=True)


def _receive(response: Any, remote: RemoteFile, path: Path, patience: float) -> None:
    start, started = size_of(path), time.monotonic()
    # A file that was released anew has another size, and may still be accepted.
    size = remote.size if response.length_remaining is None else start + response.length_remaining
    with path.open("ab") as file, Progress(remote.name, "bytes", size, start) as progress:
        while progress.done <= 2 * remote.size and (block := response.read1(BLOCK_BYTES)):
            file.write(block)
            progress.advance(len(block))
            seconds = time.monotonic() - started
            left = seconds * (size - progress.done) / (progress.done - start)
            if seconds >= TRIAL_SECONDS and left > patience:
                raise TooSlow(left)
    if progress.done > 2 * remote.size:
        path.unlink()
        raise Refusal(f"it is over twice the expected {remote.size:,} bytes")
    if progress.done < size:
        raise TransferError(f"only {progress.done:,} of {size:,} bytes arrived")
