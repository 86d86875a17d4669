"""The records in reports/<label>/runs/, as `aiayn repro` writes them and skips by them."""

import networkx as nx

from aiayn.experiment.ensembles import planned_ensembles, ran_here
from aiayn.experiment.exporting import Exporter
from aiayn.runner.names import ATTENTION, ENSEMBLES, kind_of, run_of


def export_after(stage: str, exporter: Exporter) -> None:
    """So that a machine that is lost takes only its unfinished runs with it."""
    planned = [run["name"] for run in exporter.plan["runs"]]
    if kind_of(stage) == "evaluate" and (run := run_of(stage)) in planned:
        exporter.run(str(run))
    elif exporter.plan["studies"].get(stage, "results") != "results":
        exporter.study(stage)
    elif kind_of(stage) == ENSEMBLES:
        exporter.ensembles(stage.partition("@")[2])
    elif stage == ATTENTION:
        exporter.attention()


def unrecorded(wanted: set[str], graph: "nx.DiGraph[str]", exporter: Exporter) -> set[str]:
    """Of the `wanted` stages, those that lead to a record that is missing or out of date.

    Wanting all seeds of a system is wanting their ensemble, which cannot be made without them.
    """
    plan = exporter.plan
    scoring = {run_of(stage): stage for stage in wanted if kind_of(stage) == "evaluate"}
    named = {run["name"] for run in plan["runs"] if run["name"] in scoring}
    missing = {run for run in named if not exporter.has_run(run)}
    ends = {scoring[run] for run in missing}
    studies = (name for name, works_on in plan["studies"].items() if works_on != "results")
    ends |= {name for name in studies if name in wanted and not exporter.has_study(name)}
    if ATTENTION in wanted and not exporter.has_attention():
        ends.add(ATTENTION)
    # An ensemble is made of the models at hand, and no run is trained again for it.
    at_hand = missing | set(filter(ran_here, named))
    ensembles = {
        f"{ENSEMBLES}@{one.pair}"
        for one in planned_ensembles(plan)
        if at_hand.issuperset(one.seeds)
        and (missing.intersection(one.seeds) or not exporter.has_ensemble(one))
    }
    return ends.union(*(nx.ancestors(graph, stage) for stage in ends), ensembles)
