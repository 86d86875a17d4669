"""Verdicts on the six things that the paper concludes from its Table 3 (section 6.2)."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import mean
from typing import TYPE_CHECKING

from aiayn.experiment.plan import BASE
from aiayn.report.differences import (
    LEVEL,
    draw_differences,
    height_of,
    in_percent,
    in_points,
    percent,
)
from aiayn.report.fairness import fairness_columns, fairness_findings, withheld_summary
from aiayn.report.figures import new_figure
from aiayn.report.paper_tables import counterpart_in, paper_rows
from aiayn.report.section import (
    DrawnDifference,
    Line,
    Picture,
    Section,
    Table,
    column,
    grouped,
    kind_of_models,
    listed,
    tabulate,
)
from aiayn.results.difference import (
    CLAIM_VERDICTS,
    CONTRADICTED,
    MARGINS,
    NEGLIGIBLE,
    PPL_MARGIN,
    SUPPORTED,
    UNDECIDED,
    Difference,
    claim_verdict,
)
from aiayn.results.gate import has_converged
from aiayn.results.record import LOG_PPL, POOLED, SACREBLEU, Measured, Rows, mean_score
from aiayn.results.results import Results

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TITLE = "Claims: which of the paper's conclusions hold?"
_METRIC_NAMES = {SACREBLEU: "sacreBLEU", LOG_PPL: "perplexity"}


@dataclass(frozen=True)
class Comparison:
    """The mean of some rows minus that of others."""

    variation: Sequence[str]
    reference: Sequence[str] = (BASE,)

    @property
    def weights(self) -> dict[str, float]:
        added = {row: 1 / len(self.variation) for row in self.variation}
        subtracted = {row: -1 / len(self.reference) for row in self.reference}
        return added | subtracted


@dataclass(frozen=True)
class Claim:
    statement: str
    comparisons: Sequence[Comparison]
    rises: Sequence[str] = (LOG_PPL,)  # the metrics that the variations raise; they lower the other
    equal: bool = False  # Or they change neither.
    # Where it says one thing of each metric, a verdict covers only that metric's half.
    halves: Mapping[str, str] = field(default_factory=dict)


_LARGER = ["layers_four_thirds", "width_double", "ff_double"]
_SMALLER = ["layers_third", "layers_two_thirds", "width_half", "ff_half"]
CLAIMS = [  # numbered from 1
    Claim(
        "One head is worse than eight, and so are too many",
        [Comparison(["heads_1"]), Comparison(["heads_32"])],
    ),
    Claim("A smaller d_k hurts", [Comparison(["key_quarter", "key_half"])]),
    Claim("Bigger models are better", [Comparison(_LARGER, _SMALLER)], rises=[SACREBLEU]),
    Claim("Dropout helps", [Comparison(["dropout_none"])]),
    Claim(
        "Label smoothing worsens perplexity and improves BLEU",
        [Comparison(["smoothing_none"])],
        rises=[],
        halves={
            SACREBLEU: "Label smoothing improves BLEU",
            LOG_PPL: "Label smoothing worsens perplexity",
        },
    ),
    Claim(
        "Learned and sinusoidal positions do equally well",
        [Comparison(["learned_positions"])],
        equal=True,
    ),
]
ROWS = [row for claim in CLAIMS for one in claim.comparisons for row in one.weights]


def measure(results: Results) -> Measured:
    lines = judge(results)
    metrics: dict[str, float] = {}
    for metric, prefix in ((SACREBLEU, ""), (LOG_PPL, "ppl/")):
        verdicts = {line["claim"]: line["verdict"] for line in lines if line["metric"] == metric}
        for verdict in CLAIM_VERDICTS:
            metrics[prefix + verdict] = list(verdicts.values()).count(verdict)
    metrics["withheld"] = len({line["claim"] for line in lines if line["withheld"]})
    noise = results.seed_noise(SACREBLEU, POOLED)
    if noise.degrees:
        metrics["seed_sd"] = math.sqrt(noise.variance)
    metrics.update(_rank_correlations(results))
    return Measured({"claims": lines}, metrics, {"degrees": noise.degrees})


def judge(results: Results) -> Rows:
    """A line for each comparison of each claim, by each metric."""
    lines = []
    for number, claim in enumerate(CLAIMS, start=1):
        for metric in _METRIC_NAMES:
            lines += [{"claim": number, **line} for line in _judge_claim(results, claim, metric)]
    return lines


def _judge_claim(results: Results, claim: Claim, metric: str) -> Rows:
    margin = results.plan.studies.margin if metric == SACREBLEU else MARGINS[metric]
    usable = _papers_variations(results)
    lines = []
    as_claimed = []  # the differences, with the sign that makes the paper's positive
    for comparison in claim.comparisons:
        missing = [row for row in comparison.weights if row not in usable]
        difference = None if missing else results.difference(comparison.weights, metric, POOLED)
        if difference:
            as_claimed.append(difference if metric in claim.rises else -difference)
        lines.append(
            {
                "variation_rows": ", ".join(comparison.variation),
                "reference_rows": ", ".join(comparison.reference),
                "missing_rows": ", ".join(missing),
                **_difference_columns(difference, metric),
                "paper_difference": _on_page(_papers_difference(comparison, metric), metric),
                "margin": _on_page(margin, metric) if claim.equal else None,
                **_training_columns(results, [] if missing else list(comparison.weights)),
                **fairness_columns(results, comparison.variation, comparison.reference),
            }
        )
    verdict = UNDECIDED
    is_withheld = any(line["withheld"] for line in lines)
    if not is_withheld and len(as_claimed) == len(claim.comparisons):
        verdict = claim_verdict(as_claimed, margin, claim.equal)
    shared = {"statement": claim.statement, "metric": metric, "verdict": verdict}
    return [{**shared, **line} for line in lines]


def _papers_variations(results: Results) -> list[str]:
    """Of our rows. One that the user has changed no longer speaks to the paper's claim."""
    return [row for row in results.table3 if counterpart_in(results, row)]


