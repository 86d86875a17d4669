"""The rows that attend within a window, beside the base."""

import pandas as pd
from matplotlib.figure import Figure

from aiayn.metrics.results import Results
from aiayn.reporting.formats import tabulate
from aiayn.reporting.studies.section import INTERVAL, LEVEL, Section, draw_gaps, titled_figure
from aiayn.studies.record import Study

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


def section(study: Study, results: Results) -> Section:
    lines, caveat = study["tables"]["restricted"], results.caveat()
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
