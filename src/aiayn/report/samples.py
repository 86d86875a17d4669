"""Sample translations: of the project's own sentences for the page, and of dev for a terminal.

Git tracks the page and the records, so a user's sentences are only ever read from work/.
"""

from collections.abc import Callable, Sequence

from aiayn.base import paths
from aiayn.base.files import read_typed
from aiayn.report.section import Block, Column, Section, Table
from aiayn.report.table2 import System, systems_of
from aiayn.results.record import Record, Sample
from aiayn.results.results import Results
from aiayn.results.store import RecordFolder

SHOWN = 3  # dev sentences of each pair
SHOWN_CHARACTERS = 300


def samples_section(results: Results) -> Section:
    """It has no table for a pair without samples, such as one whose text is private."""
    caption = (
        "Sentences that were written for this project, as each system's first seed translates them"
    )
    tables = _tables(results, results.pairs, caption, lambda system: system.scored[0].samples)
    command = None
    if _private_pairs(results):
        purpose = "shows translations of dev sentences, which stay off this page and out of git."
        command = ("aiayn tables samples", purpose)
    is_on_page = bool(tables or command)
    return Section("samples", "Translations", tables=tables, command=command, is_on_page=is_on_page)


def dev_samples_tables(results: Results) -> list[Table]:
    """For the pairs whose text is private, as far as their runs were scored in this folder."""

    def samples_of(system: System) -> list[Sample]:
        return [] if system.ensemble else _dev_samples(system.seeds[0], results)

    caption = "The first dev sentences, which stay out of git"
    return _tables(results, _private_pairs(results), caption, samples_of)


def _private_pairs(results: Results) -> list[str]:
    return [pair for pair in results.pairs if results.plan.data(pair).corpus.is_private]


def _dev_samples(record: Record, results: Results) -> list[Sample]:
    """work/ may hold those of another model than the report's."""
    in_work = RecordFolder(paths.RESULTS).record(record.name, results.plan)
    is_same = isinstance(in_work, Record) and in_work.evaluations == record.evaluations
    path = paths.examples(record.name)
    if not (is_same and path.exists()):
        return []
    return [
        Sample(
            source=_cut(one["source"]),
            reference=_cut(one["reference"]),
            translation=_cut(one["translation"]),
        )
        for one in read_typed(path, list[Sample])[:SHOWN]
    ]


def _tables(
    results: Results,
    pairs: Sequence[str],
    caption: str,
    samples_of: Callable[[System], Sequence[Sample]],
) -> list[Table]:
    tables = []
    for pair in pairs:
        systems = [system for system in systems_of(results) if system.pair == pair]
        if blocks := _blocks({system.title: samples_of(system) for system in systems}):
            columns = [Column("", numeric=False), Column(pair, numeric=False)]
            whole_caption = f"{caption} ({results.conditions(pair)})."
            tables.append(Table(whole_caption, columns, blocks, headed=True))
    return tables


def _blocks(by_system: dict[str, Sequence[Sample]]) -> list[Block]:
    """One for each sentence, with every system's translation of it."""
    blocks: dict[int, Block] = {}
    for title, samples in by_system.items():
        for number, sample in enumerate(samples):
            given = [["Source", sample["source"]]]
            if sample["reference"]:
                given.append(["Reference", sample["reference"]])
            blocks.setdefault(number, given).append([title, sample["translation"]])
    return list(blocks.values())


def _cut(text: str) -> str:
    return text if len(text) <= SHOWN_CHARACTERS else f"{text[:SHOWN_CHARACTERS]}…"