def _on_page(difference: float, metric: str) -> float:
    """In points of sacreBLEU, or as a percentage of perplexity."""
    return percent(difference) if metric == LOG_PPL else difference


def _papers_difference(comparison: Comparison, metric: str) -> float:
    rows = paper_rows()

    def score(row: str) -> float:
        return math.log(rows[row].ppl) if metric == LOG_PPL else rows[row].bleu

    return mean(map(score, comparison.variation)) - mean(map(score, comparison.reference))


def _difference_columns(difference: Difference | None, metric: str) -> Line:
    if difference is None:
        return dict.fromkeys(["difference", "difference_low", "difference_high", "detectable"])
    low, high = difference.interval()
    detectable = _on_page(difference.detectable(), metric)
    return {
        "difference": _on_page(difference.value, metric),
        "difference_low": _on_page(low, metric),
        "difference_high": _on_page(high, metric),
        "detectable": detectable if difference.seeds.degrees else None,
    }


def _training_columns(results: Results, rows: list[str]) -> Line:
    records = [record for row in rows for record in results.seeds_of(row)]
    if not records:
        return dict.fromkeys(["runs", "falling", "epochs"])
    return {
        "runs": len(records),
        "falling": sum(not has_converged(record) for record in records),
        "epochs": min(record.training["epochs"] for record in records),
    }


def _rank_correlations(results: Results) -> dict[str, float]:
    from scipy.stats import spearmanr  # slow to import

    rows = _papers_variations(results)
    correlations = {}
    for name, key in (("bleu", "paper_bleu"), ("ppl", "ppl")):
        ours = [mean_score(results.seeds_of(row), key) for row in rows]
        theirs = [getattr(paper_rows()[row], name) for row in rows]
        can_be_ranked = len(set(ours)) > 1 and len(set(theirs)) > 1 and not math.isnan(sum(ours))
        if len(rows) > 2 and can_be_ranked:
            correlations[f"spearman_{name}"] = float(spearmanr(ours, theirs).statistic)
    return correlations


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


def section(measured: Measured, results: Results) -> Section:
    conditions = results.conditions()
    lines = [_with_its_half(line) for line in measured.tables["claims"]]
    bleu, ppl = grouped(lines, "metric").values()
    doubts = _why_undecided(measured, results)
    disagrees = CONTRADICTED in column(lines, "verdict")

    findings = [f"By sacreBLEU, {_by_number(bleu)}.", f"By perplexity, {_by_number(ppl)}."]
    if disagrees and not results.corpus()["synthetic"]:
        findings.append(
            f"This run ({conditions}) therefore disagrees with the paper (WMT14, full size). "
            "Where the data or the scale differs, that does not refute the paper."
        )
    findings += [*doubts, *fairness_findings(results, {results.base.pair: ROWS})]
    findings += _noise_and_ranks(measured, results)

    ppl_halves = [line for line in ppl if CLAIMS[line["claim"] - 1].halves]
    summary = [*_by_statement([*bleu, *ppl_halves]), f"By perplexity: {_by_number(ppl)}."]
    doubts += withheld_summary(results.obstacles(ROWS))
    if doubts:
        summary.append(" ".join(doubts))

    models = kind_of_models(seeds[0] for seeds in results.table3.values())
    method = (
        f"Verdicts take {models} on {results.test_sets()}, at a level that keeps false "
        "verdicts below 5%. The paper's differences are from its dev set. Several rows count by "
        "their mean, and claim 3 sets the larger rows (C) against the smaller. A difference is "
        f"negligible within ±{results.plan.studies.margin:g} sacreBLEU or ±{PPL_MARGIN:.0%} of "
        "perplexity, which is what claim 6 needs. Detectable is the smallest true difference that "
        "would be found four times in five."
    )
    return Section(
        "claims",
        TITLE,
        findings=findings,
        tables=[_table(bleu, SACREBLEU, conditions), _table(ppl, LOG_PPL, conditions)],
        pictures=[Picture("claims", TITLE, lambda: _figure(bleu, ppl, conditions))],
        csv=measured.tables,
        conditions=conditions,
        method=method,
        summary=summary,
        differences=[_drawn(line) for line in bleu],
        judged_rows=ROWS,
        disagrees=disagrees,
    )


