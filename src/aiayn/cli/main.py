"""The `aiayn` command. Each subcommand imports what it needs, so that `--help` is quick."""

import argparse
import os
import signal
import sys
from collections.abc import Callable

from aiayn.base import paths
from aiayn.base.errors import UserError, clean_exit
from aiayn.base.progress import say


def main() -> None:
    parser = _parser()
    arguments, extra = parser.parse_known_args()
    if extra and arguments.command is not _experiments:
        parser.error(f"unrecognized arguments: {' '.join(extra)}")
    arguments.extra = extra
    with clean_exit():
        try:
            arguments.command(arguments)
            sys.stdout.flush()
        except BrokenPipeError:  # As in `aiayn tables | head`.
            os._exit(128 + signal.SIGPIPE)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="aiayn", description="Reproduce Attention Is All You Need, from the project's folder."
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def add(command: Callable[[argparse.Namespace], None]) -> argparse.ArgumentParser:
        text = command.__doc__
        added = commands.add_parser(command.__name__.lstrip("_"), help=text, description=text)
        added.set_defaults(command=command)
        return added

    add(_preset).add_argument("name", help="demo or multi30k")
    add(_repro).add_argument(
        "--jobs", type=_positive, help="stages at once (default: one for each GPU, or else core)"
    )
    add(_tables)
    add(_experiments)
    add(_ui).add_argument("--port", type=_positive, default=5000, help="default: %(default)s")
    return parser


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def _preset(arguments: argparse.Namespace) -> None:
    """Rewrite params.yaml with a preset's values, keeping its comments."""
    from aiayn.presets.apply import apply_preset

    backup = apply_preset(arguments.name, paths.PARAMS)
    kept = f" Your own values are kept in {backup}." if backup else ""
    say(f"{paths.PARAMS} now holds the {arguments.name} preset.{kept}")


def _repro(arguments: argparse.Namespace) -> None:
    """Run `dvc repro`, with independent stages side by side."""
    from aiayn.pipeline.parallel import reproduce

    reproduce(arguments.jobs)


def _tables(arguments: argparse.Namespace) -> None:
    """Print Tables 2 and 3 from the current label's report."""
    from aiayn.settings.params import read_params

    folder = paths.REPORTS / str(read_params(paths.PARAMS).get("label"))
    for path in (folder / "table2.md", folder / "table3.md"):
        if not path.exists():
            raise UserError(f"{path} is missing. `make` writes it.")
        sys.stdout.buffer.write(path.read_bytes() + b"\n")  # UTF-8, whatever the locale


def _experiments(arguments: argparse.Namespace) -> None:
    """Run `dvc exp show` with only the columns that matter. Other options go to DVC."""
    from aiayn.pipeline.experiments import show_experiments

    show_experiments(arguments.extra)


def _ui(arguments: argparse.Namespace) -> None:
    """Log any result that MLflow lacks, and open its UI on 127.0.0.1."""
    from aiayn.tracking.ui import open_ui

    open_ui(arguments.port)
