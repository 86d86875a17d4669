"""Which stages are stale, and which of them can run side by side."""

from __future__ import annotations

from dataclasses import dataclass

import networkx as nx
from dvc.exceptions import DvcException
from dvc.repo import Repo

from aiayn.base.errors import UserError

ALONE = "table1"  # It measures time, so it goes first and nothing runs beside it.


@dataclass(eq=False)
class Chain:
    """Stages that one DVC process runs in order, once the chains in `after` are done."""

    stages: list[str]
    after: set[Chain]
    depth: int


def stale_stages() -> nx.DiGraph[str]:
    """The stages that DVC may have to run. An edge leads from a stage to one that needs it."""
    try:
        with Repo() as repo:
            changed = set(repo.status())
            graph = nx.relabel_nodes(repo.index.graph.reverse(copy=False), lambda s: s.addressing)
    except DvcException as error:
        raise UserError(f"DVC cannot read the pipeline: {error}") from None
    stale = changed.union(*(nx.descendants(graph, stage) for stage in changed))
    graph.remove_nodes_from(set(graph) - stale)
    return graph


def chains(graph: nx.DiGraph[str]) -> list[Chain]:
    """Join stages wherever the graph neither forks nor merges, since starting DVC is slow."""
    if ALONE in graph:
        others = set(graph) - {ALONE} - nx.ancestors(graph, ALONE)
        graph = nx.compose(graph, nx.DiGraph([(ALONE, other) for other in others]))
    graph = nx.transitive_reduction(graph)
    chain_of: dict[str, Chain] = {}
    for stage in nx.lexicographical_topological_sort(graph):
        parents = list(graph.predecessors(stage))
        if len(parents) == 1 and graph.out_degree(parents[0]) == 1:
            chain_of[stage] = chain_of[parents[0]]
            chain_of[stage].stages.append(stage)
        else:
            after = {chain_of[parent] for parent in parents}
            chain_of[stage] = Chain([stage], after, max((c.depth + 1 for c in after), default=0))
    # The longest trainings go first, so that none is left to run alone at the end.
    ordered = dict.fromkeys(chain_of.values())
    return sorted(ordered, key=lambda chain: (chain.depth, "train-big" not in chain.stages[0]))
