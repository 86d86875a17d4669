"""The commands that work on a pipeline's folder."""

import os
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING

from aiayn.base import paths
from aiayn.base.errors import UserError
from aiayn.base.progress import duration, say, warn
from aiayn.base.resources import size_text
from aiayn.cli.arguments import (
    Arguments,
    Commands,
    add,
    add_reading_options,
    add_running_options,
    cluster_of,
    positive,
    print_json,
    print_table,
    reading_settings,
    seconds,
)

if TYPE_CHECKING:
    from aiayn.project.estimate import Estimate


def add_commands(commands: Commands) -> None:
    parser = add(commands, init)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--pair", help="such as en-de")
    held_out = "default: held out of the training text"
    splits = {"train": "tables, or aligned files", "dev": held_out, "test": held_out}
    for split, text in splits.items():
        parser.add_argument(
            f"--{split}", nargs="+", action="extend", default=[], metavar="FILE", help=text
        )
    text = "that `aiayn repro` may take, as 90s, 30m, 2h or 1d (default: on a CPU, at most 1h)"
    parser.add_argument("--time", type=seconds, help=text)
    text = "a model folder to fine-tune"
    parser.add_argument("--from", dest="start", type=Path, metavar="MODEL", help=text)
    add_reading_options(parser)

    add(commands, preset).add_argument("name", help="demo, multi30k, multi30k-best or paper")

    parser = add(commands, grid)
    parser.add_argument("more", nargs="+", metavar="KEY=VALUES", help="such as N=2,4 dropout=0,x2")
    parser.add_argument("--name", help="default: the two keys")

    parser = add(commands, seeds)
    parser.add_argument("count", type=positive, metavar="N")
    parser.add_argument(
        "more", nargs="*", metavar="ROW", help="such as heads_1 or big-en-fr (default: Table 2's)"
    )

    parser = add(commands, compare)
    parser.add_argument("row", metavar="ROW")
    text = "with --against, further rows; without it, the one to compare with (default: the base)"
    parser.add_argument("more", nargs="*", metavar="MORE", help=text)
    parser.add_argument("--against", metavar="OTHER", help="the row to compare each with")
    parser.add_argument("--set", choices=["dev", "test"], default="dev", help="default: dev")
    parser.add_argument("--json", action="store_true", help="print an object for each metric")
    text = "also write a table and a figure there, as CSV, LaTeX and PDF"
    parser.add_argument("-o", "--output", type=Path, metavar="FOLDER", help=text)
    text = "take the other row's runs from this report, such as reports/multi30k"
    parser.add_argument("--records", type=Path, metavar="FOLDER", help=text)

    parser = add(commands, plan)
    parser.add_argument("--preset", metavar="NAME", help="in place of params.yaml")
    parser.add_argument("--json", action="store_true", help="print a list, with an object a run")

    parser = add(commands, repro)
    parser.add_argument("more", nargs="*", metavar="TARGET", help="a run, a row or a stage")
    add_running_options(parser)
    text = "leave out the runs that have a matching record in the report's runs/"
    parser.add_argument("--skip-recorded", action="store_true", help=text)

    parser = add(commands, report)
    parser.add_argument("folder", type=Path, help="such as reports/demo")
    parser.add_argument("-o", "--output", type=Path, help="default: that folder")

    add(commands, tables).add_argument("more", nargs="*", metavar="NAME", help="such as claims")

    parser = add(commands, experiments)
    parser.add_argument("--sort-by", metavar="KEY", help="such as model.dropout")
    parser.add_argument("--sort-order", choices=["asc", "desc"], default="asc")

    add(commands, ui).add_argument("--port", type=positive, default=5000, help="default: 5000")


def init(arguments: Arguments) -> None:
    """Set up a pipeline in a folder, or renew one after a move or an upgrade.

    With --pair and --train, it is for one model on your own text, with settings that suit that.
    """
    from aiayn.project.init import set_up, set_up_one_model

    own = ("pair", "train", "dev", "test", "time", "start")
    reading = ("encoding", "columns", "delimiter", "quotes")
    if not any(getattr(arguments, option) for option in (*own, *reading)):
        set_up(arguments.folder)
    elif arguments.pair and arguments.train:
        settings = reading_settings(arguments, arguments.train)
        settings = replace(settings, dev_files=(*arguments.dev,), test_files=(*arguments.test,))
        set_up_one_model(
            arguments.folder, arguments.pair, settings, arguments.time, arguments.start
        )
    else:
        raise UserError("For your own text, give both --pair and --train.")
    say(f"{arguments.folder} is ready. In it, run `aiayn repro`.")


def preset(arguments: Arguments) -> None:
    """Rewrite params.yaml with a preset's values, keeping its comments and your own rows."""
    from aiayn.experiment.presets import apply_preset

    backup = apply_preset(arguments.name, paths.PARAMS)
    kept = f" Your other values are kept in {backup}." if backup else ""
    say(f"{paths.PARAMS} now holds the {arguments.name} preset.{kept}")


