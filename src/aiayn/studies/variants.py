"""Designs that the paper passed over or that came after it, each judged against its nearest row."""

from aiayn.report.differences import (
    BLEU_MEASURE,
    LEVEL,
    differences_figure,
    in_percent,
    in_points,
    percent,
)
from aiayn.report.fairness import fairness_columns, fairness_findings
from aiayn.report.section import (
    DifferencePanel,
    DrawnDifference,
    Line,
    Picture,
    Section,
    kind_of_models,
    listed,
    settings_text,
    tabulate,
)
from aiayn.results.difference import MARGIN, PPL_MARGIN, UNDECIDED, verdict_on
from aiayn.results.record import (
    LOG_PPL,
    POOLED,
    SACREBLEU,
    Measured,
    NothingToMeasure,
    Rows,
)
from aiayn.results.results import Results

TITLE = "Variants: designs outside the paper's table"
_CELLS = {
    "Change": "{changes}",
    "From": "{against}",
    "Δ sacreBLEU": "{bleu:}",
    "By sacreBLEU": "{verdict}",
    "Δ PPL": "{ppl:}",
    "By PPL": "{ppl_verdict}",
}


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
    bleu = results.difference({row: 1, nearest: -1}, SACREBLEU, POOLED)
    ppl = results.difference({row: 1, nearest: -1}, LOG_PPL, POOLED)
    low, high = bleu.interval()
    ppl_low, ppl_high = ppl.interval()
    fairness = fairness_columns(results, [row], [nearest])
    return {
        "row": row,
        "against": nearest,
        "changes": settings_text(changes[nearest]),
        "seeds": len(seeds),
        "params": seeds[0].training["params"],
        "gap": bleu.value,
        "low": low,
        "high": high,
        "verdict": UNDECIDED if fairness["withheld"] else verdict_on(bleu, SACREBLEU),
        "ppl_percent": percent(ppl.value),
        "ppl_percent_low": percent(ppl_low),
        "ppl_percent_high": percent(ppl_high),
        "ppl_verdict": UNDECIDED if fairness["withheld"] else verdict_on(ppl, LOG_PPL),
        **fairness,
    }


def section(measured: Measured, results: Results) -> Section:
    conditions = results.conditions()
    plan = results.plan
    lines = measured.tables["variants"]
    rows = [line[key] for line in lines for key in ("row", "against")]
    findings = [
        f"By sacreBLEU, {_by_verdict(lines, 'verdict')}.",
        f"By perplexity, {_by_verdict(lines, 'ppl_verdict')}.",
        *fairness_findings(results, {results.base.pair: rows}),
    ]
    for name, failure in results.failures.items():
        if plan.rows[plan.by_name[name].row].study == "variants":
            findings.append(f"{name} has no score ({failure.outcome}).")
    shown = []
    drawn = []
    for line in lines:
        bleu = line["gap"], line["low"], line["high"]
        ppl = line["ppl_percent"], line["ppl_percent_low"], line["ppl_percent_high"]
        shown.append({**line, "bleu": in_points(*bleu), "ppl": in_percent(*ppl)})
        name = f"{line['row']} minus {line['against']}"
        drawn.append(DrawnDifference(name, *bleu, verdict=line["verdict"]))
    caption = (
        f"Variants that are not in the paper's Table 3, on {results.test_sets()} ({conditions}). "
        f"Δ is the variant minus the row that it was made from, with a {LEVEL} interval."
    )
    models = kind_of_models(results.seeds_of(row)[0] for row in rows)
    method = (
        f"{models.capitalize()} on {results.test_sets()}. Equal means within ±{MARGIN:g} sacreBLEU "
        f"or ±{PPL_MARGIN:.0%} of perplexity. The verdicts are not corrected for one another, and "
        "need a row with several seeds."
    )
    panel = DifferencePanel(BLEU_MEASURE, results.test_sets(), drawn)
    picture = Picture("variants", TITLE, lambda: differences_figure(conditions, panel))
    return Section(
        "variants",
        TITLE,
        findings=findings,
        tables=[tabulate(caption, shown, _CELLS)],
        pictures=[picture],
        csv=measured.tables,
        conditions=conditions,
        method=method,
    )


def _by_verdict(lines: Rows, key: str) -> str:
    parts = []
    for verdict in ("better", "worse", "equal", UNDECIDED):
        if rows := [line["row"] for line in lines if line[key] == verdict]:
            parts.append(f"{listed(rows)} {'are' if len(rows) > 1 else 'is'} {verdict}")
    return "; ".join(parts)
