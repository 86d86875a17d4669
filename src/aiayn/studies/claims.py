"""Verdicts on the six things that the paper concludes from its Table 3 (section 6.2)."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import mean

from aiayn.experiment.plan import BASE
from aiayn.report.differences import (
    BLEU_MEASURE,
    LEVEL,
    PPL_MEASURE,
    differences_figure,
    in_percent,
    in_points,
    percent,
    range_of,
)
from aiayn.report.fairness import fairness_columns, fairness_findings, withheld_summary
from aiayn.report.paper_tables import counterpart_in, paper_rows
from aiayn.report.section import (
    DifferencePanel,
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
    ABOVE,
    BELOW,
    CLAIM_VERDICTS,
    CONTRADICTED,
    MARGINS,
    NEAR,
    PPL_MARGIN,
    UNDECIDED,
    Difference,
    Side,
    claim_verdict,
)
from aiayn.results.gate import has_converged
from aiayn.results.record import LOG_PPL, POOLED, SACREBLEU, Measured, Rows, mean_score
from aiayn.results.results import Results

TITLE = "Claims: which of the paper's conclusions hold?"
_METRIC_NAMES = {SACREBLEU: "sacreBLEU", LOG_PPL: "perplexity"}
_MEASURES = {SACREBLEU: BLEU_MEASURE, LOG_PPL: PPL_MEASURE}


@dataclass(frozen=True, eq=False)
class Claim:
    """About the mean of some rows minus the base. A conclusion in two halves makes two claims."""

    number: int  # of the conclusion
    half: str
    statement: str
    rows: Sequence[str]
    expected: Mapping[str, Side]  # by metric; the first screen shows the first

    @property
    def label(self) -> str:
        return f"{self.number}{self.half}"

    @property
    def title(self) -> str:
        return f"{self.label}. {self.statement}"


_WORSE = {SACREBLEU: BELOW, LOG_PPL: ABOVE}
_BETTER = {SACREBLEU: ABOVE, LOG_PPL: BELOW}
_EQUAL = {SACREBLEU: NEAR, LOG_PPL: NEAR}
_LARGER = ["layers_four_thirds", "width_double", "ff_double"]
_SMALLER = ["layers_third", "layers_two_thirds", "width_half", "ff_half"]
CLAIMS = [
    Claim(1, "a", "One head is worse than eight", ["heads_1"], _WORSE),
    Claim(1, "b", "Too many heads are worse than eight", ["heads_32"], _WORSE),
    Claim(2, "", "A smaller d_k hurts", ["key_quarter", "key_half"], _WORSE),
    Claim(3, "a", "Models larger than the base are better", _LARGER, _BETTER),
    Claim(3, "b", "Models smaller than the base are worse", _SMALLER, _WORSE),
    Claim(4, "", "Dropout helps", ["dropout_none"], _WORSE),
    Claim(5, "a", "Label smoothing improves BLEU", ["smoothing_none"], {SACREBLEU: BELOW}),
    Claim(5, "b", "Label smoothing worsens perplexity", ["smoothing_none"], {LOG_PPL: BELOW}),
    Claim(6, "", "Learned positions do as well as sinusoids", ["learned_positions"], _EQUAL),
]
ROWS = list(dict.fromkeys([BASE, *(row for claim in CLAIMS for row in claim.rows)]))


def measure(results: Results) -> Measured:
    lines = judge(results)
    metrics: dict[str, float] = {}
    for metric, prefix in ((SACREBLEU, ""), (LOG_PPL, "ppl/")):
        verdicts = [line["verdict"] for line in lines if line["metric"] == metric]
        for verdict in CLAIM_VERDICTS:
            metrics[prefix + verdict] = verdicts.count(verdict)
    metrics["withheld"] = len(by_claim([line for line in lines if line["withheld"]]))
    noise = results.seed_noise(SACREBLEU, POOLED)
    if noise.degrees:
        metrics["seed_sd"] = math.sqrt(noise.variance)
    metrics.update(_rank_correlations(results))
    return Measured({"claims": lines}, metrics, {"degrees": noise.degrees})


def judge(results: Results) -> Rows:
    """A line for each claim, by each metric that it speaks of."""
    return [_judge(results, claim, metric) for claim in CLAIMS for metric in claim.expected]


def by_claim(lines: Rows) -> dict[Claim, Rows]:
    groups = grouped(lines, "statement")
    return {claim: groups[claim.statement] for claim in CLAIMS if claim.statement in groups}


def _judge(results: Results, claim: Claim, metric: str) -> Line:
    expected = claim.expected[metric]
    margin = results.plan.studies.margin if metric == SACREBLEU else MARGINS[metric]
    weights = {row: 1 / len(claim.rows) for row in claim.rows} | {BASE: -1}
    usable = _papers_variations(results)
    missing = [row for row in weights if row not in usable]
    difference = None if missing else results.difference(weights, metric, POOLED)
    fairness = fairness_columns(results, claim.rows, [BASE])
    verdict = UNDECIDED
    if difference and not fairness["withheld"]:
        verdict = claim_verdict(difference, expected, margin)
    return {
        "claim": claim.number,
        "half": claim.half,
        "statement": claim.statement,
        "metric": metric,
        "expected": expected,
        "verdict": verdict,
        "variation_rows": ", ".join(claim.rows),
        "missing_rows": ", ".join(missing),
        **_difference_columns(difference, metric),
        "paper_difference": _on_page(_papers_difference(claim, metric), metric),
        "margin": _on_page(margin, metric) if expected == NEAR else None,
        **_training_columns(results, [] if missing else list(weights)),
        **fairness,
    }


def _papers_variations(results: Results) -> list[str]:
    """Of our rows. One that the user has changed no longer speaks to the paper's claim."""
    return [row for row in results.table3 if counterpart_in(results, row)]


