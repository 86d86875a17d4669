"""Files that are whole or absent, and their hashes."""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any, BinaryIO, TypeVar, cast

from aiayn.base import paths
from aiayn.base.errors import SettingError, UserError

T = TypeVar("T")


@contextmanager
def atomic_file(path: Path) -> Iterator[BinaryIO]:
    """Open a file that takes the name `path` only once all of it is on disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        if error.filename in (None, str(partial)):
            error.filename = str(path)
        raise
    finally:
        with suppress(OSError):
            partial.unlink()


def write_bytes(path: Path, content: bytes) -> None:
    with atomic_file(path) as file:
        file.write(content)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def write_json(path: Path, value: object) -> None:
    """NaN and infinity become null, as JSON has neither."""
    finite = json.loads(json.dumps(value), parse_constant=lambda _: None)
    write_text(path, json.dumps(finite, indent=2, ensure_ascii=False) + "\n")


def visible(paths: Iterable[Path]) -> list[Path]:
    """In order, and without what editors and file browsers leave behind. See also .dvcignore."""
    stray = re.compile(r"\..*|#.*#|.*~|Thumbs\.db|desktop\.ini")
    return sorted(path for path in paths if not stray.fullmatch(path.name))


def link_or_copy(source: Path, path: Path) -> None:
    """For files that are never changed in place. A link takes neither time nor space."""
    try:
        path.hardlink_to(source)
    except OSError:
        with source.open("rb") as original, atomic_file(path) as file:
            shutil.copyfileobj(original, file)


def back_up(path: Path) -> Path:
    """Copy a file to the first free name among `<name>.1.bak`, `<name>.2.bak` and so on."""
    names = (path.with_name(f"{path.name}.{number}.bak") for number in count(1))
    backup = next(name for name in names if not name.exists())
    write_bytes(backup, path.read_bytes())
    return backup


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except FileNotFoundError:
        raise UserError(f"{path} is missing. `dvc repro` or `dvc pull` makes it.") from None
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is damaged ({error}). Restore it or make it again.") from None


def read_typed(path: Path, kind: type[T]) -> T:
    try:
        return typed_from(read_json(path), kind)
    except ValueError as error:
        raise UserError(f"{path} is damaged ({error}). Restore it or make it again.") from None


def typed_from(content: object, kind: type[T]) -> T:
    """A dataclass from its JSON. A `ValueError` names the first key that does not fit."""
    from pydantic import ValidationError  # A bare GPU host lacks it.

    try:
        return type_adapter(cast(Any, kind)).validate_python(content, extra="forbid")
    except ValidationError as error:
        first = error.errors()[0]
        raise ValueError(f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from None
    except SettingError as error:
        raise ValueError(str(error)) from None


@cache
def type_adapter(kind: Any) -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(kind)


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def json_sha256(value: object) -> str:
    """A hash of a JSON value that does not depend on the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def without_home(text: str) -> str:
    """With `~` for the user's home folder, as `locate` takes it. For all that git may track."""
    home = re.escape(str(Path.home()).rstrip("/"))
    return re.sub(rf"(?<![\w./-]){home}(?=/)", "~", text) if home else text


def locate(name: str) -> Path:
    """`dvc exp run --temp` works in a copy, which lacks what neither git nor DVC tracks."""
    path = Path(os.path.expanduser(name))  # noqa: PTH111, since pathlib's raises for "~draft.csv"
    for place in (path, paths.project_root() / path):
        if os.path.isfile(place):  # noqa: PTH113, since pathlib's raises for an overlong name
            return place
    cause = "is not a regular file" if os.path.lexists(path) else "does not exist"
    raise UserError(f"{name} {cause}. Name a file, by its full path or from {Path.cwd()}.")
