"""Which stages are stale, and which of them can run side by side."""

from dataclasses import dataclass, field
from graphlib import TopologicalSorter

from dvc.exceptions import DvcException
from dvc.repo import Repo

from aiayn.base.errors import UserError


@dataclass(eq=False)
class Chain:
    """Stages that one DVC process runs in order, once the chains in `after` are done."""

    stages: list[str]
    after: set["Chain"] = field(default_factory=set)


def stale_stages() -> dict[str, set[str]]:
    """Each stage that DVC may have to run, with the stages before it; parents come first."""
    try:
        with Repo() as repo:
            changed, graph = set(repo.status()), repo.index.graph
            parents = {
                stage.addressing: {parent.addressing for parent in graph.successors(stage)}
                for stage in repo.index.stages
            }
    except DvcException as error:
        raise UserError(f"DVC cannot read the pipeline: {error}") from None
    stale: dict[str, set[str]] = {}
    for stage in TopologicalSorter({k: sorted(v) for k, v in parents.items()}).static_order():
        if stage in changed or parents[stage] & stale.keys():
            stale[stage] = parents[stage] & stale.keys()
    return stale


def chains(stale: dict[str, set[str]]) -> list[Chain]:
    """Join each stage to the one before it where there is no fork, since starting DVC is slow."""
    chain_of: dict[str, Chain] = {}
    for stage, parents in stale.items():
        before = {chain_of[parent] for parent in parents}
        last = next(iter(before)).stages[-1] if len(before) == 1 else None
        if last in parents and not _forks(stale, last, stage):
            chain_of[stage] = chain_of[last]
            chain_of[stage].stages.append(stage)
        else:
            chain_of[stage] = Chain([stage], before)
    # The longest trainings go first, so that none is left to run alone at the end.
    return sorted(dict.fromkeys(chain_of.values()), key=lambda c: "train-big" not in c.stages[0])


def _forks(stale: dict[str, set[str]], parent: str, stage: str) -> bool:
    """Whether another stage could start after `parent` without waiting for `stage`."""
    later = {stage}
    for name, parents in stale.items():
        if parents & later:
            later.add(name)
    return any(parent in parents and name not in later for name, parents in stale.items())