def _on_page(difference: float, metric: str) -> float:
    """In points of sacreBLEU, or as a percentage of perplexity."""
    return percent(difference) if metric == LOG_PPL else difference


def _papers_difference(claim: Claim, metric: str) -> float:
    rows = paper_rows()

    def score(row: str) -> float:
        return math.log(rows[row].ppl) if metric == LOG_PPL else rows[row].bleu

    return mean(map(score, claim.rows)) - score(BASE)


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


_CELLS = {
    "Claim": "{title}",
    "Rows": "{variation_rows}",
    "Expected": "{expected}",
    "Our Δ": "{ours:}",
    "Paper Δ": "{paper_difference:+z.1f}{unit}",
    "Verdict": "{verdict}",
}


def section(measured: Measured, results: Results) -> Section:
    conditions = results.conditions()
    lines = [
        {**line, "label": claim.label, "title": claim.title}
        for claim, own in by_claim(measured.tables["claims"]).items()
        for line in own
    ]
    first_lines = [own[0] for own in by_claim(lines).values()]
    by_metric = grouped(lines, "metric")
    doubts = _why_undecided(measured, results)

    findings = [f"By {_METRIC_NAMES[key]}, {_by_label(own)}." for key, own in by_metric.items()]
    if CONTRADICTED in column(lines, "verdict") and not results.corpus()["synthetic"]:
        findings.append(
            f"This run ({conditions}) therefore disagrees with the paper (WMT14, full size). "
            "Where the data or the scale differs, that does not refute the paper."
        )
    findings += [*doubts, *fairness_findings(results, {results.base.pair: ROWS})]
    findings += _noise_and_ranks(measured, results)

    summary = _by_statement(first_lines)
    doubts += withheld_summary(results.obstacles(ROWS))
    if doubts:
        summary.append(" ".join(doubts))

    models = kind_of_models(seeds[0] for seeds in results.table3.values())
    method = (
        f"Verdicts take {models} on {results.test_sets()}, at a level that keeps false "
        "verdicts below 5%. The paper's differences are from its dev set. A difference is "
        f"negligible within ±{results.plan.studies.margin:g} sacreBLEU or ±{PPL_MARGIN:.0%} of "
        "perplexity, which is what claim 6 needs. Detectable is the smallest true difference that "
        "would be found four times in five."
    )
    panels = _panels(results, lines)
    return Section(
        "claims",
        TITLE,
        findings=findings,
        tables=[_table(results, own, metric) for metric, own in by_metric.items()],
        pictures=[Picture("claims", TITLE, lambda: differences_figure(conditions, *panels))],
        csv=measured.tables,
        conditions=conditions,
        method=method,
        summary=summary,
        claims=_panels(results, first_lines),
        judged_rows=ROWS,
    )


