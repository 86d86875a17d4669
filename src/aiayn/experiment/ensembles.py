"""Table 2's ensembles: all seeds of a system, with their probabilities averaged."""

from pathlib import Path

from aiayn.base import paths
from aiayn.base.files import file_sha256, json_sha256, read_json, write_json
from aiayn.experiment.plan import PlannedRun, read_plan


def score_ensembles(pair: str, out: Path) -> None:
    """Of each system that has the models of several seeds at hand."""
    runs, names = [run for run in read_plan()["runs"] if run["pair"] == pair], []
    for first in (run for run in runs if run["system"]):
        seeds = [run["name"] for run in runs if run["row"] == first["row"]]
        if len(seeds) > 1 and (name := _score(first, seeds, out)):
            names.append(name)
    write_json(out / "list.json", names)


def _score(first: PlannedRun, seeds: list[str], out: Path) -> str | None:
    from aiayn.decoding.ensemble import Ensemble  # Torch is slow to import, and seldom needed.
    from aiayn.decoding.settings import SearchSettings
    from aiayn.experiment.evaluate import Scorer
    from aiayn.experiment.loading import load_run_model
    from aiayn.kernels.hardware import tune_process
    from aiayn.models.folder import WEIGHTS

    weights = {seed: path for seed in seeds if (path := paths.AVERAGED / seed / WEIGHTS).exists()}
    if len(weights) < 2:
        return None
    tune_process()
    row, pair = first["row"], first["pair"]
    each = [load_run_model(seed, path) for seed, path in weights.items()]
    ensemble = Ensemble([one.models[0] for one in each], each[0].vocabulary, pair)
    name, members = f"{row}-ensemble-{pair}", [*map(file_sha256, weights.values())]
    search = SearchSettings(**read_json(paths.config("decode", first["name"])))
    scorer = Scorer(name, search, out / name)
    scorer.add_tests(ensemble, json_sha256(members))
    record = {"name": name, "row": row, "pair": pair, "members": members}
    write_json(out / f"{name}.json", record | {"evaluation": scorer.save(out / f"{name}.npz")})
    return name
