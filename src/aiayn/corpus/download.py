"""Fetching a file whose sha256 is known: from the mirror, the cache or the network."""

import math
import os
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from http import HTTPStatus
from itertools import product
from pathlib import Path
from typing import Any

from aiayn.base.errors import UserError
from aiayn.base.files import file_sha256
from aiayn.base.progress import Progress, duration, warn
from aiayn.base.resources import file_lock

ATTEMPTS = 5
PAUSE_SECONDS = 2  # before a broken transfer goes on; those between requests double from it
PATIENCE_SECONDS = 1_800  # If an address would take longer, the others are tried first.
TRIAL_SECONDS = 30  # after which an address may be judged slow
BLOCK_BYTES = 1 << 20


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


def fetch(
    copies: Sequence[RemoteFile],
    cache: Path,
    accepted: Collection[str] = (),
    attempts: int = ATTEMPTS,
) -> Path:
    """The path of one of `copies`, whose sha256 has just been found right or among `accepted`."""
    if (mirror := _mirror()) and (found := _first_whole(copies, mirror, accepted)):
        return found
    place = cache / copies[0].name
    # Both pairs need some of the same files, and their stages may run side by side.
    waiting = f"{copies[0].name}: waiting for another process that is fetching it"
    with file_lock(place.with_name(f".{place.name}.lock"), waiting):
        for remote in copies:
            kept = _aside(remote, cache, "untrusted")
            if accepted and kept.exists() and not _mismatch(kept, remote, accepted):
                kept.replace(cache / remote.name)
        found = _first_whole(copies, cache, accepted)
        found = found or _download(copies, cache, accepted, attempts)
        for remote, kind in product(copies, ("partial", "untrusted")):
            _aside(remote, cache, kind).unlink(missing_ok=True)
        return found


def at_hand(copies: Sequence[RemoteFile], cache: Path, accepted: Collection[str]) -> Path | None:
    """As `fetch`, but only from the mirror or the cache."""
    found = (_first_whole(copies, folder, accepted) for folder in (_mirror(), cache) if folder)
    return next(filter(None, found), None)


def _download(
    copies: Sequence[RemoteFile], cache: Path, accepted: Collection[str], attempts: int
) -> Path:
    """Each address in turn, and then those that were left for being slow, the fastest first."""
    untried = list(copies)
    slow: dict[RemoteFile, float] = {}  # the seconds that each would still take
    failures = []
    while untried or slow:
        patience = PATIENCE_SECONDS if untried and len(untried) + len(slow) > 1 else math.inf
        remote = untried.pop(0) if untried else min(slow, key=lambda one: slow[one])
        slow.pop(remote, None)
        try:
            return _persist(remote, cache, accepted, attempts, patience)
        except TooSlow as error:
            slow[remote] = error.seconds_left
            warn(f"{remote.url} would take {duration(slow[remote])}. Looking for a faster address.")
        except TransferError as error:
            failures.append(f"{remote.url} could not be downloaded: {error}.")
            if untried or slow:
                warn(f"{failures[-1]} Trying the next address.")
    raise UserError(
        f"{' '.join(failures)} Run again, or put the file at {cache / copies[0].name}, "
        f"or set AIAYN_MIRROR to a folder that holds {copies[0].name}."
    )


def bytes_to_fetch(copies: Sequence[RemoteFile], cache: Path) -> int:
    """Judged by which files are there, without hashing them."""
    folders = [folder for folder in (_mirror(), cache) if folder]
    if any((folder / remote.name).is_file() for folder in folders for remote in copies):
        return 0
    return max(copies[0].size - _size_of(_aside(copies[0], cache, "partial")), 0)


def _mirror() -> Path | None:
    if not (folder := os.environ.get("AIAYN_MIRROR")):
        return None
    if not (Path(folder).is_absolute() and Path(folder).is_dir()):
        raise UserError(
            "AIAYN_MIRROR is not the absolute path of a folder. "  # An address can hold a password.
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
    found = file_sha256(path)
    if found in (remote.sha256, *map(str.lower, accepted)):
        return None
    return (
        f"its sha256 is {found}, not {remote.sha256} "
        "(if you trust this file, add the first to data.accept_sha256)"
    )


def _aside(remote: RemoteFile, cache: Path, kind: str) -> Path:
    """A `partial` file, or an `untrusted` one: whole, but with another hash."""
    path = cache / remote.name
    return path.with_name(f".{path.name}.{kind}")


def _persist(
    remote: RemoteFile, cache: Path, accepted: Collection[str], attempts: int, patience: float
) -> Path:
    """Resume at one address until it has broken `attempts` times in a row without progress."""
    partial = _aside(remote, cache, "partial")
    failed = furthest = 0
    while True:
        try:
            continued = _transfer(remote, partial, patience, attempts)
            if not (problem := _mismatch(partial, remote, accepted)):
                return partial.replace(cache / remote.name)
            size = _size_of(partial)
            is_plausible = size > remote.size // 2
            if is_plausible:  # The user may yet accept it.
                partial.replace(_aside(remote, cache, "untrusted"))
            partial.unlink(missing_ok=True)
            if continued:  # The earlier bytes may be to blame.
                warn(f"{remote.name} was damaged, and is fetched from its start.")
                failed += 1
                if failed <= attempts:
                    continue
            if size < remote.size:
                problem = f"only {size:,} of {remote.size:,} bytes arrived, and {problem}"
            raise Refusal(problem) if is_plausible else TransferError(problem)
        except TransferError as error:
            failed = 1 if _size_of(partial) > furthest else failed + 1
            furthest = max(furthest, _size_of(partial))
            if isinstance(error, Refusal) or failed >= attempts:
                raise
            warn(f"{remote.url} could not be downloaded: {error}. Going on in {PAUSE_SECONDS} s.")
            time.sleep(PAUSE_SECONDS)


def _size_of(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _transfer(remote: RemoteFile, partial: Path, patience: float, attempts: int) -> bool:
    """Return whether bytes that `partial` already had were kept.

    If the rest would take over `patience` seconds, it stops with `TooSlow`.
    """
    from urllib3.exceptions import HTTPError  # Late, since a bare GPU host only reads a mirror.

    from aiayn.corpus.connection import Unanswered, answer_of, get

    start = _size_of(partial)
    try:
        with get(remote.url, start, attempts, PAUSE_SECONDS) as response:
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
    enough = min(_size_of(partial), remote.size)
    fresh = partial.with_suffix(".fresh")
    fresh.unlink(missing_ok=True)
    try:
        _receive(response, remote, fresh, patience)
        if _size_of(fresh) < enough:
            raise TransferError(f"only {_size_of(fresh):,} of {remote.size:,} bytes arrived")
    finally:
        if _size_of(fresh) >= enough:
            fresh.replace(partial)
        fresh.unlink(missing_ok=True)


def _receive(response: Any, remote: RemoteFile, path: Path, patience: float) -> None:
    start = _size_of(path)
    started = time.monotonic()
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
