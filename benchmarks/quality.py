"""Time to a dev score, beside the peers on the CPU. docs/time-to-quality.md gives the method."""

import argparse
import sys
from collections import Counter
from dataclasses import asdict
from pathlib import Path

import pandas as pd
from time_to_quality.figure import draw
from time_to_quality.ladder import RUNGS, Ladder, Result, next_round, results
from time_to_quality.records import (
    Record,
    add_record,
    find_record,
    read_records,
    read_rows,
    write_rows,
)
from time_to_quality.running import Machine, can_train, require_ready, run_training
from time_to_quality.trials import FILE, Training, Trial, choose, find_trial, read_trials

from aiayn.base import paths
from aiayn.base.errors import UserError, clean_exit
from aiayn.base.files import write_bytes
from aiayn.base.origin import processor
from aiayn.base.progress import say
from aiayn.base.resources import cores, file_lock
from aiayn.report.figures import render

PRECISIONS = ("fp32", "bf16")
NAME = "time-to-quality"


def run_trials(arguments: argparse.Namespace, trials: list[Trial], machine: Machine) -> None:
    named = [find_trial(trials, arguments.corpus, arguments.system, n) for n in arguments.names]
    failed = False
    for trial in named:
        training = Training(trial, arguments.seed, arguments.precision, arguments.threads)
        record = find_record(read_records(arguments.records), training)
        if record and not arguments.again:
            say(f"{training} is recorded: {record.dev_sacrebleu or record.outcome}.")
            continue
        record = run_training(training, machine)
        add_record(arguments.records, record)
        failed |= record.outcome == "failed"
    sys.exit(int(failed))


def measure(arguments: argparse.Namespace, trials: list[Trial], machine: Machine) -> None:
    ladders = [
        Ladder(trial, precision, arguments.threads)
        for precision in PRECISIONS
        for trial in trials
        if trial.is_best and can_train(trial.system, precision)
    ]
    chosen = limited(ladders, arguments)
    for ladder in chosen:
        require_ready(ladder.trainings(0)[0], machine)
    counts = count_trials(trials, read_records(arguments.records))
    # It is out of git, so that no other machine goes on from this one's timings.
    journal = machine.work / "run.csv"
    with file_lock(machine.work / "run.lock", "Waiting for another run of this benchmark"):
        start_journal(journal, [ladder.row for ladder in chosen if arguments.again], arguments)
        for _ in range(arguments.rounds):
            for training in list(next_round(chosen, ladders, read_records(journal))):
                add_record(journal, run_training(training, machine))
        records = read_records(journal)
    timed = {record.race for record in records}
    published = read_records(arguments.output / f"{NAME}-trainings.csv")
    records = [*(record for record in published if record.race not in timed), *records]
    publish(ladders, records, results(ladders, records, counts), arguments.output)


def limited(ladders: list[Ladder], arguments: argparse.Namespace) -> list[Ladder]:
    limits = {
        "corpus": arguments.corpora,
        "system": arguments.systems,
        "precision": arguments.precisions,
    }
    for place, (kind, names) in enumerate(limits.items()):
        known = dict.fromkeys(ladder.row[place] for ladder in ladders)
        for name in names or ():
            choose(known, name, f"{kind} with a best trial to run")
        ladders = [ladder for ladder in ladders if not names or ladder.row[place] in names]
    return ladders


def start_journal(
    journal: Path, again: list[tuple[str, str, str]], arguments: argparse.Namespace
) -> None:
    kept = [r for r in read_records(journal) if (r.corpus, r.system, r.precision) not in again]
    for record in kept:
        if (record.processor, record.threads) != (processor(), arguments.threads):
            raise UserError(
                f"{journal} has timings from {record.threads} thread(s) of {record.processor}, "
                "which do not compare with these. Remove that file to start afresh."
            )
    write_rows(journal, Record, kept)


def count_trials(trials: list[Trial], records: list[Record]) -> Counter[tuple[str, str]]:
    """By corpus and system. Another seed or precision is no further trial."""
    distinct = {(record.corpus, record.system, record.settings) for record in records}
    counts = Counter((corpus, system) for corpus, system, _ in distinct)
    for system in {trial.system.name: trial.system for trial in trials}.values():
        if system.earlier_trials:
            rows = read_rows(FILE.parents[1] / system.earlier_trials)
            counts.update((row["corpus"], system.name) for row in rows)
    return counts


def publish(ladders: list[Ladder], records: list[Record], rows: list[Result], out: Path) -> None:
    write_rows(out / f"{NAME}.csv", Result, rows)
    write_rows(out / f"{NAME}-trainings.csv", Record, records)
    write_bytes(out / f"{NAME}.png", render(lambda: draw(ladders, records, rows), "png")["png"])
    table = pd.DataFrame(map(asdict, rows)).loc[:, :"dev_sacrebleu"]
    print(table.astype(object).fillna("").to_string(index=False))


def main() -> None:
    common = argparse.ArgumentParser(add_help=False)
    add = common.add_argument
    add("--trials", type=Path, default=FILE, help="the list of trials")
    add("--records", type=Path, default=paths.REPORTS / "quality-trials.csv", help="their results")
    add("--work", type=Path, default=Path("work/quality"), help="for text, subwords and logs")
    add("--python", type=Path, default=Path(".venv-peers/bin/python"), help="the peers' Python")
    add("--again", action="store_true", help="also what is recorded")
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)

    trial = commands.add_parser("trial", parents=[common], help="run trials, and record them")
    trial.set_defaults(run=run_trials)
    trial.add_argument("corpus")
    trial.add_argument("system")
    trial.add_argument("names", nargs="+", metavar="name")
    trial.add_argument("--seed", type=positive, default=1)
    trial.add_argument("--precision", choices=PRECISIONS, default="fp32")
    trial.add_argument("--threads", type=positive, default=1)

    best = commands.add_parser("measure", parents=[common], help="time each system's best trials")
    best.set_defaults(run=measure)
    best.add_argument("--corpora", nargs="+")
    best.add_argument("--systems", nargs="+")
    best.add_argument("--precisions", nargs="+", choices=PRECISIONS)
    best.add_argument("--threads", type=positive, default=cores())
    best.add_argument("--rounds", type=int, default=RUNGS + 1, help="stop after so many rungs")
    best.add_argument("--output", type=Path, default=paths.REPORTS, help="a folder")

    arguments = parser.parse_args()
    machine = Machine(arguments.work, str(arguments.python.absolute()))
    with clean_exit():
        arguments.run(arguments, read_trials(arguments.trials), machine)


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


if __name__ == "__main__":
    main()
