"""The verdicts on the paper's claims, in the report and on its first screen."""

import math
from typing import TYPE_CHECKING, Any

from matplotlib.figure import Figure

from aiayn.experiment.measured import Measured, Rows
from aiayn.experiment.results import LOG_PPL, SACREBLEU, Results, mean_score
from aiayn.report.differences import (
    LEVEL,
    Difference,
    draw_differences,
    height_of,
    in_percent,
    in_points,
)
from aiayn.report.formats import Table, listed, tabulate
from aiayn.report.section import Section
from aiayn.scoring.verdict import (
    CONTRADICTED,
    LEAST_BLEU,
    NEGLIGIBLE,
    PPL_MARGIN,
    SUPPORTED,
    UNDECIDED,
)
from aiayn.studies.claims_list import CLAIMS

if TYPE_CHECKING:
    from aiayn.studies.claims import Settings

_NAMES = {SACREBLEU: "sacreBLEU", LOG_PPL: "perplexity"}
_SUBJECTS = {
    SUPPORTED: "Claims that hold here",
    CONTRADICTED: "Claims that are contradicted here",
    NEGLIGIBLE: "Claims whose effect is negligible here",
    UNDECIDED: "Claims that stay undecided",
}
_CELLS = {
    "Claim": "{claim}. {statement}",
    "Rows": "{rows}",
    "Our Δ": "{ours:}",
    "Paper Δ": "{paper_difference:+z.1f}{unit}",
    "Verdict": "{verdict}",
}


def section(settings: "Settings", measured: Measured, results: Results) -> Section:
    caveat = results.caveat()
    lines = {metric: _judged_by(metric, measured) for metric in _NAMES}
    findings = [_by_number(metric, own) for metric, own in lines.items()]
    of_ppl = [line for line in lines[LOG_PPL] if _half(line)]
    summary = [*_named_verdicts([*lines[SACREBLEU], *of_ppl]), findings[1].replace(",", ":", 1)]
    disagrees = any(line["verdict"] == CONTRADICTED for own in lines.values() for line in own)
    if disagrees:
        findings.append(
            f"This run ({caveat}) therefore disagrees with the paper (WMT14, full size). "
            "Where the data or the scale differs, that does not refute the paper."
        )
    if doubts := _why_undecided(lines[SACREBLEU], measured, results):
        summary.append(" ".join(doubts))
    method = (
        f"Verdicts take averaged checkpoints on {results.test_sets()}, at a level that keeps false "
        "verdicts below 5%. The paper's differences are from its dev set. Several rows count by "
        "their mean, and claim 3 sets the larger rows (C) against the smaller. A difference is "
        f"negligible within ±{settings.margin:g} sacreBLEU or ±{PPL_MARGIN:.0%} of perplexity, "
        "which is what claim 6 needs. Detectable is the smallest true difference that would be "
        "found four times in five."
    )
    return Section(
        [*findings, *doubts, *_noise(measured)],
        [_table(metric, own, caveat) for metric, own in lines.items()],
        lambda: _figure(lines, caveat),
        caveat,
        method,
        summary,
        disagrees,
        [*map(difference, lines[SACREBLEU])],
    )


def _half(line: dict[str, Any]) -> str | None:
    return CLAIMS[line["claim"] - 1].halves.get(line["metric"])


def _judged_by(metric: str, measured: Measured) -> Rows:
    return [
        line | {"statement": _half(line) or line["statement"]}
        for line in measured["tables"]["claims"]
        if line["metric"] == metric
    ]


def _grouped(lines: Rows) -> dict[str, Rows]:
    """The claims by their verdict."""
    distinct = {line["statement"]: line for line in lines}.values()
    claims = sorted(distinct, key=lambda line: line["claim"])
    groups = {kind: [one for one in claims if one["verdict"] == kind] for kind in _SUBJECTS}
    return {kind: own for kind, own in groups.items() if own}


