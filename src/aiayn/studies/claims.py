"""Verdicts on the six things that the paper concludes from its Table 3 (section 6.2)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from aiayn.base.errors import SettingError
from aiayn.experiment.measured import Measured, Rows
from aiayn.experiment.results import LOG_PPL, SACREBLEU, Results, load_results, mean_score
from aiayn.report import printed
from aiayn.report.formats import tabulate
from aiayn.report.section import LEVEL, Section, draw_gaps, titled_figure
from aiayn.scoring.noise import ALPHA, Gap
from aiayn.scoring.verdict import LEAST_BLEU
from aiayn.studies.study import Study
from aiayn.training.record import TrainingRecord

SUPPORTED, CONTRADICTED, UNDECIDED = "supported", "contradicted", "undecided"
# Dev loss is still falling if perplexity fell by this share over the last fifth of the steps.
STILL_FALLING = 0.01


@dataclass(frozen=True)
class Settings:
    margin: float = 0.5  # sacreBLEU scores this close count as equal

    def __post_init__(self) -> None:
        if self.margin <= 0:
            raise SettingError("margin", f"is {self.margin}, but must be above 0")


@dataclass(frozen=True)
class Comparison:
    """The paper finds the mean of the rows `higher` above that of `lower`, unless `equal`."""

    higher: Sequence[str]
    lower: Sequence[str]
    metric: str = SACREBLEU
    equal: bool = False


CLAIMS = {
    "One head is worse than eight, and so are too many": [
        Comparison(["base"], ["heads_1"]),
        Comparison(["base"], ["heads_32"]),
    ],
    "A smaller d_k hurts": [Comparison(["base"], ["key_quarter", "key_half"])],
    "Bigger models are better": [
        Comparison(
            ["layers_four_thirds", "width_double", "ff_double"],
            ["layers_third", "layers_two_thirds", "width_half", "ff_half"],
        )
    ],
    "Dropout helps": [Comparison(["base"], ["dropout_none"])],
    "Label smoothing worsens perplexity and improves BLEU": [
        Comparison(["base"], ["smoothing_none"], LOG_PPL),
        Comparison(["base"], ["smoothing_none"]),
    ],
    "Learned and sinusoidal positions do equally well": [
        Comparison(["base"], ["learned_positions"], equal=True)
    ],
}


def verdict(gaps: Sequence[Gap], margin: float | None = None) -> str:
    """On the claim that all these gaps are above zero, or with a `margin` that they lie within it.

    Support needs every gap, and so no correction. One gap is enough to contradict, so they share
    the chance of doing so falsely.
    """
    if not all(gap.seeds.degrees for gap in gaps):
        return UNDECIDED
    least, most = (0, math.inf) if margin is None else (-margin, margin)
    if all(least < low and high < most for low, high in (gap.interval() for gap in gaps)):
        return SUPPORTED
    wide = (gap.interval(ALPHA / len(gaps)) for gap in gaps)
    return CONTRADICTED if any(high < least or low > most for low, high in wide) else UNDECIDED


def measure(settings: Settings) -> Measured:
    results = load_results()
    base, lines = results.base.settings, []
    # A row that the user has changed no longer speaks to the paper's claim.
    paper = {
        row: figures
        for row, runs in results.rows.items()
        if (figures := printed.counterpart(row, runs[0].settings, base))
    }
    for number, (statement, comparisons) in enumerate(CLAIMS.items(), start=1):
        parts = _judge(results, comparisons, set(paper), settings.margin)
        lines += [{"claim": number, "statement": statement} | part for part in parts]
    noise, verdicts = results.seed_noise(), {line["claim"]: line["verdict"] for line in lines}
    metrics: dict[str, float] = {
        kind: [*verdicts.values()].count(kind) for kind in (SUPPORTED, CONTRADICTED, UNDECIDED)
    }
    metrics |= {"seed_sd": noise.variance**0.5} if noise.degrees else {}
    for ours, theirs in (("bleu_paper_kind", "paper_bleu"), ("ppl", "paper_ppl")):
        ranks = pd.DataFrame(
            [(mean_score(results.rows[row], ours), paper[row][theirs]) for row in paper]
        )
        if len(paper) > 2 and (ranks.nunique() > 1).all():
            metrics[f"spearman_{theirs.removeprefix('paper_')}"] = ranks.corr("spearman")[0][1]
    seeds = {row: len(runs) for row, runs in results.all_rows.items() if runs[1:]}
    facts = {"degrees": noise.degrees, "seeds": seeds, "ranked_rows": len(paper)}
    return {"tables": {"claims": lines}, "metrics": metrics, "facts": facts}


def _judge(results: Results, parts: list[Comparison], usable: set[str], margin: float) -> Rows:
    lines, gaps = [], []
    within = margin if parts[0].equal else None
    for part in parts:
        sides = part.higher, part.lower
        line: dict[str, Any] = {
            "higher_rows": ", ".join(part.higher),
            "lower_rows": ", ".join(part.lower),
            "metric": part.metric,
            "margin": within,
            "missing_rows": ", ".join(row for side in sides for row in side if row not in usable),
        }
        line |= dict.fromkeys(("gap", "low", "high", "detectable", "runs", "epochs", "falling"))
        if not line["missing_rows"]:
            signed = zip((1, -1), sides, strict=True)
            weights = {row: sign / len(side) for sign, side in signed for row in side}
            gaps.append(gap := results.gap(weights, part.metric))
            records = [run.training for row in weights for run in results.rows[row]]
            line |= {"gap": gap.value, "low": gap.interval()[0], "high": gap.interval()[1]}
            line |= {"detectable": gap.detectable() if gap.seeds.degrees else None}
            line |= {"runs": len(records), "falling": sum(map(still_falling, records))}
            line |= {"epochs": min(record["epochs"] for record in records)}
        lines.append(line)
    learnt = mean_score(results.rows["base"], "sacrebleu") >= LEAST_BLEU
    whole = verdict(gaps, within) if learnt and len(gaps) == len(parts) else UNDECIDED
    return [{"verdict": whole} | line for line in lines]


def still_falling(record: TrainingRecord) -> bool:
    """A run that was validated too rarely to tell counts as still falling."""
    points = [point for point in record["curve"] if "dev_ppl" in point]
    earlier = [point["dev_ppl"] for point in points if point["step"] <= 0.8 * record["step"]]
    return not earlier or points[-1]["dev_ppl"] < (1 - STILL_FALLING) * earlier[-1]


_CELLS = {
    "Claim": "{claim}. {statement}",
    "Verdict": "{verdict}",
    "Metric": "{metric}",
    "Mean of rows": "{higher_rows}",
    "minus mean of rows": "{lower_rows}",
    "Gap": "{gap:+.{places}f}",
    f"{LEVEL} interval": "{low:+.{places}f} to {high:+.{places}f}",
    "Detectable": "{detectable:.{places}f}",
    "Epochs": "{epochs:.1f}",
    "Dev loss still falling": "{falling:d} of {runs:d} runs",
}


def section(settings: Settings, measured: Measured, results: Results) -> Section:
    records, margin = measured["tables"]["claims"], settings.margin
    lines, caveat = pd.DataFrame(records), results.caveat()
    shown = [
        line
        | {"places": 3 if line["metric"] == LOG_PPL else 2}
        | (dict.fromkeys(("claim", "verdict")) if repeated else {})
        for line, repeated in zip(records, lines.duplicated("claim"), strict=True)
    ]
    caption = (
        f"The paper's claims, on the dev set of Table 3 ({caveat}). The paper expects each gap to "
        f"be above zero, and the last to be nil: here, within ±{margin:g}. Intervals allow for "
        f"{results.allowed_for()}, at a level that keeps false verdicts below 5%. Detectable is "
        "the smallest true gap that would be found four times in five. "
        "Dev loss is still falling if perplexity fell by over "
        f"{STILL_FALLING:.0%} in the last fifth of the steps."
    )
    findings, table = _verdicts(lines, caveat) + _noise(measured), tabulate(caption, shown, _CELLS)
    if mean_score(results.rows["base"], "sacrebleu") < LEAST_BLEU:
        findings.append(f"The base scores below {LEAST_BLEU}, too little to decide anything.")
    return Section(findings, [table], lambda: _figure(lines, margin, caveat), caveat)


def _verdicts(lines: pd.DataFrame, caveat: str) -> list[str]:
    claims, findings = lines.drop_duplicates("claim"), []
    for kind in (SUPPORTED, CONTRADICTED, UNDECIDED):
        numbers = ", ".join(map(str, claims["claim"][claims["verdict"] == kind]))
        findings.append(f"Claims {kind}: {numbers or 'none'}.")
    if (claims["verdict"] == CONTRADICTED).any():
        findings.append(
            f"This run ({caveat}) therefore disagrees with the paper (WMT14, full size). "
            "Where the data or the scale differs, that does not refute the paper."
        )
    if missing := ", ".join(filter(None, lines["missing_rows"])):
        rows = ", ".join(dict.fromkeys(missing.split(", ")))
        findings.append(f"These rows are absent, or no longer the paper's variation: {rows}.")
    return findings


def _noise(measured: Measured) -> list[str]:
    metrics, facts = measured["metrics"], measured["facts"]
    findings = ["No row has several seeds, so the noise is unknown and nothing can be decided."]
    if "seed_sd" in metrics:
        seeds = ", ".join(f"{count} of {row}" for row, count in facts["seeds"].items())
        findings = [
            f"One run's sacreBLEU has a standard deviation of {metrics['seed_sd']:.2f} between "
            f"seeds, pooled over {seeds} ({facts['degrees']} degrees of freedom)."
        ]
    for key, name in (("spearman_bleu", "BLEU"), ("spearman_ppl", "perplexity")):
        if key in metrics:
            findings.append(
                f"By {name}, the rank correlation (Spearman) of our {facts['ranked_rows']} rows "
                f"with the paper's is {metrics[key]:.2f}."
            )
    return findings


def _figure(lines: pd.DataFrame, margin: float, caveat: str) -> Figure:
    figure = titled_figure(caveat, height=4.2)
    panels = figure.subplots(2, 1, height_ratios=(7, 1))
    for axes, metric in zip(panels, (SACREBLEU, LOG_PPL), strict=True):
        own = lines[lines["metric"] == metric]
        sides = ("base − " + own["lower_rows"]).where(own["higher_rows"] == "base")
        names = own["claim"].astype(str) + ", " + own["verdict"] + ": "
        names += sides.fillna("larger − smaller")
        draw_gaps(axes, own, list(names), f"gap in {metric}, with its {LEVEL} interval")
        for place in own["margin"].notna().to_numpy().nonzero()[0]:
            axes.barh(place, 2 * margin, left=-margin, color="#cfe8dc", zorder=0, label="margin")
            axes.legend(loc="lower right")
    return figure


STUDY = Study("Which of the paper's claims hold?", measure, section, Settings)
