"""What self-attention within a window (section 4) costs in quality."""

from aiayn.experiment.plan import BASE
from aiayn.report.differences import BLEU_MEASURE, LEVEL, differences_figure, in_points
from aiayn.report.fairness import fairness_columns, fairness_findings
from aiayn.report.section import (
    DifferencePanel,
    DrawnDifference,
    Line,
    Picture,
    Section,
    column,
    tabulate,
)
from aiayn.results.difference import UNDECIDED, verdict_on
from aiayn.results.record import (
    DEV_LAST,
    SACREBLEU,
    Measured,
    NothingToMeasure,
    mean_score,
)
from aiayn.results.results import Results
from aiayn.results.sentence_file import LOSSES

TITLE = "Restricted attention"
_CELLS = {
    "Row": "{row}",
    "Window": "{window:}",
    "Seeds": "{seeds:d}",
    "Longer references": "{share_longer:.0%}",
    "PPL": "{ppl:.2f}",
    "sacreBLEU": "{sacrebleu:.1f}",
    "Δ": "{difference:}",
}
_OUTCOMES = {  # by the verdict
    "better": "is better than the base",
    "worse": "is worse than the base",
    "equal": "is as good as the base",
    "undecided": "cannot be told from the base",
}
_METHOD = (
    "With a window, self-attention reaches only so many positions to either side, and its time and "
    "memory grow linearly with length. The decoder's attention over the encoder has no window, and "
    "stays quadratic. Scored as in Table 3. Longer references are those that exceed the window."
)


def measure(results: Results) -> Measured:
    rows = results.rows_of_study("restricted")
    if not rows:
        raise NothingToMeasure("No entry of ablations with `study: restricted` has a result.")
    lines = [_scores(results, BASE)]
    metrics = {}
    for row in rows:
        difference = results.difference({row: 1, BASE: -1})
        low, high = difference.interval()
        fairness = fairness_columns(results, [row], [BASE])
        verdict = UNDECIDED if fairness["withheld"] else verdict_on(difference, SACREBLEU)
        figures = {"gap": difference.value, "low": low, "high": high, "verdict": verdict}
        lines.append({**_scores(results, row), **figures, **fairness})
        metrics[f"{row}/gap"] = difference.value
    return Measured({"restricted": lines}, metrics)


def _scores(results: Results, row: str) -> Line:
    seeds = results.seeds_of(row)
    window = seeds[0].run.training.model.window
    reference_tokens = results.base.array(DEV_LAST, LOSSES)[:, 1]
    return {
        "row": row,
        "window": window or "none",
        "seeds": len(seeds),
        "share_longer": float((reference_tokens > window + 1).mean()) if window else 0.0,
        "sacrebleu": mean_score(seeds, "sacrebleu"),
        "ppl": mean_score(seeds, "ppl"),
        **dict.fromkeys(["gap", "low", "high"]),
    }


def section(measured: Measured, results: Results) -> Section:
    conditions = results.conditions()
    base, *lines = measured.tables["restricted"]
    findings = ["The paper suggests attention within a window, and does not measure it."]
    for line in lines:
        outcome = "gets no verdict" if line["withheld"] else _OUTCOMES[line["verdict"]]
        findings.append(f"Here {line['row']} {outcome}.")
    findings += fairness_findings(results, {results.base.pair: column([base, *lines], "row")})
    shown = [base]
    drawn = []
    for line in lines:
        figures = line["gap"], line["low"], line["high"]
        shown.append({**line, "difference": in_points(*figures)})
        drawn.append(DrawnDifference(line["row"], *figures, verdict=line["verdict"]))
    caption = (
        f"Restricted attention on the dev set ({conditions}). Δ is the row's sacreBLEU minus the "
        f"base's, with a {LEVEL} interval."
    )
    panel = DifferencePanel(BLEU_MEASURE, "the dev set", drawn)
    picture = Picture("restricted", TITLE, lambda: differences_figure(conditions, panel))
    return Section(
        "restricted",
        TITLE,
        findings=findings,
        tables=[tabulate(caption, shown, _CELLS)],
        pictures=[picture],
        csv=measured.tables,
        conditions=conditions,
        method=_METHOD,
    )
