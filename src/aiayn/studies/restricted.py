"""What self-attention within a window (section 4) costs in quality."""

from functools import partial
from typing import Any

from aiayn.experiment.measured import Measured, Rows
from aiayn.experiment.record import DEV_LAST, LOSSES
from aiayn.experiment.results import Results, mean_score
from aiayn.report.differences import LEVEL, Difference, differences_figure, in_points
from aiayn.report.formats import tabulate
from aiayn.report.section import Section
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
    "Longer references": "{share_longer:.0%}",
    "PPL": "{ppl:.2f}",
    "sacreBLEU": "{sacrebleu:.1f}",
    "Δ": "{difference:}",
}
_METHOD = (
    "With a window, self-attention reaches only so many positions to either side, and its time and "
    "memory grow linearly with length. The decoder's attention over the encoder has no window, and "
    "stays quadratic. Scored as in Table 3. Longer references are those that exceed the window."
)


def section(_: NoSettings, measured: Measured, results: Results) -> Section:
    (base, *lines), caveat = measured["tables"]["restricted"], results.caveat()
    findings = ["The paper suggests attention within a window, and does not measure it."]
    drawn = [Difference(line["row"], line["gap"], line["low"], line["high"]) for line in lines]
    for one in drawn:
        outcome = "cannot be told from the base"
        if one.high < 0 or one.low > 0:
            outcome = f"is {'worse' if one.value < 0 else 'better'} than the base"
        findings.append(f"Here {one.name} {outcome}.")
    caption = (
        f"Restricted attention on the dev set ({caveat}). Δ is the row's sacreBLEU minus the "
        f"base's, with a {LEVEL} interval."
    )
    shown = [one | {"difference": in_points(one["gap"], one["low"], one["high"])} for one in lines]
    table = tabulate(caption, [base, *shown], _CELLS)
    figure = partial(differences_figure, drawn, caveat, "Δ dev sacreBLEU")
    return Section(findings, [table], figure, caveat, _METHOD)


STUDY = Study("Restricted attention", measure, section)
