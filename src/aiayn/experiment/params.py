"""Reading params.yaml as DVC does: as YAML 1.2, in which `1e-9` is a number."""

import json
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from aiayn.base.errors import UserError
from aiayn.base.files import json_sha256


def read_params(path: Path, yaml: YAML | None = None) -> dict[str, Any]:
    try:
        params = (yaml or YAML(typ="safe", pure=True)).load(path.read_bytes())
    except FileNotFoundError:
        raise UserError(f"{path} is missing. Run this in the project's top folder.") from None
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        where = f"{path}, line {mark.line + 1}" if mark else path
        cause = getattr(error, "problem", None) or "it is not UTF-8 text"
        if "\N{NO-BREAK SPACE}".encode() in path.read_bytes():
            cause += " (the file holds no-break spaces, which YAML does not read as spaces)"
        raise UserError(f"{where} is not valid YAML: {cause}. Correct it and run again.") from None
    if not isinstance(params, dict):
        raise UserError(f"{path} must hold sections such as `model:`. Restore it from git.")
    return params


def params_sha256(params: dict[str, Any]) -> str:
    """Of the values alone, so that comments and the order of the keys do not count."""
    return json_sha256(json.loads(json.dumps(params, default=str, skipkeys=True)))
