"""Write the keys of the settings' dataclasses into params.yaml and docs/settings.md.

`make settings` runs this. The values in params.yaml stay, and a new key gets its default.
"""

import io
import re
from pathlib import Path

from ruamel.yaml import YAML

from aiayn.base import paths
from aiayn.base.settings import setting_fields
from aiayn.experiment.params import read_params
from aiayn.experiment.params_writer import COMMENT_COLUMN
from aiayn.experiment.values import SECTIONS, comment_of, defaults_of

PAGE = Path("docs/settings.md")
TABLE_HEAD = "| Section | Key | If left out | Meaning |\n|---|---|---|---|\n"


def write_params_keys() -> None:
    params = read_params(paths.PARAMS)
    text = paths.PARAMS.read_text("utf-8")
    for section in SECTIONS:
        lines = []
        for key, default in defaults_of(section).items():
            entry = f"  {key}: {as_yaml(params[section].get(key, default))}"
            lines.append(f"{entry:{COMMENT_COLUMN - 1}} # {comment_of(key)}\n")
        text = with_lines(text, heading=rf"^{section}:.*\n", start=" ", lines=lines)
    paths.PARAMS.write_text(text, "utf-8")


def write_table() -> None:
    lines = []
    for section, settings in SECTIONS.items():
        defaults = defaults_of(section)
        for place, field in enumerate(setting_fields(settings)):
            title = f"`{section}`" if place == 0 else ""
            meaning = comment_of(field.name)
            if field.metadata["details"]:
                meaning += f". {field.metadata['details']}"
            default = as_yaml(defaults[field.name])
            lines.append(f"| {title} | `{field.name}` | `{default}` | {meaning} |\n")
    text = with_lines(PAGE.read_text("utf-8"), re.escape(TABLE_HEAD), start="|", lines=lines)
    PAGE.write_text(text, "utf-8")


def with_lines(text: str, heading: str, start: str, lines: list[str]) -> str:
    """In place of those that follow the pattern `heading` and begin with `start`."""
    old = re.search(rf"{heading}((?:{re.escape(start)}.*\n)*)", text, re.MULTILINE)
    if not old:
        raise SystemExit(f"No line matches {heading}. Restore it from git.")
    return text[: old.start(1)] + "".join(lines) + text[old.end(1) :]


def as_yaml(value: object) -> str:
    yaml = YAML(typ="safe", pure=True)
    yaml.default_flow_style = True
    yaml.width = 4096
    text = io.StringIO()
    yaml.dump([value], text)
    return text.getvalue().strip()[1:-1]


if __name__ == "__main__":
    write_params_keys()
    write_table()
