"""`aiayn grid` and `aiayn seeds`, which add entries to params.yaml.

Each checks the new settings as a whole before it writes them.
"""

from collections.abc import Iterator, Sequence
from itertools import chain, count, islice
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from aiayn.base.errors import SettingError, UserError, hint
from aiayn.base.settings import OPTIONS
from aiayn.experiment.migration import migrate_params
from aiayn.experiment.params import read_params
from aiayn.experiment.params_writer import write_params
from aiayn.experiment.plan import FIRST_PAIR, Plan
from aiayn.experiment.resolve import load_plan, resolve
from aiayn.experiment.schema import GRID_KEYS, free_name, option_name
from aiayn.experiment.values import keys_of

MAX_CELLS = 100
MAX_SEEDS = 100


def add_grid(path: Path, words: Sequence[str], name: str | None) -> tuple[str, list[str]]:
    """`words` are like "h=4,8". Return the grid's name, and the rows that were added.

    A cell gets a new row only if no row has its settings yet.
    """
    migrate_params(path)
    plan = load_plan(path)
    params = read_params(path)
    settings = parse_settings(words)
    down, across = _crossed_keys(settings)
    grids = params.setdefault("grids", {})
    titles = [option_name(key) or key for key in (down, across)]
    name = name or free_name("_".join(titles), grids)
    if name in grids:
        raise UserError(f"{path} already has a grid {name}. Give another --name.")

    fixed = {key: values[0] for key, values in settings.items() if key not in (down, across)}
    cells: dict[str, Any] = {}
    lines: list[list[str]] = []
    for a in settings[down]:
        lines.append([])
        for b in settings[across]:
            row = free_name(f"{titles[0]}_{a}_{titles[1]}_{b}", [*_run_names(plan), *cells])
            cells[row] = changed_entry({"study": "grids"}, {down: a, across: b, **fixed})
            lines[-1].append(row)
    if "grids" in params.get("studies", {}):
        params["studies"]["grids"] = True
    with_cells = params | {
        "ablations": params["ablations"] | cells,
        "grids": grids | {name: {"cross": [down, across], "rows": lines}},
    }
    try:
        same_as = _first_rows_with_same_settings(resolve(with_cells))
    except SettingError as error:
        raise UserError(f"{path} is unchanged, as with the new grid {error}") from None

    added = [row for row in cells if same_as[row] == row]
    params["ablations"] |= {row: cells[row] for row in added}
    rows = [[same_as[row] for row in line] for line in lines]
    grids[name] = {"cross": [down, across], "rows": rows}
    write_params(path, params)
    return name, added


def add_seeds(path: Path, wanted: int, names: Sequence[str]) -> list[str]:
    """Give each named row so many seeds, and return the new runs.

    Without `names`, Table 2's systems get them, on every pair.
    """
    if wanted > MAX_SEEDS:
        raise UserError(f"A row may be given at most {MAX_SEEDS} seeds.")
    migrate_params(path)
    plan = load_plan(path)
    params = read_params(path)
    names = names or [run.name for run in plan.runs if plan.is_system(run)]
    added: list[str] = []
    for row, pair in dict.fromkeys(map(plan.row_named, names)):
        lacking = max(wanted - len(plan.seeds_of(row, pair)), 0)
        for seed in islice(_unused_seeds(plan, params["seeds"], row, pair), lacking):
            name = free_name(_run_name(plan, row, pair, seed), [*_run_names(plan), *added])
            spelt = FIRST_PAIR if pair == plan.pairs[0] else pair
            params["seeds"][name] = {"row": row, "pair": spelt, "seed": seed}
            added.append(name)
    if added:
        resolve(params)
        write_params(path, params)
    return added


def changed_entry(entry: dict[str, Any], values: dict[str, Any]) -> dict[str, Any]:
    """A row's entry with these values, of which each `options.NAME` goes under `options`."""
    changed = dict(entry)
    for key, value in values.items():
        if name := option_name(key):
            changed[OPTIONS] = changed.get(OPTIONS, {}) | {name: value}
        else:
            changed[key] = value
    return changed


def parse_settings(words: Sequence[str]) -> dict[str, list[Any]]:
    """`words` are like "h=4,8" and "options.beta=0.9,0.99"."""
    settings = {}
    for word in words:
        name, _, text = word.partition("=")
        # As `dvc exp run -S` would have it, or bare.
        key = name if option_name(name) else name.rpartition(".")[2]
        if key not in GRID_KEYS and not option_name(key):
            cure = hint(key, [*GRID_KEYS, f"{OPTIONS}.NAME"])
            if key in keys_of("data", "bpe"):
                cure = "Rows share their data, so use `dvc exp run --queue`."
            raise UserError(f"{name} is not a setting that can be varied. {cure}")
        try:
            values = YAML(typ="safe", pure=True).load(f"[{text}]")
        except (YAMLError, RecursionError):
            values = []
        is_flat = isinstance(values, list) and not any(isinstance(v, list | dict) for v in values)
        if not (is_flat and values) or key in settings:
            raise UserError(f"{word!r} must give a setting once, with its values: {key}=x1,x2")
        settings[key] = values
    return settings


def _crossed_keys(settings: dict[str, list[Any]]) -> tuple[str, str]:
    crossed = [key for key, values in settings.items() if len(values) > 1]
    if len(crossed) != 2 or len(settings[crossed[0]]) * len(settings[crossed[1]]) > MAX_CELLS:
        raise UserError(
            "A grid needs two settings with several values each, as in `N=2,4 dropout=0,0.2`, "
            f"and has at most {MAX_CELLS} cells. Any further setting takes one value."
        )
    return crossed[0], crossed[1]


def _first_rows_with_same_settings(plan: Plan) -> dict[str, str]:
    """For each row, the earliest one that trains, averages and searches as it does."""
    first_by_settings: dict[object, str] = {}
    same_as: dict[str, str] = {}
    for run in plan.scored_runs:
        if run.pair == plan.pairs[0] and run.row not in same_as and not plan.is_baseline(run.row):
            settings = (plan.trained_as(run).name, run.average, run.decode)
            same_as[run.row] = first_by_settings.setdefault(settings, run.row)
    return same_as


def _run_names(plan: Plan) -> list[str]:
    return [*plan.rows, *plan.by_name, *plan.left_out]


def _own_seed(plan: Plan, row: str) -> int:
    return plan.seeds_of(row, plan.pairs[0])[0].seed


def _unused_seeds(plan: Plan, entries: dict[str, Any], row: str, pair: str) -> Iterator[int]:
    """On a pair that is new to a row, the first is the seed that it has on the first pair."""
    used = {run.seed for run in plan.seeds_of(row, pair)}
    candidates = count(2) if used else chain([_own_seed(plan, row)], count(2))
    # The seed of a study that is off would clash once that is on again.
    spellings = (pair, FIRST_PAIR) if pair == plan.pairs[0] else (pair,)
    for entry in entries.values():
        if entry["row"] == row and entry["pair"] in spellings:
            used.add(entry["seed"])
    for seed in candidates:
        if seed not in used:
            used.add(seed)
            yield seed


def _run_name(plan: Plan, row: str, pair: str, seed: int) -> str:
    """As in heads_1_seed2, heads_1-en-fr, big-en-fr_seed2 and recurrent-en-de_seed2."""
    if not plan.seeds_of(row, pair) and seed == _own_seed(plan, row):
        return f"{row}-{pair}"
    is_named_as_in_table3 = pair == plan.pairs[0] and not plan.is_baseline(row)
    stem = row if is_named_as_in_table3 else f"{row}-{pair}"
    return f"{stem[:50]}_seed{seed}"
