"""Designs that the paper passed over or that came after it, each judged against its nearest row."""

from dataclasses import replace
from functools import partial
from typing import Any

from aiayn.experiment.measured import Measured
from aiayn.experiment.record import POOLED
from aiayn.experiment.results import LOG_PPL, SACREBLEU, Results, mean_score
from aiayn.report.differences import (
    LEVEL,
    Difference,
    differences_figure,
    in_percent,
    in_points,
    percent,
)
from aiayn.report.formats import listed, tabulate
from aiayn.report.section import Section
from aiayn.scoring.verdict import (
    LEAST_BLEU,
    LOG_PPL_MARGIN,
    MARGIN,
    PPL_MARGIN,
    UNDECIDED,
    verdict_on,
)
from aiayn.studies.study import NoSettings, NothingToMeasure, Study


def measure(_: NoSettings, results: Results) -> Measured:
    rows = [row for row, runs in results.all_rows.items() if runs[0].study == "variants"]
    if not rows:
        raise NothingToMeasure("No entry of ablations with `study: variants` has a result.")
    lines = [_judge(row, results) for row in rows]
    metrics = {f"{line['row']}/gap": line["gap"] for line in lines}
    return {"tables": {"variants": lines}, "metrics": metrics, "facts": {}}


def _judge(row: str, results: Results) -> dict[str, Any]:
    runs = results.all_rows[row]

    def changes_from(other: str) -> list[str]:
        theirs = results.rows[other][0].settings
        return [f"{key} {value}" for key, value in runs[0].settings.items() if value != theirs[key]]

    against = min(results.rows, key=lambda other: len(changes_from(other)))  # The base wins ties.
    bleu, ppl = (results.gap({row: 1, against: -1}, one, POOLED) for one in (SACREBLEU, LOG_PPL))
    verdicts = {
        "verdict": verdict_on(bleu, (-MARGIN, MARGIN)),
        "ppl_verdict": verdict_on(
            replace(ppl, value=-ppl.value), (-LOG_PPL_MARGIN, LOG_PPL_MARGIN)
        ),
    }
    learnt = mean_score(results.rows[against], "sacrebleu") >= LEAST_BLEU
    ppl_keys = ("ppl_percent", "ppl_percent_low", "ppl_percent_high")
    return (
        {"row": row, "against": against, "changes": ", ".join(changes_from(against))}
        | {"seeds": len(runs), "params": runs[0].training["params"]}
        | dict(zip(("gap", "low", "high"), (bleu.value, *bleu.interval()), strict=True))
        | dict(zip(ppl_keys, map(percent, (ppl.value, *ppl.interval())), strict=True))
        | (verdicts if learnt else dict.fromkeys(verdicts, UNDECIDED))
    )


_CELLS = {
    "Change": "{changes}",
    "From": "{against}",
    "Δ sacreBLEU": "{bleu:}",
    "By sacreBLEU": "{verdict}",
    "Δ PPL": "{ppl:}",
    "By PPL": "{ppl_verdict}",
}


def section(_: NoSettings, measured: Measured, results: Results) -> Section:
    lines, caveat = measured["tables"]["variants"], results.caveat()
    findings = [
        _finding(lines, "verdict", "sacreBLEU"),
        _finding(lines, "ppl_verdict", "perplexity"),
    ]
    findings += [
        f"{run['name']} has no score ({found.outcome})."
        for run, found in results.setbacks
        if run["study"] == "variants"
    ]
    shown = [
        line
        | {"bleu": in_points(line["gap"], line["low"], line["high"])}
        | {"ppl": in_percent(*(line[f"ppl_percent{end}"] for end in ("", "_low", "_high")))}
        for line in lines
    ]
    caption = (
        f"Variants that are not in the paper's Table 3 ({caveat}). Δ is the variant minus the row "
        f"that it was made from, with a {LEVEL} interval."
    )
    method = (
        f"Averaged checkpoints on {results.test_sets()}. Each variant has the base's learning rate "
        "unless its change says otherwise, and might gain from another. Equal means within "
        f"±{MARGIN:g} sacreBLEU or ±{PPL_MARGIN:.0%} of perplexity. The verdicts are not corrected "
        f"for one another, and need a row with several seeds and a score of at least {LEAST_BLEU}."
    )
    drawn = [
        Difference(
            f"{line['row']} minus {line['against']}",
            line["gap"],
            line["low"],
            line["high"],
            verdict=line["verdict"],
        )
        for line in lines
    ]
    figure = partial(differences_figure, drawn, caveat, "Δ test sacreBLEU")
    return Section(findings, [tabulate(caption, shown, _CELLS)], figure, caveat, method)


def _finding(lines: list[dict[str, Any]], key: str, metric: str) -> str:
    parts = [
        f"{listed(rows)} {'are' if rows[1:] else 'is'} {verdict}"
        for verdict in ("better", "worse", "equal", UNDECIDED)
        if (rows := [line["row"] for line in lines if line[key] == verdict])
    ]
    return f"By {metric}, {'; '.join(parts)}."


STUDY = Study("Variants: designs outside the paper's table", measure, section)
