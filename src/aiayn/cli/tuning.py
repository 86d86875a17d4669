"""The command `aiayn tune`: its arguments, and the tables that it ends with."""

import sys
from collections.abc import Sequence
from textwrap import shorten
from typing import TYPE_CHECKING

from aiayn.base import paths
from aiayn.base.progress import warn
from aiayn.cli.arguments import (
    Arguments,
    Commands,
    add,
    add_running_options,
    cluster_of,
    positive,
    print_table,
)

if TYPE_CHECKING:
    from aiayn.project.tuning import Outcome
    from aiayn.project.tuning_trials import RowTuning

_NAMES_WIDTH = 50


def add_commands(commands: Commands) -> None:
    parser = add(commands, tune)
    parser.add_argument("more", nargs="+", metavar="ROW", help="such as base, heads_1 or big-en-fr")
    parser.add_argument(
        "--vary",
        action="append",
        default=[],
        metavar="KEY=V1,V2",
        help="in place of the learning rate, as in dropout=0,0.1 or options.beta=0.9,0.99",
    )
    parser.add_argument(
        "--trials", type=positive, default=10, metavar="N", help="at most, a row (default: 10)"
    )
    add_running_options(parser)


def tune(arguments: Arguments) -> None:
    """Find each row's learning rate on the dev set, and write it into the row.

    The rate is halved or doubled until the best lies between two worse ones.
    """
    from aiayn.runner.repro import checked_entries

    checked_entries()  # A mistake is refused before the slow imports.
    cluster = cluster_of(arguments)
    from aiayn.project.tuning import tune_rows

    outcome = tune_rows(arguments.more, arguments.vary, arguments.trials, arguments.jobs, cluster)
    for tuning in outcome.tunings:
        _print_trials(tuning)
    _print_outcome(outcome)
    _print_next_steps(outcome.tunings)
    for tuning in outcome.tunings:
        _warn_of_edges(tuning)


def _print_trials(tuning: "RowTuning") -> None:
    from aiayn.project.tuning_search import goes_by_bleu, in_order_of_values
    from aiayn.report.section import value_text

    rows = []
    for trial in in_order_of_values(tuning.trials):
        figures = ["", "", "", "diverged"]
        if not trial.diverged:
            mark = "best" if trial is tuning.best else ""
            figures = [f"{trial.peak_rate:.2g}", f"{trial.sacrebleu:.2f}", f"{trial.ppl:.5g}", mark]
        rows.append([*map(value_text, trial.choice.values()), *figures])
    score = "sacreBLEU" if goes_by_bleu(tuning.trials) else "perplexity, as sacreBLEU is too low"
    data = " of synthetic data" if tuning.is_synthetic else ""
    print(f"\n{tuning.name}: {len(rows)} trial(s) on the dev set{data}, judged by {score}")
    print_table([*tuning.search.keys, "peak rate", "dev sacreBLEU", "dev perplexity", ""], rows)


def _print_outcome(outcome: "Outcome") -> None:
    from aiayn.report.section import value_text

    print(f"\n{paths.PARAMS} now has:")
    for key, value in outcome.written.items():
        print(f"  {key}: {value_text(value)}")
    if followers := outcome.followers:
        names = shorten(", ".join(followers), _NAMES_WIDTH, placeholder=" ...")
        print(f"{len(followers)} other run(s) follow that, and become stale: {names}")
    if outcome.no_longer_tuned:
        print(f"These no longer count as tuned: {', '.join(outcome.no_longer_tuned)}")


def _print_next_steps(tunings: Sequence["RowTuning"]) -> None:
    from aiayn.experiment.plan import BASE

    # A row is compared with the base on its pair.
    bases = [BASE + tuning.name.removeprefix(tuning.run.row) for tuning in tunings]
    names = dict.fromkeys([*(tuning.name for tuning in tunings), *bases])
    print("\nEach row's first seed is trained. Next:")
    compared = [name for name in names if name not in bases]
    if compared:
        print(f"  aiayn seeds 3 {' '.join(names)}")
    print(f"  aiayn repro {' '.join(names)}")
    for name in compared:
        print(f"  aiayn compare {name}")
    sys.stdout.flush()  # Warnings come after it.


def _warn_of_edges(tuning: "RowTuning") -> None:
    from aiayn.project.tuning_search import RateSearch, is_at_edge

    cure = "to go on from it" if isinstance(tuning.search, RateSearch) else "with values beyond it"
    for key in tuning.search.keys:
        best = f"The best {key} of {tuning.name} lies at the edge of those tried"
        if key not in tuning.settled_keys:
            warn(f"{best}, so it does not count as tuned. Run again, {cure}.")
        elif is_at_edge(key, tuning.trials) and tuning.best.choice[key] != 0:
            warn(f"{best}. A value beyond it may be better.")