def _with_its_half(line: Line) -> Line:
    halves = CLAIMS[line["claim"] - 1].halves
    return {**line, "statement": halves.get(line["metric"], line["statement"])}


def _by_verdict(lines: Rows) -> dict[str, Rows]:
    """With one line for each statement."""
    distinct = {line["statement"]: line for line in lines}.values()
    groups = grouped(sorted(distinct, key=lambda line: line["claim"]), "verdict")
    return {verdict: groups[verdict] for verdict in CLAIM_VERDICTS if verdict in groups}


def _by_statement(lines: Rows) -> list[str]:
    sentences = []
    for verdict, claims in _by_verdict(lines).items():
        statements = [
            f"{line['statement'][0].lower()}{line['statement'][1:]} ({line['claim']})"
            for line in claims
        ]
        sentences.append(f"{_SUBJECTS[verdict]}: {'; '.join(statements)}.")
    return sentences


def _by_number(lines: Rows) -> str:
    parts = []
    for verdict, claims in _by_verdict(lines).items():
        numbers = listed(column(claims, "claim"))
        subject = f"claims {numbers} are" if len(claims) > 1 else f"claim {numbers} is"
        parts.append(f"{subject} {verdict}")
    return "; ".join(parts)


def _why_undecided(measured: Measured, results: Results) -> list[str]:
    reasons = []
    usable = _papers_variations(results)
    if missing := dict.fromkeys(row for row in ROWS if row not in usable):
        rows = listed(missing)
        reasons.append(f"These rows are absent, or no longer the paper's variation: {rows}.")
    if not measured.facts["degrees"]:
        reasons.append("No row has several seeds, so the noise is unknown and nothing is decided.")
    return reasons


def _noise_and_ranks(measured: Measured, results: Results) -> list[str]:
    metrics = measured.metrics
    findings = []
    if degrees := measured.facts["degrees"]:
        findings.append(
            f"One run's sacreBLEU has a standard deviation of {metrics['seed_sd']:.2f} between "
            f"seeds ({degrees} degrees of freedom)."
        )
    names = {"spearman_bleu": "BLEU", "spearman_ppl": "perplexity"}
    if ranks := [f"{metrics[key]:.2f} by {name}" for key, name in names.items() if key in metrics]:
        findings.append(
            f"The rank correlation (Spearman) of our {len(_papers_variations(results))} rows with "
            f"the paper's is {listed(ranks)}."
        )
    return findings


def _compared_rows(line: Line) -> str:
    if line["reference_rows"] == BASE:
        return f"{line['variation_rows']} minus base"
    return "larger minus smaller rows"


def _drawn(line: Line) -> DrawnDifference:
    name = f"{line['claim']}. {line['statement']}\n{_compared_rows(line)}"
    drawn = DrawnDifference(name, paper=line["paper_difference"], verdict=line["verdict"])
    if line["missing_rows"]:
        return drawn
    return replace(
        drawn, value=line["difference"], low=line["difference_low"], high=line["difference_high"]
    )


def _table(lines: Rows, metric: str, conditions: str) -> Table:
    is_ppl = metric == LOG_PPL
    shown = []
    for comparisons in grouped(lines, "claim").values():
        for line in comparisons:
            fields = {**line, "rows": _compared_rows(line), "unit": "%" if is_ppl else ""}
            if not line["missing_rows"]:
                figures = line["difference"], line["difference_low"], line["difference_high"]
                fields["ours"] = in_percent(*figures) if is_ppl else in_points(*figures)
            if line is not comparisons[0]:  # A claim and its verdict stand once.
                fields.update(claim=None, verdict=None)
            shown.append(fields)
    caption = (
        f"The paper's claims by {_METRIC_NAMES[metric]} ({conditions}), where "
        f"{'lower' if is_ppl else 'higher'} is better. Our Δ has a {LEVEL} interval."
    )
    cells = _CELLS if is_ppl else {**_CELLS, "Detectable": "{detectable:.1f}"}
    return tabulate(caption, shown, cells)


def _figure(bleu: Rows, ppl: Rows, conditions: str) -> Figure:
    drawn_bleu = [_drawn(line) for line in bleu]
    drawn_ppl = [_drawn(line) for line in ppl]
    figure = new_figure(height_of(drawn_bleu) + height_of(drawn_ppl))
    upper, lower = figure.subfigures(2, squeeze=False).flat
    draw_differences(upper, drawn_bleu, conditions, "Δ test sacreBLEU")
    draw_differences(lower, drawn_ppl, conditions, "Δ test perplexity in %")
    return figure
