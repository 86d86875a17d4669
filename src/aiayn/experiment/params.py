"""Reading params.yaml as DVC does: as YAML 1.2, in which `1e-9` is a number."""

import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.events import AliasEvent, CollectionEndEvent, CollectionStartEvent

from aiayn.base.errors import UserError
from aiayn.base.files import json_sha256

MOST_BYTES = 500_000
MOST_VALUES = 100_000
MOST_LEVELS = 20


@dataclass
class _Open:
    """A list or a mapping that is being read."""

    anchor: str
    start: float  # the number of values before it
    deepest: int  # level so far


class _Extent(NamedTuple):
    values: float
    levels: int


def read_params(path: Path, yaml: YAML | None = None) -> dict[str, Any]:
    try:
        _require_within_limits(path)
        content = path.read_bytes().replace(b"\r\n", b"\n")  # or ruamel loses blank lines
        params = (yaml or YAML(typ="safe", pure=True)).load(content)
    except FileNotFoundError:
        raise UserError(f"{path} is missing. Run this in the project's top folder.") from None
    except YAMLError as error:
        raise invalid_yaml(path, error) from None
    if not isinstance(params, dict):
        raise UserError(f"{path} must hold sections such as `model:`. Restore it from git.")
    return params


def invalid_yaml(path: Path, error: Exception) -> UserError:
    """From ruamel's error or PyYAML's."""
    mark = getattr(error, "problem_mark", None)
    where = f"{path}, line {mark.line + 1}" if mark else path
    cause = getattr(error, "problem", None) or "it is not UTF-8 text"
    if "\N{NO-BREAK SPACE}".encode() in path.read_bytes():
        cause += " (the file holds no-break spaces, which YAML does not read as spaces)"
    return UserError(f"{where} is not valid YAML: {cause}. Correct it and run again.")


def _require_within_limits(path: Path) -> None:
    """A few lines of aliases can stand for billions of values, or for no end of them."""
    if path.stat().st_size > MOST_BYTES:
        raise UserError(f"{path} is over the limit of {MOST_BYTES:,} bytes. Shorten it.")
    values = 0.0
    open_collections: list[_Open] = []
    anchored: dict[str, _Extent] = {}
    for event in YAML(typ="safe", pure=True).parse(path.read_bytes()):
        levels = len(open_collections)
        if isinstance(event, CollectionStartEvent):
            open_collections.append(_Open(event.anchor, values, levels))
            anchored[event.anchor] = _Extent(math.inf, 0)  # An alias within it is a cycle.
        elif isinstance(event, CollectionEndEvent):
            ended = open_collections.pop()
            anchored[ended.anchor] = _Extent(values - ended.start, ended.deepest - levels + 1)
        elif isinstance(event, AliasEvent) and event.anchor in anchored:
            values += anchored[event.anchor].values
            levels += anchored[event.anchor].levels
        values += 1
        for collection in open_collections:
            collection.deepest = max(collection.deepest, levels)
        where = f"{path}, line {event.start_mark.line + 1}"
        if values > MOST_VALUES:
            raise UserError(
                f"{where} takes it over the limit of {MOST_VALUES:,} values, counting what its "
                "aliases (*name) stand for. Write the settings out."
            )
        if levels > MOST_LEVELS:
            raise UserError(f"{where} is nested past the limit of {MOST_LEVELS} levels. Mend it.")


def params_sha256(params: dict[str, Any]) -> str:
    """Of the values alone, so that comments and the order of the keys do not count."""
    return json_sha256(json.loads(json.dumps(params, default=str, skipkeys=True)))
