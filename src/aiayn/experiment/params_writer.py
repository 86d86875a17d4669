"""Writing values into params.yaml, among the comments and in the layout that the file has."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any, cast

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.error import CommentMark
from ruamel.yaml.representer import RoundTripRepresenter
from ruamel.yaml.scalarstring import DoubleQuotedScalarString
from ruamel.yaml.tokens import CommentToken

from aiayn.base.files import write_text
from aiayn.experiment.params import read_params

_AFTER = 2  # Of ruamel's four comment slots for an entry, the one that follows its value.


def read_document(path: Path) -> CommentedMap:
    """The values with their comments, quotes and brackets."""
    return cast(CommentedMap, read_params(path, _round_trip()))


def write_params(path: Path, values: dict[str, Any]) -> None:
    """Make the file hold these values and no others."""
    document = read_document(path)
    update(document, values)
    write_text(path, text_of(document))


def text_of(document: CommentedMap) -> str:
    for collection, key in list(unquoted_colons(document)):
        collection[key] = DoubleQuotedScalarString(collection[key])
    text = io.StringIO()
    _round_trip().dump(document, text)
    return text.getvalue()


def unquoted_colons(value: object, in_brackets: bool = False) -> Iterator[tuple[Any, Any]]:
    """The collection and the key of each value such as that in {architecture: model.py:Model}.

    DVC cannot read those if ruamel.yaml.clib is installed.
    """
    if not isinstance(value, dict | list):
        return
    if isinstance(value, CommentedMap | CommentedSeq) and value.fa.flow_style():
        in_brackets = True
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        if in_brackets and type(item) is str and ":" in item:
            yield value, key
        yield from unquoted_colons(item, in_brackets)


def on_one_line(entry: dict[str, Any]) -> CommentedMap:
    flow = CommentedMap(entry)
    flow.fa.set_flow_style()
    return flow


def update(document: CommentedMap, values: dict[str, Any]) -> None:
    """Ruamel counts the comment lines below an entry as its own, so they are carried over."""
    orphans = ""
    previous = None
    for key in [*document, *(key for key in values if key not in document)]:
        orphans += _take_lines_below(document, key) if key in document else ""
        if key not in values:
            del document[key]
        else:
            _set(document, key, values[key])
            previous = key
        if previous and orphans:
            _add_lines_below(document, previous, orphans)
            orphans = ""


def _set(document: CommentedMap, key: str, value: Any) -> None:
    if isinstance(value, dict) and value and isinstance(document.get(key), dict):
        update(document[key], value)
    elif key not in document or document[key] != value or isinstance(document[key], bool):
        document[key] = _in_brackets(value) if type(value) is list else value


def _in_brackets(items: list[Any]) -> CommentedSeq:
    flow = CommentedSeq(items)
    flow.fa.set_flow_style()
    return flow


def _take_lines_below(document: CommentedMap, key: str) -> str:
    slots = _last_comment_slots(document, key)
    if not slots[_AFTER]:
        return ""
    same_line, _, below = slots[_AFTER].value.partition("\n")
    slots[_AFTER] = CommentToken(f"{same_line}\n", slots[_AFTER].start_mark) if same_line else None
    return below


def _add_lines_below(document: CommentedMap, key: str, lines: str) -> None:
    slots = _last_comment_slots(document, key)
    slots[_AFTER] = slots[_AFTER] or CommentToken("\n", CommentMark(0))
    slots[_AFTER].value += lines


def _last_comment_slots(document: CommentedMap, key: str) -> list[Any]:
    """Ruamel's comments for the last line of an entry, however deep that line is."""
    value = document[key]
    if isinstance(value, CommentedMap) and value and not value.fa.flow_style():
        return _last_comment_slots(value, list(value)[-1])
    return document.ca.items.setdefault(key, [None] * 4)


class _Representer(RoundTripRepresenter):
    """Writes an unset value as `null`, where ruamel would leave a blank."""


_Representer.add_representer(
    type(None), lambda dumper, _: dumper.represent_scalar("tag:yaml.org,2002:null", "null")
)


def _round_trip() -> YAML:
    yaml = YAML()
    yaml.Representer = _Representer
    yaml.width = 4096
    yaml.preserve_quotes = True
    return yaml
