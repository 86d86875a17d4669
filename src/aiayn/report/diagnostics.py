"""What a reader must know before trusting a score, with the setting to change."""

from collections import Counter

from aiayn.corpus.filters import REASONS
from aiayn.corpus.held_out import LEAKING, LEAKING_TARGET
from aiayn.report.fairness import keys_for, other_runs, why_withheld
from aiayn.report.section import listed
from aiayn.results.gate import LEARNT_NOTHING, obstacles
from aiayn.results.record import Record
from aiayn.results.results import Results

MOST_RISE = 0.05  # of the dev perplexity over its lowest, before a run counts as overfitted
MOST_DROPPED = 0.02  # of the training pairs
_CURES = {  # by the reason for which pairs were dropped
    "too long": "Raise bpe.max_length and model.max_positions",
    "too many cells": "Check data.delimiter and data.quotes",
    "above the header": "Check data.columns",
    "another language pair": "Check `pairs`",
    LEAKING: "Training on them would give those sets away",
    LEAKING_TARGET: "Training on them would give those sets away",
    "with a held-out source": "Name data.dev_files and data.test_files, or lower data.held_out",
}


def warnings_about(results: Results) -> list[str]:
    """In each, the first run that it holds for gets its figures, and the others are named."""
    found = obstacles([results.records], results.rows_at_a_budget)
    found.pop(LEARNT_NOTHING, None)  # The scores say so themselves.
    warnings = [
        *why_withheld(results.plan, found),
        _overfitted(results),
        _cut_outputs(results),
        *(_too_many_dropped(results, pair) for pair in results.pairs),
    ]
    return [warning for warning in warnings if warning]


def failure_warnings(results: Results) -> list[str]:
    """Runs that share a reason share a sentence, or they would bury the page."""
    by_reason: dict[str, list[str]] = {}
    for name, failure in results.failures.items():
        by_reason.setdefault(failure.reason, []).append(name)
    warnings = []
    for reason, (first, *others) in by_reason.items():
        also = f" The same goes for {listed(others)}." if others else ""
        warnings.append(f"{first} has no score. {reason}{also}")
    return warnings


def runs_without_score(results: Results, table: int) -> list[str]:
    """A finding for Table 2 or 3, if it has such runs."""
    names = [
        f"{name} ({failure.outcome})"
        for name, failure in results.failures.items()
        if table in results.plan.tables_of(results.plan.by_name[name])
    ]
    return [f"No score, and no part in any mean: {', '.join(names)}."] if names else []


def _overfitted(results: Results) -> str | None:
    records = [record for record in results.records if _final_rise(record) > MOST_RISE]
    if not records:
        return None
    first, *others = records
    keys = keys_for(results.plan, records, "dropout", section="model")
    if all(record.run.training.train.patience for record in records):
        cure = f"The best checkpoint was kept. Raise {keys}."
    else:
        cure = f"Set train.patience, or raise {keys}."
    also = other_runs("So have" if len(others) > 1 else "So has", others)
    return (
        f"{first.name} has overfitted: its dev perplexity ended {_final_rise(first):.0%} above its "
        f"lowest.{also} {cure}"
    )


def _final_rise(record: Record) -> float:
    perplexities = list(record.dev_perplexities.values())
    return perplexities[-1] / min(perplexities) - 1


def _cut_outputs(results: Results) -> str | None:
    records = [
        record
        for record in results.records
        if any(evaluation.cut for evaluation in record.evaluations.values())
    ]
    if not records:
        return None
    first, *others = records
    worst = max(first.evaluations.values(), key=lambda evaluation: evaluation.cut or 0)
    return (
        f"{first.name} had {worst.cut:,} of its {first.corpus['pairs'][worst.split]:,} "
        f"{worst.split} outputs cut at the length limit."
        f"{other_runs('Some were also cut for', others)} If they only repeat themselves, train "
        "longer. Otherwise raise decode.extra_length."
    )


def dropped_pairs(record: Record) -> Counter[str]:
    """Of the training text of its pair, by reason."""
    return Counter({**record.corpus["dropped"], "too long": record.encoding["too_long"]})


def _too_many_dropped(results: Results, pair: str) -> str | None:
    record = results.first_of(pair)
    dropped = dropped_pairs(record)
    given = dropped.total() + record.encoding["pairs"]
    for reason in REASONS.values():  # What a filter drops was asked for.
        del dropped[reason]
    share = dropped.total() / given
    if share <= MOST_DROPPED:
        return None
    [(reason, count)] = dropped.most_common(1)
    cure = _CURES.get(reason, "Check data.train_files and data.columns")
    if reason == "too long" and results.plan.base.training.train.init_from:
        cure = "Raise bpe.max_length, as far as the model of train.init_from has positions"
    return (
        f"{share:.1%} of the {pair} training pairs were dropped: {dropped.total():,}, of which "
        f'{count:,} as "{reason}". {cure}.'
    )
