"""What self-attention within a window (section 4) costs in quality."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from aiayn.experiment.measured import Measured, Rows
from aiayn.experiment.record import DEV_LAST, LOSSES
from aiayn.experiment.results import Results, mean_score
from aiayn.report.formats import tabulate
from aiayn.report.section import INTERVAL, LEVEL, Section, draw_gaps, titled_figure
from aiayn.studies.study import NoSettings, NothingToMeasure, Study


def measure(_: NoSettings, results: Results) -> Measured:
    lines: Rows = []
    rows = [row for row, runs in results.all_rows.items() if runs[0].study == "restricted"]
    if not rows:
        raise NothingToMeasure("No entry of ablations with `study: restricted` has a result.")
    pieces = results.base.array(DEV_LAST, LOSSES)[:, 1]
    for row in ["base", *rows]:
        runs = results.all_rows[row]
        window = runs[0].trained_with.model.window
        line: dict[str, Any] = {"row": row, "window": window or "none", "seeds": len(runs)}
        line |= {"share_longer": float((pieces > window + 1).mean()) if window else 0.0}
        line |= {score: mean_score(runs, score) for score in ("sacrebleu", "ppl")}
        line |= dict.fromkeys(("gap", "low", "high"))
        if row != "base":
            gap = results.gap({row: 1, "base": -1})
            line["gap"], (line["low"], line["high"]) = gap.value, gap.interval()
        lines.append(line)
    metrics = {f"{line['row']}/gap": line["gap"] for line in lines[1:]}
    return {"tables": {"restricted": lines}, "metrics": metrics, "facts": {}}


_CELLS = {
    "Row": "{row}",
    "Window": "{window:}",
    "Seeds": "{seeds:d}",
    "References longer than the window": "{share_longer:.0%}",
    "PPL": "{ppl:.2f}",
    "sacreBLEU": "{sacrebleu:.1f}",
    "Gap": "{gap:+.2f}",
    f"{LEVEL} interval": INTERVAL,
}


def section(_: NoSettings, measured: Measured, results: Results) -> Section:
    lines, caveat = measured["tables"]["restricted"], results.caveat()
    findings = [
        "With a window, self-attention reaches only so many positions to either side, and its time "
        "and memory grow linearly with length. The decoder's attention over the encoder has no "
        "window, and stays quadratic. The paper suggests a window, and does not measure one."
    ]
    for line in lines[1:]:
        outcome = "cannot be told from the base"
        if line["high"] < 0 or line["low"] > 0:
            outcome = f"is {'worse' if line['gap'] < 0 else 'better'} than the base"
        findings.append(f"Here {line['row']} {outcome}.")
    caption = (
        f"Restricted attention, evaluated as in Table 3 ({caveat}). The interval allows for "
        f"{results.allowed_for()}."
    )

    def figure() -> Figure:
        drawn, rows = titled_figure(caveat, 7, 1 + 0.3 * len(lines)), pd.DataFrame(lines[1:])
        label = f"dev sacreBLEU minus the base's, with its {LEVEL} interval"
        draw_gaps(drawn.subplots(), rows, list(rows["row"]), label)
        return drawn

    return Section(findings, [tabulate(caption, lines, _CELLS)], figure, caveat)


STUDY = Study("Restricted attention", measure, section)
