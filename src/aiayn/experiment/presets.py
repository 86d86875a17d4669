"""Writing a preset's values into params.yaml, among the comments that are there."""

import io
from pathlib import Path
from typing import Any, cast

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.error import CommentMark
from ruamel.yaml.representer import RoundTripRepresenter
from ruamel.yaml.tokens import CommentToken

from aiayn.base.errors import UserError
from aiayn.base.files import back_up, visible, write_text
from aiayn.experiment.params import read_params

FOLDER = Path(__file__).parent / "presets"
ABLATIONS = FOLDER / "ablations.yaml"
_AFTER = 2  # Of ruamel's four comment slots for an entry, the one that follows its value.


def preset_names() -> list[str]:
    return [path.stem for path in visible(FOLDER.glob("*.yaml")) if path != ABLATIONS]


def preset_values(name: str, yaml: YAML | None = None) -> dict[str, Any]:
    """A preset's own rows follow those that all presets share."""
    if name not in preset_names():
        raise UserError(f"There is no preset {name!r}. Choose from {', '.join(preset_names())}.")
    own, shared = (read_params(path, yaml) for path in (FOLDER / f"{name}.yaml", ABLATIONS))
    return {**own, **{key: {**entries, **own.get(key, {})} for key, entries in shared.items()}}


def apply_preset(name: str, path: Path) -> Path | None:
    """Rewrite `path`, keeping the rows, grids and seeds that the user has added.

    If other values of the user's own are lost, return the path of a copy of the old file.
    """
    values, old = preset_values(name, _round_trip()), read_params(path)
    as_written, presets = read_params(path, _round_trip()), [*map(preset_values, preset_names())]
    origins = [preset for preset in presets if _is_from(old, preset)]
    for section in ("ablations", "grids", "seeds", "baselines"):
        if isinstance(old.get(section), dict):
            for key, entry in list(old[section].items()):
                shipped = any((key, entry) in preset[section].items() for preset in origins)
                if not shipped and key not in values[section]:
                    values[section][key] = as_written[section][key]
                    del old[section][key]
    backup = None if old in presets else back_up(path)
    rewrite(path, values)
    return backup


def _is_from(params: dict[str, Any], preset: dict[str, Any]) -> bool:
    data = params.get("data")
    dataset = data.get("dataset") if isinstance(data, dict) else None
    return bool(params.get("label") == preset["label"] or dataset == preset["data"]["dataset"])


def rewrite(path: Path, values: dict[str, Any]) -> None:
    """Make the file hold these values and no others, among the comments that it has."""
    yaml, text = _round_trip(), io.StringIO()
    _update(document := cast(CommentedMap, read_params(path, yaml)), values)
    yaml.dump(document, text)
    write_text(path, text.getvalue())


def on_one_line(entry: dict[str, Any]) -> CommentedMap:
    flow = CommentedMap(entry)
    flow.fa.set_flow_style()
    return flow


def _update(document: CommentedMap, values: dict[str, Any]) -> None:
    """Ruamel counts the comment lines below an entry as its own, so they are carried over."""
    orphans, previous = "", None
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
        _update(document[key], value)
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
    yaml.Representer, yaml.width, yaml.preserve_quotes = _Representer, 4096, True
    return yaml
