"""Errors that a user can mend, and how a program ends on them."""

import difflib
import errno
import signal
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Event
from types import FrameType

from aiayn.base.events import Message, emit

_BAD_PATH = ("EACCES", "EPERM", "EROFS", "ENOENT", "EEXIST", "EISDIR", "ENOTDIR", "ENAMETOOLONG")
_postponed: list[Event] = []  # While this has one, SIGTERM only sets it.


class UserError(Exception):
    """A mistake in a file or setting. The message names it, its cause and its cure."""


class SettingError(UserError):
    """A bad value. `key` is bare at first, since only a caller knows where it was set."""

    def __init__(self, key: str, problem: str, owner: str = "", file: str = "") -> None:
        super().__init__(key, problem, owner, file)
        self.key = key
        self.problem = problem
        self.owner = owner  # the run or pair that it is set for
        self.file = file

    def __str__(self) -> str:
        place = f"{self.file}: " if self.file else ""
        owner = f", as set for {self.owner}," if self.owner else ""
        return f"{place}{self.key}{owner} {self.problem}"

    def under(self, section: str, owner: str = "") -> "SettingError":
        return SettingError(f"{section}.{self.key}", self.problem, owner)

    def in_file(self, path: Path) -> "SettingError":
        return SettingError(self.key, self.problem, self.owner, str(path))


class Terminated(KeyboardInterrupt):
    """SIGTERM, raised so that it unwinds the stack as Ctrl-C does."""


def hint(wrong: object, choices: Iterable[str]) -> str:
    by_lower = {choice.lower(): choice for choice in choices}
    if close := difflib.get_close_matches(str(wrong).lower(), by_lower, n=1, cutoff=0.7):
        return f"Did you mean {by_lower[close[0]]}?"
    return f"The choices here are {', '.join(by_lower.values())}."


def require_at_least(minimum: int, settings: object, *keys: str) -> None:
    """Refuse any of these attributes that is set and below `minimum`."""
    for key in keys:
        value = getattr(settings, key)
        if value is not None and not value >= minimum:
            raise SettingError(key, f"is {value}, but must be at least {minimum}")


def require_at_most(maximum: int, settings: object, *keys: str) -> None:
    for key in keys:
        value = getattr(settings, key)
        if value is not None and not value <= maximum:
            raise SettingError(key, f"is {value}, but must be at most {maximum}")


def require_fraction(settings: object, *keys: str) -> None:
    """Refuse any of these attributes that lies outside [0, 1)."""
    for key in keys:
        value = getattr(settings, key)
        if not 0 <= value < 1:
            raise SettingError(key, f"is {value}, but must be at least 0 and below 1")


@contextmanager
def clean_exit() -> Iterator[None]:
    """Turn a user's mistake into one message and status 2, and a signal into 128 + its number.

    A stopped stage must not exit with 0, or DVC would cache half a run.
    """

    def terminate(number: int, frame: FrameType | None) -> None:
        if not _postponed:
            raise Terminated
        _postponed[-1].set()

    signal.signal(signal.SIGTERM, terminate)
    try:
        yield
    except UserError as error:
        _fail(error)
    except KeyboardInterrupt as stop:
        sys.exit(128 + (signal.SIGTERM if isinstance(stop, Terminated) else signal.SIGINT))
    except OSError as error:
        where = f" at {error.filename}" if error.filename else ""
        cause = errno.errorcode.get(error.errno or 0)
        if cause in ("ENOSPC", "EDQUOT"):
            _fail(f"the disk is full{where}. Free some space and run again.")
        if cause in _BAD_PATH and where:
            _fail(f"{error.strerror}{where}. Check that path.")
        raise


@contextmanager
def postponed_sigterm() -> Iterator[Event]:
    """Within `clean_exit`, for work that looks at the event, saves, and raises `Terminated`."""
    received = Event()
    _postponed.append(received)
    try:
        yield received
    finally:
        _postponed.remove(received)


def _fail(cause: object) -> None:
    message = Message("error", str(cause))
    print(message, file=sys.stderr)
    emit(message)
    sys.exit(2)
