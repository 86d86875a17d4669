"""The `aiayn` command. Each subcommand imports what it needs, so that `--help` is quick."""

import argparse
import io
import os
import signal
import sys

from aiayn.base.errors import clean_exit
from aiayn.cli import models, project, texts, tuning


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="aiayn", description="Reproduce Attention Is All You Need, and use its models."
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for group in (project, tuning, texts, models):
        group.add_commands(commands)
    arguments, extra = parser.parse_known_args()
    if "more" in arguments:  # Argparse leaves over the positionals that follow an option.
        arguments.more += [word for word in extra if word == "-" or not word.startswith("-")]
        extra = [word for word in extra if word not in arguments.more]
    if extra and arguments.command is not project.experiments:
        parser.error(f"unrecognized arguments: {' '.join(extra)}")
    arguments.extra = extra
    if isinstance(sys.stdout, io.TextIOWrapper):  # Whatever the locale and the system.
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape", newline="\n")
    with clean_exit():
        try:
            arguments.command(arguments)
            sys.stdout.flush()
        except BrokenPipeError:  # As in `aiayn tables | head`.
            os._exit(128 + signal.SIGPIPE)
    # Torch would take its operators apart one by one. But a user's code may have files to close.
    if arguments.command in (models.translate, models.likelihood) and not arguments.trust_code:
        sys.stderr.flush()
        os._exit(0)
