"""What `aiayn compare` prints: tables and sentences with their cures, or JSON."""

from dataclasses import asdict
from typing import Any

from aiayn.base.terminal import paragraph_text, table_text
from aiayn.experiment.plan import Plan
from aiayn.report.comparison import TITLES, UNCORRECTED, source_text, tunings_of, verdict_cell
from aiayn.report.differences import LEVEL
from aiayn.report.fairness import trials_of, tuning_text, why_withheld
from aiayn.results.comparison import Comparison, Comparisons, Figures
from aiayn.results.difference import MARGIN, PPL_MARGIN, USUAL_SEEDS


def comparison_json(found: Comparisons) -> dict[str, dict[str, Any]]:
    """By row, and then by metric."""
    by_row = {}
    for one in found.each:
        shared = {
            "withheld": list(one.obstacles),
            "tuning_trials": trials_of(one.row.tuning),
            "against_tuning_trials": trials_of(one.other.tuning),
            "records_differ_in": list(found.source_differs),
        }
        by_row[one.row.name] = {key: asdict(each) | shared for key, each in one.figures.items()}
    return by_row


def comparison_text(found: Comparisons, plan: Plan) -> str:
    parts = []
    for one in found.each:
        conditions = paragraph_text(f"({found.conditions})")
        parts.append(f"{one.row.name} minus {one.other.name}\n{conditions}")
        parts.append(_table(one))
        if sentences := _sentences(one):
            parts.append("\n".join(map(paragraph_text, sentences)))
    parts.append("\n".join(map(paragraph_text, caveats(found, plan))))
    return "\n\n".join(parts)


def caveats(found: Comparisons, plan: Plan) -> list[str]:
    """What qualifies the verdicts, each with its cure."""
    tunings = tunings_of(found)
    sentences = [*why_withheld(plan, found.obstacles), tuning_text(tunings)]
    if untuned := [name for name in tunings if not tunings[name]]:
        cure = f"Run `aiayn tune {' '.join(untuned)}`"
        if found.source and found.other.name in untuned:
            cure += ", and then compare without --records"
        sentences.append(f"{cure}.")
    if found.source:
        sentences.append(source_text(found))
    if len(found.each) > 1:
        sentences.append(UNCORRECTED)
    return sentences


def _table(found: Comparison) -> str:
    sides = found.row, found.other
    titles = ["", *(side.name for side in sides), "difference", f"{LEVEL} interval", "verdict"]
    rows = [
        [*_cells(key, figures), verdict_cell(found, key)] for key, figures in found.figures.items()
    ]
    rows.append(["seeds", *(str(len(side.seeds)) for side in sides), "", "", ""])
    return table_text(titles, rows)


def _cells(key: str, figures: Figures) -> list[str]:
    differences = (figures.gap, figures.low, figures.high)
    if key == "ppl":
        scores = [f"{figures.row:.3f}", f"{figures.other:.3f}"]
        gap, low, high = (f"{value / figures.other:+.1%}" for value in differences)
    else:
        scores = [f"{figures.row:.2f}", f"{figures.other:.2f}"]
        gap, low, high = (f"{value:+.2f}" for value in differences)
    return [TITLES[key], *scores, gap, f"{low} to {high}"]


def _sentences(found: Comparison) -> list[str]:
    row = found.row.name
    other = found.other.name
    if not found.differences["sacrebleu"].noise_is_known:
        return [
            "With one seed each, the noise between runs is unknown, so nothing is decided: the "
            "intervals allow only for the choice of sentences.",
            f"Start with `aiayn seeds {USUAL_SEEDS} {row} {other}`.",
        ]
    if found.obstacles:  # `caveats` gives the reasons once for all rows.
        return []
    return [
        f"By {TITLES[key]}, {_verdict_text(key, figures, row, other)}."
        for key, figures in found.figures.items()
    ]


def _verdict_text(key: str, figures: Figures, row: str, other: str) -> str:
    if figures.verdict == "equal":
        margin = f"{PPL_MARGIN:.0%}" if key == "ppl" else MARGIN
        return f"{row} equals {other}, to within {margin}"
    if figures.verdict != "undecided":
        return f"{row} is {figures.verdict} than {other}"
    if figures.seeds_to_decide:
        return f"it is undecided. About {figures.seeds_to_decide} seeds of each would decide it"
    return "it is undecided, and more seeds would not help: the set has too few sentences"
