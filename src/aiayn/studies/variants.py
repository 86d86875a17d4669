"""Designs that the paper passed over or that came after it, each judged against its nearest row."""

from aiayn.report import verdicts
from aiayn.report.differences import BLEU_MEASURE, LEVEL, differences_figure
from aiayn.report.fairness import fairness_findings
from aiayn.report.section import (
    DifferencePanel,
    Line,
    Picture,
    Section,
    kind_of_models,
    settings_text,
    tabulate,
)
from aiayn.results.record import POOLED, Measured, NothingToMeasure
from aiayn.results.results import Results

TITLE = "Variants: designs outside the paper's table"
_CELLS = {"Change": "{changes}", "From": "{against}", **verdicts.CELLS}


def measure(results: Results) -> Measured:
    rows = results.rows_of_study("variants")
    if not rows:
        raise NothingToMeasure("No entry of ablations with `study: variants` has a result.")
    lines = [_judge(results, row) for row in rows]
    metrics = {f"{line['row']}/gap": line["gap"] for line in lines}
    return Measured({"variants": lines}, metrics)


def _judge(results: Results, row: str) -> Line:
    seeds = results.seeds_of(row)
    run = seeds[0].run
    changes = {other: run.changes_from(theirs[0].run) for other, theirs in results.table3.items()}
    tuned = results.tuned_keys([row])
    # The base comes first, and so wins ties.
    nearest = min(changes, key=lambda other: len(changes[other].keys() - tuned))
    return {
        "row": row,
        "against": nearest,
        "changes": settings_text(changes[nearest]),
        "seeds": len(seeds),
        "params": seeds[0].training["params"],
        **verdicts.judged(results, row, nearest, POOLED),
    }


def section(measured: Measured, results: Results) -> Section:
    conditions = results.conditions()
    lines = measured.tables["variants"]
    rows = [line[key] for line in lines for key in ("row", "against")]
    findings = [
        *verdicts.verdict_findings(lines),
        *fairness_findings(results, {results.base.pair: rows}),
        *verdicts.failure_findings(results, "variants"),
    ]
    caption = (
        f"Variants that are not in the paper's Table 3, on {results.test_sets()} ({conditions}). "
        f"Δ is the variant minus the row that it was made from, with a {LEVEL} interval."
    )
    models = kind_of_models(results.seeds_of(row)[0] for row in rows)
    panel = DifferencePanel(BLEU_MEASURE, results.test_sets(), list(map(verdicts.drawn, lines)))
    picture = Picture("variants", TITLE, lambda: differences_figure(conditions, panel))
    return Section(
        "variants",
        TITLE,
        findings=findings,
        tables=[tabulate(caption, map(verdicts.with_texts, lines), _CELLS)],
        pictures=[picture],
        csv=measured.tables,
        conditions=conditions,
        method=f"{models.capitalize()} on {results.test_sets()}. {verdicts.METHOD}",
    )
