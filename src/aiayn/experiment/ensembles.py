"""Table 2's ensembles: all seeds of a system, with their probabilities averaged."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from aiayn.base import paths
from aiayn.base.files import file_sha256, json_sha256, read_json, write_json
from aiayn.experiment.plan import Plan, read_plan


class PlannedEnsemble(NamedTuple):
    row: str
    pair: str
    seeds: list[str]  # the names of its runs

    @property
    def name(self) -> str:
        return f"{self.row}-ensemble-{self.pair}"


def planned_ensembles(plan: Plan) -> list[PlannedEnsemble]:
    """One for each system with several seeds."""
    seeds = defaultdict[tuple[str, str], list[str]](list)
    for run in plan["runs"]:
        seeds[run["row"], run["pair"]].append(run["name"])
    systems = [(run["row"], run["pair"]) for run in plan["runs"] if run["system"]]
    return [PlannedEnsemble(*system, seeds[system]) for system in systems if seeds[system][1:]]


def ran_here(run: str) -> bool:
    """Whether its averaged model is at hand, or the note of why it has none."""
    return (paths.AVERAGED / run).exists()


def score_ensembles(pair: str, out: Path) -> None:
    """Of each system whose seeds all ran here: some of them would replace the record of all."""
    planned = [
        one
        for one in planned_ensembles(read_plan())
        if one.pair == pair and all(map(ran_here, one.seeds))
    ]
    write_json(out / "list.json", [name for one in planned if (name := _score(one, out))])


def _score(planned: PlannedEnsemble, out: Path) -> str | None:
    # Torch is slow to import, and seldom needed.
    from aiayn.decoding.settings import SearchSettings
    from aiayn.experiment.evaluate import Scorer
    from aiayn.experiment.loading import load_run_model
    from aiayn.models.devices import tune_process
    from aiayn.models.folder import WEIGHTS

    row, pair, seeds = planned
    weights = {seed: path for seed in seeds if (path := paths.AVERAGED / seed / WEIGHTS).exists()}
    if len(weights) < 2:
        return None
    tune_process()
    each = [load_run_model(seed, path) for seed, path in weights.items()]
    ensemble = replace(each[0], models=[one.models[0] for one in each])
    name, members = planned.name, [*map(file_sha256, weights.values())]
    search = SearchSettings(**read_json(paths.config("decode", seeds[0])))
    scorer = Scorer(name, search, out / name)
    scorer.add_tests(ensemble, json_sha256(members))
    record = {"name": name, "row": row, "pair": pair, "members": members}
    write_json(out / f"{name}.json", record | {"evaluation": scorer.save(out / f"{name}.npz")})
    return name
