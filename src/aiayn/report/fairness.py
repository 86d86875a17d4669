"""What goes with every verdict, in words and in columns: why it is withheld, and what was tuned."""

from collections.abc import Iterable, Mapping, Sequence

from aiayn.experiment.plan import Plan, Tuning
from aiayn.report.section import Line, counted, listed
from aiayn.results.gate import (
    LEARNT_NOTHING,
    MIXED_PRECISIONS,
    NOT_CONVERGED,
    TOO_FEW_VALIDATIONS,
    Obstacles,
    late_fall,
    start_of_end,
)
from aiayn.results.record import Record
from aiayn.results.results import Results
from aiayn.training.record import LEAST_BLEU

MOST_NAMED = 3  # More runs than this are counted, and not named.
_CAUSES = {
    NOT_CONVERGED: "a run has not converged",
    TOO_FEW_VALIDATIONS: "a run has too few validations to show that it converged",
    LEARNT_NOTHING: f"a row scores below {LEAST_BLEU} sacreBLEU",
    MIXED_PRECISIONS: "the runs differ in precision",
}


def fairness_columns(
    results: Results, rows: Sequence[str], against: Sequence[str], pair: str | None = None
) -> Line:
    """For a line that sets `rows` against others. Of several rows, the least tuned counts."""

    def trials(side: Sequence[str]) -> int:
        return min(map(trials_of, results.tunings(side, pair).values()))

    found = results.obstacles([*rows, *against], pair)
    return verdict_columns(found, trials(rows), trials(against))


def verdict_columns(found: Obstacles, trials: int, against_trials: int) -> Line:
    return {
        "withheld": "; ".join(found),
        "tuning_trials": trials,
        "against_tuning_trials": against_trials,
    }


def trials_of(tuning: Tuning | None) -> int:
    return tuning.trials if tuning else 0


def fairness_findings(results: Results, rows_by_pair: Mapping[str, Iterable[str]]) -> list[str]:
    """For a section whose verdicts rest on these rows."""
    found: Obstacles = {}
    tunings = {}
    for pair, rows in rows_by_pair.items():
        scored = [row for row in dict.fromkeys(rows) if results.seeds_of(row, pair)]
        for reason, records in results.obstacles(scored, pair).items():
            found.setdefault(reason, []).extend(records)
        for row, tuning in results.tunings(scored, pair).items():
            tunings[row if len(rows_by_pair) == 1 else f"{row}-{pair}"] = tuning
    if len(tunings) < 2:  # One row has nothing to be set against.
        return []
    return [*why_withheld(results.plan, found), tuning_text(tunings)]


def withheld_summary(found: Obstacles) -> list[str]:
    """For the first screen or a caption, which name no run and no setting."""
    causes = [_CAUSES[reason] for reason in found]
    return [f"Verdicts are withheld where {', or '.join(causes)}."] if causes else []


def why_withheld(plan: Plan, found: Obstacles) -> list[str]:
    """For each reason: the runs that it holds for, the first with its figures, and the cure."""
    explain = {
        NOT_CONVERGED: _not_converged,
        TOO_FEW_VALIDATIONS: _too_few_validations,
        LEARNT_NOTHING: _learnt_nothing,
        MIXED_PRECISIONS: _mixed_precisions,
    }
    return [explain[reason](plan, records) for reason, records in found.items()]


def _not_converged(plan: Plan, records: Sequence[Record]) -> str:
    first, *others = records
    steps = first.training["step"]
    return (
        f"{first.name} had not converged: its dev perplexity fell by {late_fall(first):.0%} over "
        f"the last {steps - start_of_end(first):,} of its {steps:,} steps."
        f"{other_runs('Nor had', others)} No verdict rests on such a run. "
        f"Raise {keys_for(plan, records, 'steps', section='train')}."
    )


def _too_few_validations(plan: Plan, records: Sequence[Record]) -> str:
    first, *others = records
    return (
        f"{first.name} may not have converged: it had no validation by step "
        f"{start_of_end(first):,} of {first.training['step']:,}.{other_runs('Nor had', others)} "
        f"No verdict rests on such a run. Set {plan.section_of(first.run)}.validate_every to a "
        "tenth of its steps."
    )


def _learnt_nothing(plan: Plan, records: Sequence[Record]) -> str:
    rows = list(dict.fromkeys(record.row for record in records))
    subject = counted(len(rows), "row") if len(rows) > MOST_NAMED else listed(rows)
    return (
        f"{subject} scored below {LEAST_BLEU} sacreBLEU on the dev set, too little for a verdict. "
        f"Raise {keys_for(plan, records, 'steps', section='train')}, or tune the learning rate."
    )


def _mixed_precisions(_: Plan, records: Sequence[Record]) -> str:
    by_precision: dict[str | None, list[str]] = {}
    for record in records:
        by_precision.setdefault(record.auto_precision, []).append(record.name)
    groups = []
    for precision, names in by_precision.items():
        runs = counted(len(names), "run") if len(names) > MOST_NAMED else listed(names)
        groups.append(f"{precision} for {runs}")
    return (
        f"The runs differ in precision: auto took {', and '.join(groups)}. No verdict sets one "
        "precision against another. Set train.precision, or train them on one kind of device."
    )


def tuning_text(tunings: Mapping[str, Tuning | None]) -> str:
    """One sentence on the rows of some verdicts, by their names."""
    tuned = [
        f"{row} ({counted(tuning.trials, 'trial')} of {listed(tuning.keys)})"
        for row, tuning in tunings.items()
        if tuning
    ]
    untuned = [row for row, tuning in tunings.items() if not tuning]
    if not untuned:
        return f"Both sides were tuned on the dev set: {listed(tuned)}."
    doubt = "so a difference may come from the learning rate"
    if not tuned:
        return f"Neither side was tuned with aiayn tune, {doubt}."
    others = f"the {len(untuned)} other rows" if len(untuned) > MOST_NAMED else listed(untuned)
    return f"Tuning on the dev set covered {listed(tuned)} but not {others}, {doubt}."


def other_runs(start: str, records: Sequence[Record]) -> str:
    """A sentence to follow one on a first run, if there are others."""
    if not records:
        return ""
    if len(records) > MOST_NAMED:
        return f" {start} {len(records)} other runs."
    return f" {start} {', '.join(record.name for record in records)}."


def keys_for(plan: Plan, records: Sequence[Record], key: str, section: str) -> str:
    """The places in params.yaml that set `key` for these runs."""
    places = dict.fromkeys(plan.key_for(record.run, key, section) for record in records)
    return " and ".join(list(places)[:MOST_NAMED])
