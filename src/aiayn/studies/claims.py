"""Verdicts on the six things that the paper concludes from its Table 3 (section 6.2)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from aiayn.base.errors import SettingError
from aiayn.experiment.measured import Measured, Rows
from aiayn.experiment.record import POOLED
from aiayn.experiment.results import LOG_PPL, SACREBLEU, Results, mean_score
from aiayn.report import printed
from aiayn.report.formats import tabulate
from aiayn.report.section import LEVEL, Section, draw_gaps, titled_figure
from aiayn.scoring.verdict import (
    CONTRADICTED,
    LEAST_BLEU,
    LOG_PPL_MARGIN,
    NEGLIGIBLE,
    SUPPORTED,
    UNDECIDED,
    claim_verdict,
)
from aiayn.studies.study import Study
from aiayn.training.record import TrainingRecord

# Dev loss is still falling if perplexity fell by this share over the last fifth of the steps.
STILL_FALLING = 0.01


@dataclass(frozen=True)
class Settings:
    margin: float = 0.5  # sacreBLEU scores this close count as equal

    def __post_init__(self) -> None:
        if self.margin <= 0:
            raise SettingError("margin", f"is {self.margin}, but must be above 0")


@dataclass(frozen=True)
class Claim:
    """For each pair of lists, the paper finds the first rows' mean better than the second's."""

    statement: str
    gaps: Sequence[tuple[Sequence[str], Sequence[str]]]
    equal: bool = False  # Or it finds them equal.
    worse_ppl: bool = False  # Their perplexity is worse all the same.


CLAIMS = [
    Claim(
        "One head is worse than eight, and so are too many",
        [(["base"], ["heads_1"]), (["base"], ["heads_32"])],
    ),
    Claim("A smaller d_k hurts", [(["base"], ["key_quarter", "key_half"])]),
    Claim(
        "Bigger models are better",
        [
            (
                ["layers_four_thirds", "width_double", "ff_double"],
                ["layers_third", "layers_two_thirds", "width_half", "ff_half"],
            )
        ],
    ),
    Claim("Dropout helps", [(["base"], ["dropout_none"])]),
    Claim(
        "Label smoothing worsens perplexity and improves BLEU",
        [(["base"], ["smoothing_none"])],
        worse_ppl=True,
    ),
    Claim(
        "Learned and sinusoidal positions do equally well",
        [(["base"], ["learned_positions"])],
        equal=True,
    ),
]
VERDICTS = (SUPPORTED, CONTRADICTED, NEGLIGIBLE, UNDECIDED)


def measure(settings: Settings, results: Results) -> Measured:
    base, lines = results.base.settings, []
    # A row that the user has changed no longer speaks to the paper's claim.
    paper = {
        row: figures
        for row, runs in results.rows.items()
        if (figures := printed.counterpart(row, runs[0].settings, base))
    }
    metrics: dict[str, float] = {f"{by}{kind}": 0 for by in ("", "ppl/") for kind in VERDICTS}
    for number, claim in enumerate(CLAIMS, start=1):
        for metric, margin in {SACREBLEU: settings.margin, LOG_PPL: LOG_PPL_MARGIN}.items():
            parts = _judge(results, claim, metric, set(paper), margin)
            lines += [{"claim": number, "statement": claim.statement} | part for part in parts]
            metrics["ppl/" * (metric == LOG_PPL) + parts[0]["verdict"]] += 1
    noise = results.seed_noise(SACREBLEU, POOLED)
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


def _judge(results: Results, claim: Claim, metric: str, usable: set[str], margin: float) -> Rows:
    """A gap is the rows that the paper finds higher in this metric, minus those it finds lower."""
    lines, gaps = [], []
    for better, worse in claim.gaps:
        as_bleu = metric == SACREBLEU or claim.worse_ppl or claim.equal
        sides = (better, worse) if as_bleu else (worse, better)
        line: dict[str, Any] = {
            "higher_rows": ", ".join(sides[0]),
            "lower_rows": ", ".join(sides[1]),
            "metric": metric,
            "margin": margin if claim.equal else None,
            "missing_rows": ", ".join(row for side in sides for row in side if row not in usable),
        }
        line |= dict.fromkeys(("gap", "low", "high", "detectable", "runs", "epochs", "falling"))
        if not line["missing_rows"]:
            signed = zip((1, -1), sides, strict=True)
            weights = {row: sign / len(side) for sign, side in signed for row in side}
            gaps.append(gap := results.gap(weights, metric, POOLED))
            records = [run.training for row in weights for run in results.rows[row]]
            line |= {"gap": gap.value, "low": gap.interval()[0], "high": gap.interval()[1]}
            line |= {"detectable": gap.detectable() if gap.seeds.degrees else None}
            line |= {"runs": len(records), "falling": sum(map(still_falling, records))}
            line |= {"epochs": min(record["epochs"] for record in records)}
        lines.append(line)
    learnt = mean_score(results.rows["base"], "sacrebleu") >= LEAST_BLEU
    whole = (
        claim_verdict(gaps, margin, claim.equal)
        if learnt and len(gaps) == len(claim.gaps)
        else UNDECIDED
    )
    return [{"verdict": whole} | line for line in lines]


def still_falling(record: TrainingRecord) -> bool:
    """A run that was validated too rarely to tell counts as still falling."""
    points = [point for point in record["curve"] if "dev_ppl" in point]
    earlier = [point["dev_ppl"] for point in points if point["step"] <= 0.8 * record["step"]]
    return not earlier or points[-1]["dev_ppl"] < (1 - STILL_FALLING) * earlier[-1]


_CELLS = {
    "Claim": "{claim}. {statement}",
    "Metric": "{metric}",
    "Verdict": "{verdict}",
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
        | ({"claim": None} if same_claim else {})
        | ({"verdict": None} if same_metric else {})
        for line, same_claim, same_metric in zip(
            records, lines.duplicated("claim"), lines.duplicated(["claim", "metric"]), strict=True
        )
    ]
    caption = (
        f"The paper's claims, for averaged checkpoints on {results.test_sets()} ({caveat}). The "
        "paper expects each gap to be above zero, and those of claim 6 to be negligible: here, "
        f"within ±{margin:g} sacreBLEU or ±1% of perplexity. Intervals allow for "
        f"{results.allowed_for()}, at a level that keeps false verdicts below 5%. Detectable is "
        "the smallest true gap that would be found four times in five. "
        "Dev loss is still falling if perplexity fell by over "
        f"{STILL_FALLING:.0%} in the last fifth of the steps."
    )
    findings, table = _verdicts(lines, caveat) + _noise(measured), tabulate(caption, shown, _CELLS)
    if mean_score(results.rows["base"], "sacrebleu") < LEAST_BLEU:
        findings.append(f"The base scores below {LEAST_BLEU}, too little to decide anything.")
    return Section(findings, [table], lambda: _figure(lines, caveat), caveat)


def _verdicts(lines: pd.DataFrame, caveat: str) -> list[str]:
    claims, findings = lines.drop_duplicates(["claim", "metric"]), []
    for metric, own in claims.groupby("metric", sort=False):
        groups = {kind: own["claim"][own["verdict"] == kind].tolist() for kind in VERDICTS}
        parts = [f"{_claims(numbers)} {kind}" for kind, numbers in groups.items() if numbers]
        name = "perplexity" if metric == LOG_PPL else str(metric)
        findings.append(f"By {name}, {'; '.join(parts)}.")
    if (claims["verdict"] == CONTRADICTED).any():
        findings.append(
            f"This run ({caveat}) therefore disagrees with the paper (WMT14, full size). "
            "Where the data or the scale differs, that does not refute the paper."
        )
    if missing := ", ".join(filter(None, lines["missing_rows"])):
        rows = ", ".join(dict.fromkeys(missing.split(", ")))
        findings.append(f"These rows are absent, or no longer the paper's variation: {rows}.")
    return findings


def _claims(numbers: list[int]) -> str:
    *others, last = map(str, numbers)
    return f"claims {', '.join(others)} and {last} are" if others else f"claim {last} is"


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


def _figure(lines: pd.DataFrame, caveat: str) -> Figure:
    figure = titled_figure(caveat, height=5.4)
    for axes, metric in zip(figure.subplots(2, 1), (SACREBLEU, LOG_PPL), strict=True):
        own = lines[lines["metric"] == metric]
        sides = own["higher_rows"] + " − " + own["lower_rows"]
        several = "larger − smaller" if metric == SACREBLEU else "smaller − larger"
        names = own["claim"].astype(str) + ", " + own["verdict"] + ": "
        names += sides.where(own["claim"] != 3, several)
        draw_gaps(axes, own, list(names), f"gap in {metric}, with its {LEVEL} interval")
        for place, margin in enumerate(own["margin"]):
            if pd.notna(margin):
                axes.barh(
                    place, 2 * margin, left=-margin, color="#cfe8dc", zorder=0, label="margin"
                )
                axes.legend(loc="lower right")
    return figure


STUDY = Study("Which of the paper's claims hold?", measure, section, Settings)