def _by_verdict(lines: Rows) -> dict[str, Rows]:
    groups = grouped(lines, "verdict")
    return {verdict: groups[verdict] for verdict in CLAIM_VERDICTS if verdict in groups}


def _by_statement(lines: Rows) -> list[str]:
    sentences = []
    for verdict, claims in _by_verdict(lines).items():
        statements = [
            f"{line['statement'][0].lower()}{line['statement'][1:]} ({line['label']})"
            for line in claims
        ]
        sentences.append(f"Table 3's claims, {verdict}: {'; '.join(statements)}.")
    return sentences


def _by_label(lines: Rows) -> str:
    parts = []
    for verdict, claims in _by_verdict(lines).items():
        labels = listed(column(claims, "label"))
        subject = f"claims {labels} are" if len(claims) > 1 else f"claim {labels} is"
        parts.append(f"{subject} {verdict}")
    return "; ".join(parts)


def _why_undecided(measured: Measured, results: Results) -> list[str]:
    reasons = []
    usable = _papers_variations(results)
    if missing := [row for row in ROWS if row not in usable]:
        rows = listed(missing)
        reasons.append(f"These rows are absent, or no longer the paper's variation: {rows}.")
    if not measured.facts["degrees"]:
        reasons.append(
            "No Transformer has several seeds, so their noise is unknown and none of these claims "
            "is decided."
        )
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


def _panels(results: Results, lines: Rows) -> list[DifferencePanel]:
    return [
        DifferencePanel(_MEASURES[metric], results.test_sets(), [_drawn(line) for line in own])
        for metric, own in grouped(lines, "metric").items()
    ]


def _drawn(line: Line) -> DrawnDifference:
    rows = line["variation_rows"].split(", ")
    variation = rows[0] if len(rows) == 1 else f"{len(rows)} rows"
    drawn = DrawnDifference(
        f"{line['title']} ({variation})",
        paper=line["paper_difference"],
        verdict=line["verdict"],
        expected=range_of(line["expected"], line["margin"] or 0),
    )
    if line["missing_rows"]:
        return drawn
    return replace(
        drawn, value=line["difference"], low=line["difference_low"], high=line["difference_high"]
    )


def _table(results: Results, lines: Rows, metric: str) -> Table:
    is_ppl = metric == LOG_PPL
    shown = []
    for line in lines:
        fields = {**line, "unit": "%" if is_ppl else ""}
        if not line["missing_rows"]:
            figures = line["difference"], line["difference_low"], line["difference_high"]
            fields["ours"] = in_percent(*figures) if is_ppl else in_points(*figures)
        shown.append(fields)
    caption = (
        f"The paper's claims by {_METRIC_NAMES[metric]} on {results.test_sets()} "
        f"({results.conditions()}), where {'lower' if is_ppl else 'higher'} is better. Δ is the "
        f"mean of the rows minus the base, and ours has a {LEVEL} interval."
    )
    cells = _CELLS if is_ppl else {**_CELLS, "Detectable": "{detectable:.1f}"}
    return tabulate(caption, shown, cells)
