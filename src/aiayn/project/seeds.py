"""`aiayn seeds`: adding entries to params.yaml until some rows have a number of seeds."""

from collections.abc import Sequence
from itertools import count
from pathlib import Path

from aiayn.base import paths
from aiayn.base.errors import UserError
from aiayn.experiment.params import read_params
from aiayn.experiment.plan import Plan, runs_named
from aiayn.experiment.presets import on_one_line, rewrite
from aiayn.experiment.rows import free_name
from aiayn.project.configure import resolve, resolve_file

MOST_SEEDS = 100


def add_seeds(path: Path, wanted: int, rows: Sequence[str]) -> list[str]:
    """Return the new runs. Without `rows`, Table 2's systems get them, in every pair."""
    if wanted > MOST_SEEDS:
        raise UserError(f"A row may be given at most {MOST_SEEDS} seeds.")
    plan: Plan = resolve_file(path)[paths.PLAN]
    params, added = read_params(path), list[str]()
    names = rows or [run["name"] for run in plan["runs"] if run["system"]]
    groups = {runs[0]["name"]: runs for runs in (runs_named(name, plan) for name in names)}
    taken = [*plan["skipped"], *(run["name"] for run in plan["runs"])]
    for runs in groups.values():
        row, pair = runs[0]["row"], runs[0]["pair"]
        used, in_table3 = (
            {run["seed"] for run in runs},
            pair == plan["pairs"][0] and row not in plan["baselines"],
        )
        # The seed of a study that is off would clash once that is on again.
        entries = params["ablations"].values() if in_table3 else ()
        used |= {entry.get("seed") for entry in entries if entry.get("repeats") == row}
        fresh = (seed for seed in count(2) if seed not in used)
        for _, seed in zip(range(wanted - len(runs)), fresh, strict=False):
            if in_table3:
                section, stem, entry = "ablations", row, {"repeats": row, "seed": seed}
            else:
                section, stem = "seeds", f"{row}-{pair}"
                entry = {"system": row, "pair": pair, "seed": seed}
            added.append(name := free_name(f"{stem[:50]}_seed{seed}", [*taken, *added]))
            params.setdefault(section, {})[name] = on_one_line(entry)
    if added:
        resolve(params)
        rewrite(path, params)
    return added
