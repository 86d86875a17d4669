"""What the groups of commands share."""

import argparse
import gc
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from aiayn.base.errors import SettingError, UserError
from aiayn.base.progress import read_duration

if TYPE_CHECKING:
    from aiayn.corpus.settings import CorpusSettings
    from aiayn.runner.cluster import Cluster

Arguments = argparse.Namespace
Commands = Any  # what `add_subparsers` returns


def add(commands: Commands, command: Callable[[Arguments], None]) -> argparse.ArgumentParser:
    """A function's name and docstring become the command's name and help."""
    text = command.__doc__ or ""
    name = command.__name__.replace("_", "-")
    parser = commands.add_parser(name, help=text.partition("\n")[0], description=text)
    parser.set_defaults(command=command)
    return parser


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def seconds(text: str) -> float:
    total = read_duration(text)
    if not total:
        raise argparse.ArgumentTypeError(f"{text!r} is no time above 0, such as 90s, 30m, 2h or 1d")
    return total


def add_running_options(parser: argparse.ArgumentParser) -> None:
    """Those that say where the stages run."""
    text = "stages at once (default: one for each core; with --slurm, 40 jobs)"
    parser.add_argument("--jobs", type=positive, help=text)
    text = "train and evaluate in Slurm jobs, with keys such as partition=gpu, over slurm.yaml's"
    parser.add_argument("--slurm", nargs="*", action="extend", metavar="KEY=VALUE", help=text)


def cluster_of(arguments: Arguments) -> "Cluster | None":
    if arguments.slurm is None:
        return None
    from aiayn.runner.cluster import Cluster
    from aiayn.runner.slurm import Slurm
    from aiayn.runner.slurm_settings import read_slurm_settings

    return Cluster(Slurm(read_slurm_settings(arguments.slurm)), _training_seconds)


def _training_seconds(on_gpu: bool, threads: int) -> dict[str, float]:
    from aiayn.experiment.plan import read_plan
    from aiayn.project.estimate import seconds_in_a_job  # It imports torch.

    return seconds_in_a_job(read_plan(), on_gpu, threads)


def add_encoding(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--encoding", help="of the files, if it is not detected")


def add_reading_options(parser: argparse.ArgumentParser) -> None:
    """Those that settle how an ambiguous corpus is read."""
    add_encoding(parser)
    parser.add_argument(
        "--columns", nargs=2, metavar=("SOURCE", "TARGET"), help="names, or numbers from 1"
    )
    parser.add_argument("--delimiter", help="one sign, or tab")
    parser.add_argument("--quotes", choices=["csv", "text"], help="whether they enclose cells")
    parser.add_argument(
        "--no-check-alignment", action="store_true", help="take sides that seem shifted or swapped"
    )


def reading_settings(arguments: Arguments, files: Sequence[str]) -> "CorpusSettings":
    from aiayn.corpus.settings import USER_FILES, CorpusSettings, languages_of

    with as_options():
        languages_of(arguments.pair)
        return CorpusSettings(
            USER_FILES,
            train_files=tuple(files),
            encoding=arguments.encoding,
            columns=tuple(int(c) if c.isdecimal() else c for c in arguments.columns or ()),
            delimiter=arguments.delimiter,
            quotes=arguments.quotes,
            check_alignment=not arguments.no_check_alignment,
        )


@contextmanager
def as_options() -> Iterator[None]:
    """Name a bad setting by its option."""
    try:
        yield
    except SettingError as error:
        option = "pair" if error.key == "pairs" else error.key.replace("_", "-")
        raise UserError(f"--{option} {error.problem}") from None


@contextmanager
def slow_imports() -> Iterator[None]:
    """Modules are never garbage, yet searching them for it is a sixth of torch's import."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def print_json(value: object, indent: int | None = None) -> None:
    print(json.dumps(value, indent=indent, ensure_ascii=False))


def print_table(titles: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    from aiayn.base.terminal import table_text  # slow to import, and `translate` has no table

    print(table_text(titles, rows))
