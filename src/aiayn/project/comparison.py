"""`aiayn compare`: finding the current runs of the rows that a user names, and comparing them."""

from collections.abc import Sequence
from pathlib import Path

from aiayn.base.errors import UserError
from aiayn.base.progress import warn
from aiayn.base.skipping import LEFT_OUT, MISSING, STALE
from aiayn.experiment.plan import BASE, Plan, Run
from aiayn.project.published import Published, how_made_otherwise, read_published, require_same_text
from aiayn.report.section import kind_of_models
from aiayn.results.comparison import Comparison, Comparisons, Side, compare_sides
from aiayn.results.gate import MIXED_PRECISIONS, obstacles
from aiayn.results.record import DEV_LAST, POOLED, Record
from aiayn.results.results import Results
from aiayn.results.store import current_results


def compare_rows(
    plan: Plan,
    names: Sequence[str],
    other_name: str | None = None,
    split: str = "dev",
    records: Path | None = None,
) -> Comparisons:
    """The names are as a user gives them. The other row is the base unless one is named.

    With `records`, that row's runs are those of the report in that folder.
    """
    pair = plan.row_named(names[0])[1]
    other_name = other_name or (BASE if pair == plan.pairs[0] else f"{BASE}-{pair}")
    *rows, other_row = _rows_named(plan, names, other_name)
    evaluation = DEV_LAST if split == "dev" else POOLED
    other_run = plan.seeds_of(other_row, pair)[0]
    published = None
    if records:  # First, so that no one is sent to train a row for a report that will not serve.
        published = read_published(records, other_run, evaluation)

    results = current_results(plan)
    trained_here = dict.fromkeys(rows if published else [*rows, other_row])
    _require_current([run for row in trained_here for run in plan.seeds_of(row, pair)], results)
    named: dict[str, str] = {}
    for row, name in zip(rows, names, strict=True):
        named.setdefault(row, name)  # A row that is named twice is compared once.
    sides = [_side(name, row, pair, results) for row, name in named.items()]
    ours = [record for side in sides for record in side.seeds]
    if published:
        require_same_text(published, ours[0])
        other = Side(other_name, published.seeds, published.tuning, _changes(plan, other_row, pair))
    else:
        other = _side(other_name, other_row, pair, results)
    return Comparisons(
        each=[_compared(side, other, evaluation, results, published) for side in sides],
        other=other,
        evaluation=evaluation,
        conditions=_conditions(results, [*ours, *other.seeds], evaluation),
        source=published.label if published else None,
        source_differs=how_made_otherwise(published, other_run, ours) if published else {},
    )


def _rows_named(plan: Plan, names: Sequence[str], other_name: str) -> list[str]:
    """The other row comes last."""
    other, other_pair = plan.row_named(other_name)
    rows = []
    for name in names:
        row, pair = plan.row_named(name)
        if pair != other_pair:
            raise UserError(
                f"{name} translates {pair} and {other_name} {other_pair}. Name one pair."
            )
        if row == other:
            raise UserError(f"{name} and {other_name} are one row. Name two, as in `heads_1 base`.")
        rows.append(row)
    for row in (*rows, other):
        if not plan.seeds_of(row, pair):
            raise UserError(f"{row} has no run on {pair}. `aiayn seeds 1 {row}-{pair}` adds one.")
    return [*rows, other]


def _require_current(runs: list[Run], results: Results) -> None:
    """A run that diverged has had its turn, and is only left out."""
    failures = {
        run.name: results.failures[run.name] for run in runs if run.name in results.failures
    }
    lacking = [name for name in failures if failures[name].outcome in (MISSING, LEFT_OUT, STALE)]
    if lacking:
        first = failures[lacking[0]]
        cause = "has not been trained and scored yet."
        if first.outcome == STALE:
            cause = f"is stale. {first.reason}"
        raise UserError(f"{lacking[0]} {cause} Run `aiayn repro {' '.join(lacking)}`.")
    for name, failure in failures.items():
        warn(f"{name} has no score, and is left out. {failure.reason}")


def _side(name: str, row: str, pair: str, results: Results) -> Side:
    seeds = results.seeds_of(row, pair)
    if not seeds:
        raise UserError(f"No run of {row} has a score.")
    return Side(name, seeds, results.plan.tuning(row, pair), _changes(results.plan, row, pair))


def _changes(plan: Plan, row: str, pair: str) -> dict[str, object]:
    return plan.seeds_of(row, pair)[0].changes_from(plan.seeds_of(BASE, pair)[0])


def _compared(
    side: Side, other: Side, evaluation: str, results: Results, published: Published | None
) -> Comparison:
    ours, theirs = side.seeds[0], other.seeds[0]
    changes = ours.run.changes_from(theirs.run).keys() - {"seed"}
    if evaluation == DEV_LAST and changes == {"last_checkpoints"}:
        raise UserError(
            f"{side.name} and {other.name} differ only in averaging, and on the dev set one "
            "checkpoint is scored. Compare them with `--set test`."
        )
    found = obstacles([side.seeds, other.seeds])
    if published:
        # Whoever takes another machine's runs accepts its arithmetic, and is told what that was.
        found.pop(MIXED_PRECISIONS, None)
        noise_rows = [*published.noise_rows, side.seeds]
    else:
        noise_rows = results.noise_rows(evaluation, ours.pair, [ours.row, theirs.row])
    return compare_sides(side, other, evaluation, noise_rows, found)


def _conditions(results: Results, records: list[Record], evaluation: str) -> str:
    pair = records[0].pair
    scored = f"{results.test_sets(pair)}, {kind_of_models(records)}"
    if evaluation == DEV_LAST:
        kinds = {"best" if record.run.training.train.patience else "last" for record in records}
        scored = f"dev set, {' or '.join(sorted(kinds))} checkpoint"
    return f"{pair}, {scored}, {results.conditions(pair)}"
