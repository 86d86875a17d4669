"""One row against another, by sacreBLEU and by perplexity, as a line of a study's table."""

from aiayn.report.differences import in_percent, in_points, percent
from aiayn.report.fairness import fairness_columns
from aiayn.report.section import DrawnDifference, Line, listed
from aiayn.results.difference import MARGIN, PPL_MARGIN, UNDECIDED, verdict_on
from aiayn.results.record import LOG_PPL, SACREBLEU, Rows, mean_score
from aiayn.results.results import Results

CELLS = {  # for a line of `with_texts`
    "Δ sacreBLEU": "{bleu_text:}",
    "By sacreBLEU": "{verdict}",
    "Δ PPL": "{ppl_text:}",
    "By PPL": "{ppl_verdict}",
}
METHOD = (
    f"Equal means within ±{MARGIN:g} sacreBLEU or ±{PPL_MARGIN:.0%} of perplexity. The verdicts "
    "are not corrected for one another, and need a row with several seeds."
)


def scores_of(results: Results, row: str, evaluation: str) -> Line:
    seeds = results.seeds_of(row)
    return {
        "row": row,
        "seeds": len(seeds),
        "params": seeds[0].training["params"],
        "flops": seeds[0].training["flops"],
        "sacrebleu": mean_score(seeds, "sacrebleu", evaluation),
        "ppl": mean_score(seeds, "ppl", evaluation),
    }


def judged(results: Results, row: str, against: str, evaluation: str) -> Line:
    """The columns of `row` minus `against`."""
    bleu = results.difference({row: 1, against: -1}, SACREBLEU, evaluation)
    ppl = results.difference({row: 1, against: -1}, LOG_PPL, evaluation)
    low, high = bleu.interval()
    ppl_low, ppl_high = ppl.interval()
    fairness = fairness_columns(results, [row], [against])
    return {
        "gap": bleu.value,
        "low": low,
        "high": high,
        "verdict": UNDECIDED if fairness["withheld"] else verdict_on(bleu, SACREBLEU),
        "ppl_percent": percent(ppl.value),
        "ppl_percent_low": percent(ppl_low),
        "ppl_percent_high": percent(ppl_high),
        "ppl_verdict": UNDECIDED if fairness["withheld"] else verdict_on(ppl, LOG_PPL),
        **fairness,
    }


def with_texts(line: Line) -> Line:
    ppl = line["ppl_percent"], line["ppl_percent_low"], line["ppl_percent_high"]
    bleu = line["gap"], line["low"], line["high"]
    return {**line, "bleu_text": in_points(*bleu), "ppl_text": in_percent(*ppl)}


def drawn(line: Line) -> DrawnDifference:
    name = f"{line['row']} minus {line['against']}"
    return DrawnDifference(name, line["gap"], line["low"], line["high"], verdict=line["verdict"])


def verdict_findings(lines: Rows) -> list[str]:
    return [
        f"By sacreBLEU, {_by_verdict(lines, 'verdict')}.",
        f"By perplexity, {_by_verdict(lines, 'ppl_verdict')}.",
    ]


def _by_verdict(lines: Rows, key: str) -> str:
    parts = []
    for verdict in ("better", "worse", "equal", UNDECIDED):
        if rows := [line["row"] for line in lines if line[key] == verdict]:
            parts.append(f"{listed(rows)} {'are' if len(rows) > 1 else 'is'} {verdict}")
    return "; ".join(parts)


def failure_findings(results: Results, study: str) -> list[str]:
    plan = results.plan
    return [
        f"{name} has no score ({failure.outcome})."
        for name, failure in results.failures.items()
        if plan.rows[plan.by_name[name].row].study == study
    ]