def _named_verdicts(lines: Rows) -> list[str]:
    sentences = []
    for kind, claims in _grouped(lines).items():
        each = (f"{c['statement'][0].lower()}{c['statement'][1:]} ({c['claim']})" for c in claims)
        sentences.append(f"{_SUBJECTS[kind]}: {'; '.join(each)}.")
    return sentences


def _by_number(metric: str, lines: Rows) -> str:
    parts = [
        f"claims {listed(one['claim'] for one in claims)} are {kind}"
        if claims[1:]
        else f"claim {claims[0]['claim']} is {kind}"
        for kind, claims in _grouped(lines).items()
    ]
    return f"By {_NAMES[metric]}, {'; '.join(parts)}."


def _why_undecided(lines: Rows, measured: Measured, results: Results) -> list[str]:
    found = []
    if missing := [row for line in lines for row in line["missing_rows"].split(", ") if row]:
        rows = listed(dict.fromkeys(missing))
        found.append(f"These rows are absent, or no longer the paper's variation: {rows}.")
    if "seed_sd" not in measured["metrics"]:
        found.append("No row has several seeds, so the noise is unknown and nothing is decided.")
    if mean_score(results.rows["base"], "sacrebleu") < LEAST_BLEU:
        found.append(f"The base scores below {LEAST_BLEU}, too little to decide anything.")
    return found


def _noise(measured: Measured) -> list[str]:
    metrics, facts, findings = measured["metrics"], measured["facts"], []
    if "seed_sd" in metrics:
        findings.append(
            f"One run's sacreBLEU has a standard deviation of {metrics['seed_sd']:.2f} between "
            f"seeds ({facts['degrees']} degrees of freedom)."
        )
    names = {"spearman_bleu": "BLEU", "spearman_ppl": "perplexity"}
    if ranks := [f"{metrics[key]:.2f} by {name}" for key, name in names.items() if key in metrics]:
        findings.append(
            f"The rank correlation (Spearman) of our {facts['ranked_rows']} rows with the paper's "
            f"is {listed(ranks)}."
        )
    return findings


def _rows(line: dict[str, Any]) -> str:
    if line["reference_rows"] == "base":
        return f"{line['variation_rows']} minus base"
    return "larger minus smaller rows"


def difference(line: dict[str, Any]) -> Difference:
    keys = ("difference", "difference_low", "difference_high")
    value, low, high = (math.nan if line[key] is None else line[key] for key in keys)
    name = f"{line['claim']}. {line['statement']}\n{_rows(line)}"
    return Difference(name, value, low, high, line["paper_difference"], line["verdict"])


def _table(metric: str, lines: Rows, caveat: str) -> Table:
    shown, is_ppl = [], metric == LOG_PPL
    for before, line in zip([None, *lines], lines, strict=False):
        cells: dict[str, Any] = {"rows": _rows(line), "unit": "%" if is_ppl else ""}
        if not line["missing_rows"]:
            one = difference(line)
            cells["ours"] = (in_percent if is_ppl else in_points)(one.value, one.low, one.high)
        if before and before["claim"] == line["claim"]:
            cells |= {"claim": None, "verdict": None}
        shown.append(line | cells)
    caption = (
        f"The paper's claims by {_NAMES[metric]} ({caveat}), where "
        f"{'lower' if is_ppl else 'higher'} is better. Our Δ has a {LEVEL} interval."
    )
    return tabulate(caption, shown, _CELLS | ({} if is_ppl else {"Detectable": "{detectable:.1f}"}))


def _figure(lines: dict[str, Rows], caveat: str) -> Figure:
    drawn = {metric: [*map(difference, own)] for metric, own in lines.items()}
    figure = Figure(figsize=(10, sum(map(height_of, drawn.values()))), layout="constrained")
    labels = ("Δ test sacreBLEU", "Δ test perplexity in %")
    parts = figure.subfigures(2, squeeze=False).flat
    for part, own, label in zip(parts, drawn.values(), labels, strict=True):
        draw_differences(part, own, caveat, label)
    return figure