def grid(arguments: Arguments) -> None:
    """Cross two settings: add the grid to params.yaml, and the runs that it lacks.

    A further setting, with one value, holds for every cell.
    """
    from aiayn.project.editing import add_grid

    name, rows = add_grid(paths.PARAMS, arguments.more, arguments.name)
    say(f"{paths.PARAMS} now has the grid {name}. New runs: {', '.join(rows) or 'none'}.")
    say("Run `aiayn repro`, and then `aiayn tables grids`.")


def seeds(arguments: Arguments) -> None:
    """Give rows, or Table 2's systems, N seeds in params.yaml. No seed is removed."""
    from aiayn.project.editing import add_seeds

    if added := add_seeds(paths.PARAMS, arguments.count, arguments.more):
        say(f"{paths.PARAMS} has new runs: {', '.join(added)}. `aiayn repro` trains them.")
    else:
        say(f"Each has at least {arguments.count} seed(s) already.")


def compare(arguments: Arguments) -> None:
    """Show rows minus another, by default the base, with intervals and verdicts."""
    from aiayn.experiment.resolve import load_plan

    names = [arguments.row, *arguments.more]
    other = arguments.against
    if other is None and len(names) > 2:
        raise UserError("To compare several rows with one, name that one after --against.")
    if other is None and len(names) == 2:
        other = names.pop()
    planned = load_plan()  # A mistake is refused before the slow imports.
    from aiayn.project.comparison import compare_rows
    from aiayn.project.comparison_text import caveats, comparison_json, comparison_text
    from aiayn.report.comparison import write_comparison

    found = compare_rows(planned, names, other, arguments.set, arguments.records)
    written = write_comparison(found, arguments.output) if arguments.output else []
    if arguments.json:
        by_row = comparison_json(found)
        print_json(by_row if arguments.against else by_row[arguments.row], indent=2)
        for caveat in caveats(found, planned):
            say(caveat)
    else:
        print(comparison_text(found, planned), flush=True)
    if written:
        say(f"Wrote {', '.join(map(str, written))}.")


def plan(arguments: Arguments) -> None:
    """Show each run's size and cost on this machine, without downloading or training."""
    from aiayn.experiment.migration import read_migrated
    from aiayn.experiment.presets import preset_values
    from aiayn.experiment.resolve import load_plan, resolve
    from aiayn.experiment.schema import read_entries

    # A mistake is refused before the slow imports.
    params = preset_values(arguments.preset) if arguments.preset else read_migrated(paths.PARAMS)
    planned = resolve(params) if arguments.preset else load_plan()
    import torch

    from aiayn.models.devices import tune_process
    from aiayn.project.estimate import estimate
    from aiayn.runner.schedule import default_jobs, threads_a_job

    jobs = default_jobs(read_entries(params))
    tune_process()
    if "OMP_NUM_THREADS" not in os.environ:  # Each run is timed as `repro` would run it.
        torch.set_num_threads(int(threads_a_job(jobs)))
    found = estimate(planned)
    if arguments.json:
        print_json([asdict(run) for run in found.runs], indent=2)
    else:
        _print_costs(found)
        print(f"\n{found.summary(found.at_once(jobs))}")
    for problem in found.problems():
        warn(problem)


def _print_costs(found: "Estimate") -> None:
    titles = ["run", "parameters", "epochs", "FLOPs", "memory", "disk", "training"]
    rows = [
        [
            run.run,
            f"{run.params:,}",
            "" if run.epochs is None else f"{run.epochs:,.1f}",
            f"{run.flops:.1e}",
            size_text(run.memory_bytes),
            size_text(run.disk_bytes),
            duration(run.seconds),
        ]
        for run in found.runs
    ]
    print_table(titles, rows)


def repro(arguments: Arguments) -> None:
    """Run `dvc repro`, with independent stages side by side, and going on past a failed row."""
    from aiayn.runner.repro import reproduce

    reproduce(arguments.more, arguments.jobs, arguments.skip_recorded, cluster_of(arguments))


def report(arguments: Arguments) -> None:
    """Write a whole report again, from the records in its runs/ alone."""
    from aiayn.studies.report import rebuild

    out = arguments.output or arguments.folder
    rebuild(arguments.folder, out)
    say(f"The report is {out / paths.WEBPAGE}, and README.md beside it.")


def tables(arguments: Arguments) -> None:
    """Print tables from the current label's report: by default, Tables 2 and 3."""
    from aiayn.project.current_report import read_current_report, staleness_warning
    from aiayn.studies.report import tables_text

    results = read_current_report()
    print(tables_text(results, arguments.more), flush=True)
    if warning := staleness_warning(results):
        warn(warning)


def experiments(arguments: Arguments) -> None:
    """Run `dvc exp show` with only the columns that matter. Other options go to DVC."""
    from aiayn.experiment.migration import migrate_params
    from aiayn.project.experiments import list_revisions, revisions_text

    migrate_params(paths.PARAMS)  # DVC reads it too.
    descending = arguments.sort_order == "desc"
    revisions = list(list_revisions(arguments.extra, arguments.sort_by, descending))
    print(revisions_text(revisions))


def ui(arguments: Arguments) -> None:
    """Log any result that MLflow lacks, and open its UI on 127.0.0.1."""
    from aiayn.tracking.ui import open_ui

    open_ui(arguments.port)
