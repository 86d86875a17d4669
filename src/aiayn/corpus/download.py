"""Fetching a file whose sha256 is known: from the cache, the mirror or the network."""

import hashlib
import http.client
import os
import ssl
import time
import urllib.error
import urllib.request
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from aiayn.base.errors import UserError
from aiayn.base.files import atomic_file, file_sha256
from aiayn.base.progress import Progress, warn

ATTEMPTS = 3
TIMEOUT_SECONDS = 30
BLOCK_BYTES = 1 << 20


@dataclass(frozen=True)
class RemoteFile:
    name: str  # "<dataset>/<file>", its place in the cache and in a mirror
    url: str
    size: int
    sha256: str


class _TransferError(Exception):
    """One attempt failed; the message is the cause."""


def fetch(remote: RemoteFile, cache: Path, attempts: int = ATTEMPTS) -> Path:
    """Return the path of a copy of `remote` whose sha256 has just been checked."""
    if mirrored := _in_mirror(remote):
        return mirrored
    path = cache / remote.name
    path.parent.mkdir(parents=True, exist_ok=True)
    # Both pairs need the English files, and their stages may run side by side.
    with FileLock(path.with_name(f".{path.name}.lock")):
        if _matches(path, remote):
            return path
        for attempt in range(1, attempts + 1):
            try:
                _transfer(remote, path)
                return path
            except _TransferError as error:
                failure = f"{remote.url} could not be downloaded: {error}"
            if attempt < attempts:
                warn(f"{failure}. Trying again ({attempt + 1} of {attempts}).")
                time.sleep(attempt)
    raise UserError(
        f"{failure}. Run again, or put the file at {path}, "
        f"or set AIAYN_MIRROR to a folder that holds {remote.name}."
    )


def _in_mirror(remote: RemoteFile) -> Path | None:
    if not (folder := os.environ.get("AIAYN_MIRROR")):
        return None
    if not (Path(folder).is_absolute() and Path(folder).is_dir()):
        raise UserError(
            f"AIAYN_MIRROR is {folder!r}, which is not the absolute path of a folder. "
            "It must be absolute, since experiments run in a copy of the checkout."
        )
    path = Path(folder, remote.name)
    return path if _matches(path, remote) else None


def _matches(path: Path, remote: RemoteFile) -> bool:
    if not path.is_file():
        return False
    if (found := file_sha256(path)) != remote.sha256:
        warn(f"{path} is not used: its sha256 is {found}, not {remote.sha256}.")
    return found == remote.sha256


def _transfer(remote: RemoteFile, path: Path) -> None:
    digest = hashlib.sha256()
    with atomic_file(path) as file, Progress(remote.name, "bytes", remote.size) as progress:
        try:
            with urllib.request.urlopen(remote.url, timeout=TIMEOUT_SECONDS) as response:
                while progress.done <= remote.size and (block := response.read(BLOCK_BYTES)):
                    file.write(block)
                    digest.update(block)
                    progress.advance(len(block))
        except urllib.error.HTTPError as error:
            raise _TransferError(f"the server answered {error.code} {error.reason}") from None
        except urllib.error.URLError as error:
            raise _TransferError(error.reason) from None
        except (ConnectionError, TimeoutError, ssl.SSLError, http.client.HTTPException) as error:
            raise _TransferError(f"the connection broke ({error!r})") from None
        if progress.done < remote.size:
            raise _TransferError(f"only {progress.done:,} of {remote.size:,} bytes arrived")
        if digest.hexdigest() != remote.sha256:
            raise _TransferError(f"its sha256 is {digest.hexdigest()}, not {remote.sha256}")
