"""The commands that work on a pipeline's folder."""

import os
from dataclasses import asdict, replace
from pathlib import Path

from aiayn.base import paths
from aiayn.base.errors import UserError
from aiayn.base.files import read_json, visible
from aiayn.base.progress import duration, say, warn
from aiayn.base.resources import size_text
from aiayn.cli.arguments import (
    Arguments,
    Commands,
    add,
    add_reading_options,
    positive,
    print_columns,
    print_json,
    reading_settings,
)


def add_commands(commands: Commands) -> None:
    parser = add(commands, init)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--pair", help="such as en-de")
    held_out = "default: held out of the training text"
    for split, text in {
        "train": "tables, or aligned files",
        "dev": held_out,
        "test": held_out,
    }.items():
        parser.add_argument(
            f"--{split}", nargs="+", action="extend", default=[], metavar="FILE", help=text
        )
    add_reading_options(parser)
    add(commands, preset).add_argument("name", help="demo, multi30k or paper")
    parser = add(commands, grid)
    parser.add_argument("more", nargs="+", metavar="KEY=VALUES", help="such as N=2,4 dropout=0,x2")
    parser.add_argument("--name", help="default: the two keys")
    parser = add(commands, seeds)
    parser.add_argument("count", type=positive, metavar="N")
    parser.add_argument(
        "more", nargs="*", metavar="ROW", help="such as heads_1 or big-en-fr (default: Table 2's)"
    )
    parser = add(commands, compare)
    parser.add_argument("row")
    parser.add_argument("more", nargs="*", metavar="OTHER", help="default: the base")
    parser.add_argument("--set", choices=["dev", "test"], default="dev", help="default: dev")
    parser.add_argument("--json", action="store_true", help="print an object for each metric")
    parser = add(commands, plan)
    parser.add_argument("--preset", metavar="NAME", help="in place of params.yaml")
    parser.add_argument("--json", action="store_true", help="print a list, with an object a run")
    parser = add(commands, repro)
    parser.add_argument("more", nargs="*", metavar="TARGET", help="a run, a row or a stage")
    parser.add_argument(
        "--jobs", type=positive, help="stages at once (default: one for each GPU, or else core)"
    )
    text = "leave out the runs that have a matching record in the report's runs/"
    parser.add_argument("--skip-recorded", action="store_true", help=text)
    parser = add(commands, report)
    parser.add_argument("folder", type=Path, help="such as reports/demo")
    parser.add_argument("-o", "--output", type=Path, help="default: that folder")
    add(commands, tables).add_argument("more", nargs="*", metavar="NAME", help="such as claims")
    add(commands, experiments)
    add(commands, ui).add_argument("--port", type=positive, default=5000, help="default: 5000")


def init(arguments: Arguments) -> None:
    """Set up a pipeline in a folder, or renew one after a move or an upgrade.

    With --pair and --train, it is for one model on your own text, with settings that suit that.
    """
    own = ("pair", "train", "dev", "test", "encoding", "columns", "delimiter", "quotes")
    if not any(getattr(arguments, option) for option in own):
        from aiayn.project.init import set_up

        set_up(arguments.folder)
    elif arguments.pair and arguments.train:
        settings = reading_settings(arguments, arguments.train)
        settings = replace(settings, dev_files=(*arguments.dev,), test_files=(*arguments.test,))
        from aiayn.project.init import set_up_one_model

        set_up_one_model(arguments.folder, arguments.pair, settings)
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
    """Show a row minus another, by default the base, with intervals and verdicts."""
    if len(arguments.more) > 1:
        raise UserError("Name one row, or two.")

    from aiayn.project.comparison import columns, compare_rows, in_words

    found = compare_rows(arguments.row, next(iter(arguments.more), None), arguments.set)
    if arguments.json:
        print_json({key: asdict(one) for key, one in found.differences.items()}, indent=2)
        return
    print(f"{' minus '.join(found.names)}\n({found.conditions})\n")
    print_columns(columns(found))
    print(f"\n{in_words(found)}")


def plan(arguments: Arguments) -> None:
    """Show each run's size and cost on this machine, without downloading or training."""
    import torch

    from aiayn.experiment.params import read_params
    from aiayn.experiment.presets import preset_values
    from aiayn.models.devices import tune_process, usable_gpus
    from aiayn.project.configure import resolve, resolve_file
    from aiayn.project.estimate import estimate
    from aiayn.runner.parallel import cpu_jobs, default_jobs, threads_a_job

    name = arguments.preset
    jobs = default_jobs(preset_values(name) if name else read_params(paths.PARAMS))
    tune_process()
    if "OMP_NUM_THREADS" not in os.environ:  # Each run is timed as `repro` would run it.
        torch.set_num_threads(int(threads_a_job(jobs)))
    found = estimate(resolve(preset_values(name)) if name else resolve_file(paths.PARAMS))
    if arguments.json:
        print_json([asdict(run) for run in found.runs], indent=2)
    else:
        rows = [["run", "parameters", "epochs", "FLOPs", "memory", "disk", "training"]]
        for run in found.runs:
            sizes = map(size_text, (run.memory_bytes, run.disk_bytes))
            epochs = "" if run.epochs is None else f"{run.epochs:,.1f}"
            rows.append(
                [
                    run.run,
                    f"{run.params:,}",
                    epochs,
                    f"{run.flops:.1e}",
                    *sizes,
                    duration(run.seconds),
                ]
            )
        print_columns(rows)
        print(f"\n{found.summary(jobs or len(usable_gpus()) or cpu_jobs(None))}")
    for problem in found.problems():
        warn(problem)


def repro(arguments: Arguments) -> None:
    """Run `dvc repro`, with independent stages side by side, and going on past a failed row."""
    from aiayn.runner.repro import reproduce

    reproduce(arguments.more, arguments.jobs, arguments.skip_recorded)


def report(arguments: Arguments) -> None:
    """Write a whole report again, from the records in its runs/ alone."""
    from aiayn.report.reporting import rebuild

    out = arguments.output or arguments.folder
    rebuild(arguments.folder, out)
    say(f"The report is {out / paths.WEBPAGE}, and README.md beside it.")


def tables(arguments: Arguments) -> None:
    """Print tables from the current label's report: by default, Tables 2 and 3."""
    from aiayn.experiment.params import params_sha256, read_params
    from aiayn.report.terminal import plain_text

    params = read_params(paths.PARAMS)
    folder = paths.REPORTS / str(params.get("label"))
    offered = [path.stem for path in visible(folder.glob("*.md")) if path.stem != "README"]
    if not offered:
        raise UserError(f"{folder} holds no table. `aiayn repro` writes them.")
    for name in arguments.more or ("table2", "table3"):
        if name not in offered:
            raise UserError(
                f"{folder} has no table {name}, only {', '.join(offered)}. "
                "If a study was left out, README.md there says why."
            )
        print(plain_text((folder / f"{name}.md").read_text("utf-8")), flush=True)
    made_from = read_json(path) if (path := folder / "provenance.json").exists() else {}
    if made_from.get("params_sha256") != params_sha256(params):
        warn(f"This is stale: it was not made from {paths.PARAMS} as it is. Run `aiayn repro`.")


def experiments(arguments: Arguments) -> None:
    """Run `dvc exp show` with only the columns that matter. Other options go to DVC."""
    from aiayn.project.experiments import show_experiments

    show_experiments(arguments.extra)


def ui(arguments: Arguments) -> None:
    """Log any result that MLflow lacks, and open its UI on 127.0.0.1."""
    from aiayn.tracking.ui import open_ui

    open_ui(arguments.port)
