"""The verdicts on the paper's claims."""

import pandas as pd
from matplotlib.figure import Figure

from aiayn.metrics.results import LOG_PPL, SACREBLEU, Results, mean_score
from aiayn.reporting.formats import tabulate
from aiayn.reporting.studies.section import LEVEL, Section, draw_gaps, titled_figure
from aiayn.studies.claims import CONTRADICTED, LEAST_BLEU, STILL_FALLING, SUPPORTED, UNDECIDED
from aiayn.studies.record import Study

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


def section(study: Study, results: Results) -> Section:
    records, margin = study["tables"]["claims"], study["settings"]["margin"]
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
    findings, table = _verdicts(lines, caveat) + _noise(study), tabulate(caption, shown, _CELLS)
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


def _noise(study: Study) -> list[str]:
    metrics, facts = study["metrics"], study["facts"]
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
