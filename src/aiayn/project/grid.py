"""Adding a grid to params.yaml, with a new row for each cell that no row covers yet."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from aiayn.base import paths
from aiayn.base.errors import SettingError, UserError, hint
from aiayn.base.files import json_sha256
from aiayn.experiment.params import read_params
from aiayn.experiment.presets import on_one_line, rewrite
from aiayn.experiment.rows import free_name
from aiayn.experiment.runs import GRID_KEYS, Files
from aiayn.experiment.values import keys_of
from aiayn.project.configure import resolve, resolve_file

MAX_CELLS = 100


def add_grid(path: Path, words: Sequence[str], name: str | None) -> tuple[str, list[str]]:
    """`words` are like "h=4,8". Return the grid's name, and the rows that were added."""
    resolve_file(path)
    params, settings = read_params(path), _settings(words)
    crossed = [key for key, values in settings.items() if values[1:]]
    if len(crossed) != 2 or len(settings[crossed[0]]) * len(settings[crossed[1]]) > MAX_CELLS:
        raise UserError(
            "A grid needs two settings with several values each, as in `N=2,4 dropout=0,0.2`, "
            f"and has at most {MAX_CELLS} cells. Any further setting takes one value."
        )
    (down, across), grids = crossed, params.setdefault("grids", {})
    if (name := name or free_name(f"{down}_{across}", grids)) in grids:
        raise UserError(f"{path} already has a grid {name}. Give another --name.")
    fixed = {key: values[0] for key, values in settings.items() if key not in crossed}
    entries, before = params["ablations"], set(params["ablations"])
    lines: list[list[str]] = []
    for a in settings[down]:
        lines.append([])
        for b in settings[across]:
            row = free_name(f"{down}_{a}_{across}_{b}", entries)
            entries[row] = on_one_line({"study": "grids", down: a, across: b, **fixed})
            lines[-1].append(row)
    grids[name] = on_one_line({"cross": crossed, "rows": lines})
    if "grids" in params.get("studies", {}):
        params["studies"]["grids"] = True
    try:
        files = resolve(params)
    except SettingError as error:
        raise UserError(f"{path} is unchanged, as with the new grid {error}") from None
    same = _first_with_same_settings(files)
    for line in lines:
        for place, row in enumerate(line):
            if same[row] != row:
                line[place] = same[row]
                del entries[row]
    rewrite(path, params)
    return name, [row for row in entries if row not in before]


def _settings(words: Sequence[str]) -> dict[str, list[Any]]:
    settings = {}
    for word in words:
        name, _, text = word.partition("=")
        key = name.rpartition(".")[2]  # As `dvc exp run -S` would have it, or bare.
        if key not in GRID_KEYS:
            cure = hint(key, GRID_KEYS)
            if key in keys_of("data", "bpe", "average"):
                cure = "Rows share their data and their averaging, so use `dvc exp run --queue`."
            raise UserError(f"{name} is not a setting that a grid can cross. {cure}")
        try:
            values = YAML(typ="safe", pure=True).load(f"[{text}]")
        except (YAMLError, RecursionError):
            values = []
        is_flat = isinstance(values, list) and not any(isinstance(v, list | dict) for v in values)
        if not (is_flat and values) or key in settings:
            raise UserError(f"{word!r} must give a setting once, with its values: {key}=x1,x2")
        settings[key] = values
    return settings


def _first_with_same_settings(files: Files) -> dict[str, str]:
    """For each row, the earliest one that trains and searches as it does."""
    first: dict[str, str] = {}
    same: dict[str, str] = {}
    plan = files[paths.PLAN]
    for run in plan["runs"]:
        if run["pair"] == plan["pairs"][0] and run["row"] not in (*same, *plan["baselines"]):
            search = files[paths.config("decode", run["name"])]
            key = json_sha256([run["same_as"] or run["name"], search])
            same[run["row"]] = first.setdefault(key, run["row"])
    return same
