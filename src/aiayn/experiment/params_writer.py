"""Writing values into params.yaml, among the comments and in the layout that the file has.

Ruamel counts the comment lines below an entry as that entry's, though they speak of what follows.
So whatever adds or removes an entry first takes those lines, and then puts them back in place.
"""

import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, cast

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.error import CommentMark, YAMLError
from ruamel.yaml.representer import RoundTripRepresenter
from ruamel.yaml.scalarstring import DoubleQuotedScalarString
from ruamel.yaml.tokens import CommentToken

from aiayn.base.errors import UserError
from aiayn.base.files import write_text
from aiayn.experiment.params import read_params
from aiayn.experiment.tuned import TUNED, TUNED_COMMENT
from aiayn.experiment.values import SECTIONS, comment_of

COMMENT_COLUMN = 32
_AFTER = 2  # Of ruamel's four comment slots for an entry, the one that follows its value.
_AFTER_ITEM = 0  # The same for an item of a list.
_NESTED_KEY = re.compile(r"^\w+:.*\n(?: *#.*\n|\n)*( +)\w", re.MULTILINE)
_LIST_ITEM = re.compile(r"^( *)\w+:.*\n\1( *)- ", re.MULTILINE)


def write_params(path: Path, values: dict[str, Any], commented: bool = False) -> None:
    """Make the file hold these values and no others.

    If `commented`, each key of a section that has no comment beside it gets its own.
    """
    document = read_document(path)
    if TUNED in values and TUNED not in document:  # Not last, where users append their rows.
        insert(document, TUNED, values[TUNED], after="seeds")
        _add_lines_below(document, "seeds", f"\n# {TUNED_COMMENT}\n")
    orphans = _update(document, values)
    _add_lines_below(document, next(iter(document)), orphans)
    if commented:
        for section in SECTIONS:
            _add_comments(document[section])
    write_text(path, text_of(document, like=path))


def read_document(path: Path) -> CommentedMap:
    """The values with their comments, quotes and brackets."""
    yaml = YAML()
    yaml.preserve_quotes = True
    return cast(CommentedMap, read_params(path, yaml))


def text_of(document: CommentedMap, like: Path) -> str:
    """With the indentation and the line ends of the file `like`."""
    for collection, key in list(unquoted_colons(document)):
        collection[key] = DoubleQuotedScalarString(collection[key])
    old = like.read_bytes().decode(errors="replace")
    nested_key = _NESTED_KEY.search(old.replace("\r\n", "\n"))
    list_item = _LIST_ITEM.search(old)
    indent = len(nested_key[1]) if nested_key else 2
    dash = len(list_item[2]) if list_item else 0
    yaml = YAML()
    yaml.Representer = _Representer
    yaml.width = 4096
    yaml.indent(mapping=indent, sequence=dash + 2, offset=dash)
    text = io.StringIO(newline="\r\n" if "\r\n" in old else "\n")
    yaml.dump(document, text)
    _require_same_values(text.getvalue(), document, like)
    return text.getvalue()


def unquoted_colons(value: object, in_brackets: bool = False) -> Iterator[tuple[Any, Any]]:
    """The collection and the key of each value with a colon that stands unquoted in brackets.

    DVC cannot read those if ruamel.yaml.clib is installed, and "model.py:Model" is one.
    """
    if not isinstance(value, CommentedMap | CommentedSeq):
        return
    in_brackets = in_brackets or bool(value.fa.flow_style())
    items = value.non_merged_items() if isinstance(value, CommentedMap) else enumerate(value)
    for key, item in items:
        if in_brackets and type(item) is str and ":" in item:
            yield value, key
        yield from unquoted_colons(item, in_brackets)


def insert(mapping: CommentedMap, key: str, value: Any, after: str | None) -> None:
    """With `after=None`, it comes first."""
    if after is None:
        mapping.insert(0, key, _styled(key, value))
        return
    lines = _take_lines_below(mapping, after)
    mapping.insert(list(mapping).index(after) + 1, key, _styled(key, value))
    _add_lines_below(mapping, key, lines)


def replace(mapping: CommentedMap, key: str, value: Any) -> None:
    lines = _take_lines_below(mapping, key)
    if _takes_lines(mapping[key]):
        lines = _take_lines_above_first(mapping, key) + lines
    mapping[key] = _styled(key, value)
    _add_lines_below(mapping, key, lines)


def rename(mapping: CommentedMap, old: str, new: str) -> None:
    mapping.insert(list(mapping).index(old), new, mapping[old])
    if old in mapping.ca.items:
        mapping.ca.items[new] = mapping.ca.items.pop(old)
    del mapping[old]


def remove(document: CommentedMap, section: str, key: str) -> None:
    others = {name: value for name, value in document[section].items() if name != key}
    _change(document, section, others)


def move(document: CommentedMap, key: str, source: str, target: str) -> None:
    """Make an entry the last of another section. The comments on its own lines go with it."""
    entry = document[source][key]
    comments = _comment_slots(document[source], key)
    remove(document, source, key)
    lines = _take_lines_below(document, target)
    if not document[target]:
        document[target] = CommentedMap()
    document[target].fa.set_block_style()  # Brackets have no place for comments.
    document[target][key] = entry
    document[target].ca.items[key] = comments
    _add_lines_below(document, target, lines)


