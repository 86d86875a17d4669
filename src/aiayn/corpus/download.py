"""Fetching a file whose sha256 is known: from the mirror, the cache or the network."""

import math
import os
import time
from collections.abc import Collection, Sequence
from itertools import product
from pathlib import Path

from aiayn.base.errors import UserError
from aiayn.base.files import file_sha256
from aiayn.base.locks import holding
from aiayn.base.progress import duration, warn
from aiayn.corpus.transfer import Refusal, RemoteFile, TooSlow, TransferError, size_of, transfer

ATTEMPTS = 5
PAUSE_SECONDS = 2  # before a broken transfer goes on; those between requests double from it
PATIENCE_SECONDS = 1_800  # If an address would take longer, the others are tried first.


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
    with holding(place.with_name(f".{place.name}.lock"), waiting):
        for remote in copies:
            kept = _aside(remote, cache, "untrusted")
            if accepted and kept.exists() and not _mismatch(kept, remote, accepted):
                kept.replace(cache / remote.name)
        found = _first_whole(copies, cache, accepted) or _download(
            copies, cache, accepted, attempts
        )
        for remote, kind in product(copies, ("partial", "untrusted")):
            _aside(remote, cache, kind).unlink(missing_ok=True)
        return found


def _download(
    copies: Sequence[RemoteFile], cache: Path, accepted: Collection[str], attempts: int
) -> Path:
    """Each address in turn, and then those that were left for being slow, the fastest first."""
    untried, slow, failures = list(copies), dict[RemoteFile, float](), []
    while untried or slow:
        patience = PATIENCE_SECONDS if untried and (untried[1:] or slow) else math.inf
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
    return max(copies[0].size - size_of(_aside(copies[0], cache, "partial")), 0)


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
    if (found := file_sha256(path)) in (remote.sha256, *map(str.lower, accepted)):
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
    partial, failed, furthest = _aside(remote, cache, "partial"), 0, 0
    while True:
        try:
            continued = transfer(remote, partial, patience, attempts, PAUSE_SECONDS)
            if not (problem := _mismatch(partial, remote, accepted)):
                return partial.replace(cache / remote.name)
            if (size := size_of(partial)) > remote.size // 2:  # The user may yet accept it.
                partial.replace(_aside(remote, cache, "untrusted"))
            partial.unlink(missing_ok=True)
            if continued:  # The earlier bytes may be to blame.
                warn(f"{remote.name} was damaged, and is fetched from its start.")
                failed += 1
                if failed <= attempts:
                    continue
            short = f"only {size:,} of {remote.size:,} bytes arrived, and " * (size < remote.size)
            raise (Refusal if size > remote.size // 2 else TransferError)(short + problem)
        except TransferError as error:
            failed = 1 if size_of(partial) > furthest else failed + 1
            furthest = max(furthest, size_of(partial))
            if isinstance(error, Refusal) or failed >= attempts:
                raise
            warn(f"{remote.url} could not be downloaded: {error}. Going on in {PAUSE_SECONDS} s.")
            time.sleep(PAUSE_SECONDS)
