"""Quality against the cost of training: does the order of the architectures depend on the budget?

A row's `group` names its recipe. Within a group, each row of another architecture is set against
the Transformer that is nearest to it in FLOPs.
"""

from __future__ import annotations

import math
from itertools import groupby, pairwise
from typing import TYPE_CHECKING

from aiayn.experiment.studies import SCALING
from aiayn.report import verdicts
from aiayn.report.differences import BLEU_MEASURE, LEVEL, differences_figure
from aiayn.report.fairness import fairness_findings
from aiayn.report.figures import colour_of, log_perplexity, titled_figure
from aiayn.report.section import (
    DifferencePanel,
    Line,
    Picture,
    Section,
    column,
    grouped,
    kind_of_models,
    listed,
    number,
    tabulate,
)
from aiayn.results.difference import UNDECIDED
from aiayn.results.gate import EQUAL_SIZE
from aiayn.results.record import TEST, Measured, NothingToMeasure, Rows
from aiayn.results.results import Results

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TITLE = "Scaling: which architecture is ahead at which budget"
DIFFERENCES = f"{SCALING}-differences"
TRANSFORMER = "transformer"
_SCORE_CELLS = {
    "Recipe": "{recipe}",
    "Architecture": "{architecture}",
    "Row": "{row}",
    "Parameters": "{params:,d}",
    "FLOPs": "{flops:.1e}",
    "sacreBLEU": "{sacrebleu:.1f}",
    "PPL": "{ppl:.2f}",
}
_DIFFERENCE_CELLS = {"Row": "{row}", "Against": "{against}", **verdicts.CELLS}
_LINE_STYLES = ("-", "--", ":", "-.")


def measure(results: Results) -> Measured:
    points = [_point(results, row) for row in results.rows_of_study(SCALING)]
    if not points:
        raise NothingToMeasure(f"No entry of ablations with `study: {SCALING}` has a result.")
    curves = [sorted(curve, key=lambda point: point["flops"]) for curve in _curves(points).values()]
    points = [point for curve in curves for point in curve]
    differences = []
    for recipe in grouped(points, "recipe").values():
        transformers = [point for point in recipe if point["architecture"] == TRANSFORMER]
        if transformers:
            rivals = [point for point in recipe if point not in transformers]
            differences += [_difference(results, rival, transformers) for rival in rivals]
    tables = {SCALING: points, DIFFERENCES: differences} if differences else {SCALING: points}
    metrics = {f"{point['row']}/sacrebleu": point["sacrebleu"] for point in points}
    metrics |= {f"{line['row']}/gap": line["gap"] for line in differences}
    return Measured(tables, metrics)


def _point(results: Results, row: str) -> Line:
    return {
        "recipe": results.plan.rows[row].group,
        "architecture": results.seeds_of(row)[0].run.training.model.architecture,
        **verdicts.scores_of(results, row, TEST),
    }


def _curves(lines: Rows) -> dict[tuple[str, str], Rows]:
    """By recipe and architecture."""
    return {
        (recipe, architecture): curve
        for recipe, of_recipe in grouped(lines, "recipe").items()
        for architecture, curve in grouped(of_recipe, "architecture").items()
    }


def _difference(results: Results, rival: Line, transformers: Rows) -> Line:
    nearest = min(transformers, key=lambda point: abs(math.log(point["flops"] / rival["flops"])))
    line = {
        **{key: rival[key] for key in ("recipe", "architecture", "row")},
        "against": nearest["row"],
        "flops": nearest["flops"],
        "flops_ratio": rival["flops"] / nearest["flops"],
        **verdicts.judged(results, rival["row"], nearest["row"], TEST),
    }
    if not _costs_the_same(line):
        line.update(verdict=UNDECIDED, ppl_verdict=UNDECIDED)
    return line


def _costs_the_same(line: Line) -> bool:
    return abs(line["flops_ratio"] - 1) <= EQUAL_SIZE