def _require_same_values(text: str, document: CommentedMap, path: Path) -> None:
    """Ruamel can write broken YAML around comments in unusual places."""
    try:
        is_same = YAML(typ="safe", pure=True).load(text) == document
    except YAMLError:
        is_same = False
    if not is_same:
        raise UserError(
            f"{path} is unchanged, as its layout cannot be kept. Remove the comments that stand "
            "within brackets or lists, and run again."
        )


def _update(mapping: CommentedMap, values: dict[str, Any]) -> str:
    """Return the comment lines that stood below the first entries, if those have gone."""
    previous = None
    for key, value in values.items():
        if key in mapping:
            _change(mapping, key, value)
        else:
            insert(mapping, key, value, after=previous)
        previous = key

    orphans = ""
    kept = None
    for key in list(mapping):
        if key in values:
            kept = key
            continue
        lines = _take_lines_below(mapping, key)
        del mapping[key]
        if kept is None:
            orphans += lines
        else:
            _add_lines_below(mapping, kept, lines)
    return orphans


def _change(mapping: CommentedMap, key: str, value: Any) -> None:
    old = mapping[key]
    if old == value and isinstance(old, bool) == isinstance(value, bool):  # True equals 1.
        return
    if not (old and isinstance(old, dict) and isinstance(value, dict)):
        replace(mapping, key, value)
        return
    below = _take_lines_below(mapping, key)
    orphans = _update(mapping[key], value)
    if orphans or not value:
        above = _take_lines_above_first(mapping, key)
        _add_further_lines(_comment_slots(mapping, key), above + orphans)
    if not value:
        replace(mapping, key, value)
    _add_lines_below(mapping, key, below)


def _styled(key: str, value: Any) -> Any:
    """A section, or a list of rows, has a line for each entry. All else stands in brackets."""
    styled: CommentedMap | CommentedSeq
    if isinstance(value, list):
        styled = CommentedSeq(value)
    elif isinstance(value, dict):
        styled = CommentedMap({name: _styled("", item) for name, item in value.items()})
        has_rows = all(isinstance(item, dict) for item in value.values())
        if value and (key in SECTIONS or has_rows):
            return styled
    else:
        return value
    styled.fa.set_flow_style()
    return styled


def _add_comments(section: CommentedMap) -> None:
    if section.fa.flow_style():
        return
    for key, value in section.items():
        if _takes_lines(value):
            continue
        slots = _comment_slots(section, key)
        lines = _take_further_lines(slots)
        if not slots[_AFTER]:
            slots[_AFTER] = CommentToken(f"# {comment_of(key)}\n", CommentMark(COMMENT_COLUMN))
        _add_further_lines(slots, lines)


def _take_lines_below(mapping: CommentedMap, key: str) -> str:
    return _take_further_lines(*_slot_of_last_line(mapping, key))


def _take_lines_above_first(mapping: CommentedMap, key: str) -> str:
    """Those between a section's name and its first entry."""
    slots = _comment_slots(mapping, key)
    tokens = slots[_AFTER + 1] or []
    slots[_AFTER + 1] = None
    mapping[key].ca.comment = None  # It holds the same comments.
    lines = "".join(" " * token.column + token.value for token in tokens)
    return _take_further_lines(slots) + lines


def _take_further_lines(slots: list[Any], place: int = _AFTER) -> str:
    """Leave only the comment that stands on the same line."""
    token = slots[place]
    if not token:
        return ""
    same_line, _, below = token.value.partition("\n")
    slots[place] = CommentToken(f"{same_line}\n", token.start_mark) if same_line else None
    return below


def _add_lines_below(mapping: CommentedMap, key: str, lines: str) -> None:
    slots, place = _slot_of_last_line(mapping, key)
    _add_further_lines(slots, lines, place)


def _add_further_lines(slots: list[Any], lines: str, place: int = _AFTER) -> None:
    if lines:
        slots[place] = slots[place] or CommentToken("\n", CommentMark(0))
        slots[place].value += lines


def _slot_of_last_line(parent: CommentedMap | CommentedSeq, key: Any) -> tuple[list[Any], int]:
    """Where ruamel has the comments after an entry's last line, however deep that line is."""
    value = parent[key]
    if _takes_lines(value):
        last = list(value)[-1] if isinstance(value, CommentedMap) else len(value) - 1
        return _slot_of_last_line(value, last)
    place = _AFTER if isinstance(parent, CommentedMap) else _AFTER_ITEM
    return _comment_slots(parent, key), place


def _comment_slots(parent: CommentedMap | CommentedSeq, key: Any) -> list[Any]:
    return parent.ca.items.setdefault(key, [None] * 4)


def _takes_lines(value: Any) -> bool:
    """Whether it is a collection with a line for each entry."""
    is_collection = isinstance(value, CommentedMap | CommentedSeq)
    return is_collection and bool(value) and not value.fa.flow_style()


class _Representer(RoundTripRepresenter):
    """Writes an unset value as `null`, where ruamel would leave a blank."""


_Representer.add_representer(
    type(None), lambda dumper, _: dumper.represent_scalar("tag:yaml.org,2002:null", "null")
)
