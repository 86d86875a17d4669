"""`aiayn compare`: two rows' current runs, and their difference as a table and in words."""

import math
from dataclasses import dataclass, replace

from aiayn.base.errors import UserError
from aiayn.base.progress import warn
from aiayn.base.skipping import LEFT_OUT, MISSING, STALE
from aiayn.base.terminal import paragraph_text, table_text
from aiayn.experiment.plan import BASE, Plan, Run
from aiayn.report.differences import LEVEL
from aiayn.report.fairness import why_withheld
from aiayn.report.section import kind_of_models
from aiayn.results.difference import (
    MARGIN,
    PPL_MARGIN,
    USUAL_SEEDS,
    Verdict,
    seeds_to_decide,
    verdict_on,
    with_shared_trainings,
)
from aiayn.results.record import CHRF, DEV_LAST, LOG_PPL, POOLED, SACREBLEU, Record, draws_of
from aiayn.results.results import Results
from aiayn.results.store import current_results

# By their keys in --json:
_METRICS = {"sacrebleu": SACREBLEU, "chrf": CHRF, "ppl": LOG_PPL}
_TITLES = {"sacrebleu": "sacreBLEU", "chrf": "chrF", "ppl": "perplexity"}


@dataclass(frozen=True)
class Figures:
    """For one metric. The fields are the keys of --json."""

    row: float
    other: float
    gap: float  # row minus other
    low: float
    high: float
    verdict: Verdict
    seeds_to_decide: int | None  # for each row; None if it is decided, or if seeds cannot help


@dataclass(frozen=True)
class Comparison:
    names: tuple[str, str]
    seeds: tuple[int, int]
    conditions: str
    figures: dict[str, Figures]
    noise_is_known: bool
    withheld: list[str]  # why, and the cure


def compare_rows(plan: Plan, name: str, other_name: str | None, split: str) -> Comparison:
    """The names are as a user gives them. The other row is the base unless one is named."""
    row, pair = plan.row_named(name)
    other_name = other_name or (BASE if pair == plan.pairs[0] else f"{BASE}-{pair}")
    other, other_pair = plan.row_named(other_name)
    if other_pair != pair:
        raise UserError(f"{name} translates {pair} and {other_name} {other_pair}. Name one pair.")
    if other == row:
        raise UserError(f"{name} and {other_name} are one row. Name two, as in `heads_1 base`.")
    for one in (row, other):
        if not plan.seeds_of(one, pair):
            raise UserError(f"{one} has no run on {pair}. `aiayn seeds 1 {one}-{pair}` adds one.")

    results = current_results(plan)
    _require_current([*plan.seeds_of(row, pair), *plan.seeds_of(other, pair)], results)
    ours, theirs = with_shared_trainings(
        [_scored_seeds(results, one, pair) for one in (row, other)]
    )
    found = results.obstacles([row, other], pair)

    evaluation = DEV_LAST if split == "dev" else POOLED
    changes = ours[0].run.changes_from(theirs[0].run).keys() - {"seed"}
    if evaluation == DEV_LAST and changes == {"last_checkpoints"}:
        raise UserError(
            f"{name} and {other_name} differ only in averaging, and on the dev set one checkpoint "
            "is scored. Compare them with `--set test`."
        )
    figures = {
        key: _figures(results, ours, theirs, metric, evaluation) for key, metric in _METRICS.items()
    }
    if found:
        figures = {
            key: replace(one, verdict="undecided", seeds_to_decide=None)
            for key, one in figures.items()
        }
    bleu = results.difference({row: 1, other: -1}, SACREBLEU, evaluation, pair)
    return Comparison(
        names=(name, other_name),
        seeds=(len(ours), len(theirs)),
        conditions=_conditions(results, [*ours, *theirs], evaluation),
        figures=figures,
        noise_is_known=bleu.noise_is_known,
        withheld=why_withheld(plan, found),
    )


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


def _scored_seeds(results: Results, row: str, pair: str) -> list[Record]:
    if not results.seeds_of(row, pair):
        raise UserError(f"No run of {row} has a score.")
    return results.seeds_of(row, pair)


def _figures(
    results: Results, ours: list[Record], theirs: list[Record], metric: str, evaluation: str
) -> Figures:
    weights = {ours[0].row: 1, theirs[0].row: -1}
    found = results.difference(weights, metric, evaluation, ours[0].pair)
    row = float(draws_of(ours, metric, evaluation)[:, 0].mean())
    other = float(draws_of(theirs, metric, evaluation)[:, 0].mean())
    gap = found.value
    low, high = found.interval()
    if metric == LOG_PPL:  # From logarithms to perplexities, so the means are geometric.
        row, other = math.exp(row), math.exp(other)
        gap, low, high = (other * math.expm1(figure) for figure in (gap, low, high))
    needed = seeds_to_decide(found, metric, fewest=min(len(ours), len(theirs)) + 1)
    return Figures(row, other, gap, low, high, verdict_on(found, metric), needed)


def _conditions(results: Results, records: list[Record], evaluation: str) -> str:
    pair = records[0].pair
    scored = f"{results.test_sets(pair)}, {kind_of_models(records)}"
    if evaluation == DEV_LAST:
        kinds = {"best" if record.run.training.train.patience else "last" for record in records}
        scored = f"dev set, {' or '.join(sorted(kinds))} checkpoint"
    return f"{pair}, {scored}, {results.conditions(pair)}"


def comparison_text(found: Comparison) -> str:
    heading = f"{' minus '.join(found.names)}\n{paragraph_text(f'({found.conditions})')}"
    titles = ["", *found.names, "difference", f"{LEVEL} interval", "verdict"]
    rows = [_cells(key, figures) for key, figures in found.figures.items()]
    rows.append(["seeds", *map(str, found.seeds), "", "", ""])
    verdicts = "\n".join(map(paragraph_text, _sentences(found)))
    return "\n\n".join([heading, table_text(titles, rows), verdicts])


def _cells(key: str, figures: Figures) -> list[str]:
    differences = (figures.gap, figures.low, figures.high)
    if key == "ppl":
        scores = [f"{figures.row:.3f}", f"{figures.other:.3f}"]
        gap, low, high = (f"{value / figures.other:+.1%}" for value in differences)
    else:
        scores = [f"{figures.row:.2f}", f"{figures.other:.2f}"]
        gap, low, high = (f"{value:+.2f}" for value in differences)
    return [_TITLES[key], *scores, gap, f"{low} to {high}", figures.verdict]


def _sentences(found: Comparison) -> list[str]:
    row, other = found.names
    if found.withheld:
        return found.withheld
    if not found.noise_is_known:
        return [
            "With one seed each, the noise between runs is unknown, so nothing is decided: the "
            "intervals allow only for the choice of sentences.",
            f"Start with `aiayn seeds {USUAL_SEEDS} {row} {other}`.",
        ]
    return [
        f"By {_TITLES[key]}, {_verdict_text(key, figures, row, other)}."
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