def section(measured: Measured, results: Results) -> Section:
    conditions = results.conditions()
    test = results.main_test_set()
    points = measured.tables[SCALING]
    differences = measured.tables.get(DIFFERENCES, [])
    rows = column(points, "row")
    orders = [_order(lines) for lines in _curves(differences).values()]
    best = max(points, key=lambda point: point["sacrebleu"])
    top = f"the highest sacreBLEU on {test} is {best['sacrebleu']:.1f}, of {best['row']}."
    findings = [
        f"Of these rows, {top}",
        *orders,
        *(_unequal_costs(line) for line in differences if not _costs_the_same(line)),
        *fairness_findings(results, {results.base.pair: rows}),
        *verdicts.failure_findings(results, SCALING),
    ]
    caption = f"Scores on {test} by the cost of training ({conditions})."
    tables = [tabulate(caption, points, _SCORE_CELLS)]
    pictures = [Picture(SCALING, TITLE, lambda: _figure(points, test, conditions))]
    if differences:
        caption = (
            f"Each other architecture at each budget, on {test} ({conditions}). Δ is its row minus "
            f"the Transformer of the same recipe and cost, with a {LEVEL} interval."
        )
        tables.append(tabulate(caption, map(verdicts.with_texts, differences), _DIFFERENCE_CELLS))
        panel = DifferencePanel(BLEU_MEASURE, test, list(map(verdicts.drawn, differences)))
        pictures.append(
            Picture(DIFFERENCES, "At each budget", lambda: differences_figure(conditions, panel))
        )
    models = kind_of_models(results.seeds_of(row)[0] for row in rows)
    method = (
        f"{models.capitalize()} on {test}. Each point is a whole training, and nothing is "
        "extrapolated. A verdict is of its budget alone, so these runs need not have converged, "
        f"but their FLOPs must agree within {EQUAL_SIZE:.0%}. {verdicts.METHOD}"
    )
    return Section(
        SCALING,
        TITLE,
        findings=findings,
        tables=tables,
        pictures=pictures,
        csv=measured.tables,
        conditions=conditions,
        method=method,
        summary=[" ".join([f"Scaling: {top}", *orders])],
    )


def _order(lines: Rows) -> str:
    """Of one architecture and the Transformer under one recipe, by sacreBLEU."""
    outcomes = {
        "better": f"the {lines[0]['architecture']} model is ahead",
        "worse": "the Transformer is ahead",
        "equal": "they are level",
        UNDECIDED: "there is no verdict",
    }
    stretches = [
        f"{outcomes[verdict]} at {listed(map(_budget, stretch))} FLOPs"
        for verdict, stretch in groupby(lines, key=lambda line: line["verdict"])
    ]
    recipe = f" under the recipe {lines[0]['recipe']}" if lines[0]["recipe"] else ""
    subject = f"Of the Transformer and the {lines[0]['architecture']} model{recipe}"
    return f"{subject}, {'; '.join(stretches)}. {_changes_of_order(lines)}"


def _changes_of_order(lines: Rows) -> str:
    decided = [line for line in lines if line["verdict"] in ("better", "worse")]
    changes = [
        f"between {_budget(below)} and {_budget(above)}"
        for below, above in pairwise(decided)
        if below["verdict"] != above["verdict"]
    ]
    if changes:
        return f"So the order changes {', and again '.join(changes)}."
    if len(decided) == len(lines) > 1:
        return "So the order does not change within this range."
    return "That leaves open whether the order changes."


def _budget(line: Line) -> str:
    """The Transformer's FLOPs, or the row's own if no Transformer cost about the same."""
    return number(line["flops"] * (1 if _costs_the_same(line) else line["flops_ratio"]), ".1e")


def _unequal_costs(line: Line) -> str:
    return (
        f"{line['row']} has {line['flops_ratio']:.2f} times the FLOPs of {line['against']}, the "
        "nearest Transformer, so it gets no verdict."
    )


def _figure(points: Rows, test: str, conditions: str) -> Figure:
    recipes = list(grouped(points, "recipe"))
    architectures = list(grouped(points, "architecture"))
    figure = titled_figure(conditions)
    by_bleu, by_ppl = figure.subplots(1, 2)
    for axes, key, name in ((by_bleu, "sacrebleu", "sacreBLEU"), (by_ppl, "ppl", "perplexity")):
        for (recipe, architecture), curve in _curves(points).items():
            axes.plot(
                column(curve, "flops"),
                column(curve, key),
                color=colour_of(architectures.index(architecture)),
                linestyle=_LINE_STYLES[recipes.index(recipe) % len(_LINE_STYLES)],
                marker="o",
                label=f"{architecture}, {recipe}" if recipe else architecture,
            )
        axes.set(xscale="log", xlabel="training FLOPs", ylabel=f"{name} on {test}")
        axes.locator_params("x", subs=(1, 2, 5))
        axes.xaxis.set_major_formatter(lambda flops, _: number(flops, ".1e"))
        axes.xaxis.set_minor_formatter("")
    log_perplexity(by_ppl)
    by_ppl.legend(loc="upper left", bbox_to_anchor=(1, 1))
    return figure
