"""Verdicts on the six things that the paper concludes from its Table 3 (section 6.2)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from aiayn.metrics.noise import ALPHA, Gap
from aiayn.metrics.results import LOG_PPL, SACREBLEU, Results, load_results, mean_score
from aiayn.studies import printed
from aiayn.studies.record import Rows, Study
from aiayn.training.record import TrainingRecord

SUPPORTED, CONTRADICTED, UNDECIDED = "supported", "contradicted", "undecided"
# Dev loss is still falling if perplexity fell by this share over the last fifth of the steps.
STILL_FALLING = 0.01
LEAST_BLEU = 5  # Models that have learnt next to nothing are all alike, which shows nothing.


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


def judge_claims(margin: float) -> Study:
    results = load_results()
    base, lines = results.base.settings, []
    # A row that the user has changed no longer speaks to the paper's claim.
    paper = {
        row: figures
        for row, runs in results.rows.items()
        if (figures := printed.counterpart(row, runs[0].settings, base))
    }
    for number, (statement, comparisons) in enumerate(CLAIMS.items(), start=1):
        parts = _judge(results, comparisons, set(paper), margin)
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
