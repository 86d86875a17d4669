"""What the groups of commands share."""

import argparse
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from aiayn.base.errors import SettingError, UserError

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


def add_encoding(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--encoding", help="of the files, if it is not detected")


@contextmanager
def as_options() -> Iterator[None]:
    """Name a bad setting by its option."""
    try:
        yield
    except SettingError as error:
        option = "pair" if error.key == "pairs" else error.key.replace("_", "-")
        raise UserError(f"--{option} {error.problem}") from None


def print_json(value: object, indent: int | None = None) -> None:
    print(json.dumps(value, indent=indent, ensure_ascii=False))


def print_columns(rows: list[list[str]]) -> None:
    """The first column is aligned left, and the others right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for first, *rest in rows:
        cells = [first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]
        print("  ".join(cells).rstrip())
