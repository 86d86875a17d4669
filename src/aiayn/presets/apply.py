"""Writing a preset's values into params.yaml, among the comments that are there."""

import io
from itertools import count
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap
from ruamel.yaml.error import CommentMark
from ruamel.yaml.representer import RoundTripRepresenter
from ruamel.yaml.tokens import CommentToken

from aiayn.base.errors import UserError
from aiayn.base.files import write_bytes, write_text
from aiayn.settings.params import read_params

FOLDER = Path(__file__).parent
ABLATIONS = FOLDER / "ablations.yaml"


def preset_names() -> list[str]:
    return sorted(path.stem for path in FOLDER.glob("*.yaml") if path != ABLATIONS)


def preset_values(name: str, yaml: YAML | None = None) -> dict[str, Any]:
    if name not in preset_names():
        raise UserError(f"There is no preset {name!r}. Choose from {', '.join(preset_names())}.")
    return {**read_params(FOLDER / f"{name}.yaml", yaml), **read_params(ABLATIONS, yaml)}


def apply_preset(name: str, path: Path) -> Path | None:
    """Rewrite `path`. If it held values of the user's own, return the path of a copy of it."""
    yaml = _round_trip()
    values, document = preset_values(name, yaml), read_params(path, yaml)
    backup = None
    if read_params(path) not in [preset_values(preset) for preset in preset_names()]:
        candidates = (path.with_name(f"{path.name}.{number}.bak") for number in count(1))
        backup = next(candidate for candidate in candidates if not candidate.exists())
        write_bytes(backup, path.read_bytes())
    _update(document, values)
    text = io.StringIO()
    yaml.dump(document, text)
    write_text(path, text.getvalue())
    return backup


def _update(document: dict[str, Any], values: dict[str, Any]) -> None:
    for key in [key for key in document if key not in values]:
        _remove(document, key)
    for key, value in values.items():
        if isinstance(value, dict) and isinstance(document.get(key), dict):
            _update(document[key], value)
        elif key not in document or document[key] != value or isinstance(document[key], bool):
            document[key] = value


def _remove(document: dict[str, Any], key: str) -> None:
    """Remove an entry, but not the comment lines below it, which ruamel counts as its own."""
    keys, lines = list(document), _lines_below(document, key)
    del document[key]
    if lines and keys[0] != key:
        holder, last = _last_entry(document, keys[keys.index(key) - 1])
        slots = holder.ca.items.setdefault(last, [None] * 4)
        slots[2] = CommentToken((slots[2].value if slots[2] else "\n") + lines, _mark(slots[2]))


def _lines_below(document: dict[str, Any], key: str) -> str:
    holder, last = _last_entry(document, key)
    token = holder.ca.items.get(last, [None] * 4)[2]
    return str(token.value).partition("\n")[2] if token else ""


def _last_entry(document: Any, key: str) -> tuple[CommentedMap, str]:
    """The mapping and key on the last line of an entry, where ruamel keeps what follows it."""
    value = document[key]
    if isinstance(value, CommentedMap) and value and not value.fa.flow_style():
        return _last_entry(value, list(value)[-1])
    return document, key


def _mark(token: CommentToken | None) -> Any:
    return token.start_mark if token else CommentMark(0)


class _Representer(RoundTripRepresenter):
    """Writes an unset value as `null`, where ruamel would leave a blank."""


_Representer.add_representer(
    type(None), lambda dumper, _: dumper.represent_scalar("tag:yaml.org,2002:null", "null")
)


def _round_trip() -> YAML:
    yaml = YAML()
    yaml.Representer, yaml.width, yaml.preserve_quotes = _Representer, 4096, True
    return yaml
