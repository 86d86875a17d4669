"""Verdicts on the paper's claims."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from aiayn.base.errors import SettingError
from aiayn.experiment.measured import Measured, Rows
from aiayn.experiment.record import POOLED
from aiayn.experiment.results import LOG_PPL, SACREBLEU, Results, mean_score
from aiayn.report import printed
from aiayn.report.differences import percent
from aiayn.scoring.verdict import LEAST_BLEU, LOG_PPL_MARGIN, UNDECIDED, VERDICTS, claim_verdict
from aiayn.studies.claims_list import CLAIMS, Claim
from aiayn.studies.claims_section import section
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
    """A gap is the rows that the paper finds higher in this metric, minus those it finds lower.

    The page shows the same as a difference: the variation minus the base, or larger minus smaller.
    """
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
        variation, reference = (worse, better) if "base" in better else (better, worse)
        lines.append(line | _difference(line, variation, reference))
    learnt = mean_score(results.rows["base"], "sacrebleu") >= LEAST_BLEU
    whole = (
        claim_verdict(gaps, margin, claim.equal)
        if learnt and len(gaps) == len(claim.gaps)
        else UNDECIDED
    )
    return [{"verdict": whole} | line for line in lines]


def _difference(
    line: dict[str, Any], variation: Sequence[str], reference: Sequence[str]
) -> dict[str, Any]:
    """In points of sacreBLEU, or as a percentage of perplexity."""
    is_ppl, papers = line["metric"] == LOG_PPL, printed.table3()
    scores = np.log(papers["ppl_dev"]) if is_ppl else papers["bleu_dev"]
    paper = float(scores.loc[list(variation)].mean() - scores.loc[list(reference)].mean())
    found = {"variation_rows": ", ".join(variation), "reference_rows": ", ".join(reference)}
    figures = {"paper_difference": paper}
    if not line["missing_rows"]:
        sign = 1 if found["variation_rows"] == line["higher_rows"] else -1
        low, high = sorted(sign * line[key] for key in ("low", "high"))
        figures |= {"difference": sign * line["gap"]}
        figures |= {"difference_low": low, "difference_high": high}
    blank = dict.fromkeys(("difference", "difference_low", "difference_high"))
    return found | blank | {key: percent(x) if is_ppl else x for key, x in figures.items()}


def still_falling(record: TrainingRecord) -> bool:
    """A run that was validated too rarely to tell counts as still falling."""
    points = [point for point in record["curve"] if "dev_ppl" in point]
    earlier = [point["dev_ppl"] for point in points if point["step"] <= 0.8 * record["step"]]
    return not earlier or points[-1]["dev_ppl"] < (1 - STILL_FALLING) * earlier[-1]


STUDY = Study("Claims: which of the paper's conclusions hold?", measure, section, Settings)
