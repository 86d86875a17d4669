"""A section of the report as data: its findings, tables and pictures. Nothing here is markup."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from aiayn.results.record import Record, Rows

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Line = dict[str, Any]  # of a CSV file, by column
Block = list[list[str]]  # rows of cells


@dataclass(frozen=True)
class Column:
    title: str
    over: str = ""  # a heading shared with its neighbours
    numeric: bool = True

    @property
    def full_title(self) -> str:
        return f"{self.over} {self.title}".strip()


@dataclass(frozen=True)
class Table:
    caption: str  # at most two sentences; the page's last section has the method
    columns: list[Column]
    blocks: list[Block]  # with a rule between them
    headed: bool = False  # Markdown has no rules, so this sets each block's first row in bold.
    for_print: Table | None = None  # a narrower form, for LaTeX

    @property
    def rows(self) -> Block:
        return [row for block in self.blocks for row in block]


@dataclass(frozen=True)
class Picture:
    name: str  # of its SVG and PDF files
    description: str
    draw: Callable[[], Figure]  # Only the writer calls it, so a terminal needs no matplotlib.


@dataclass(frozen=True)
class DrawnDifference:
    """One line of a figure of differences. What is unknown is NaN."""

    name: str
    value: float = math.nan
    low: float = math.nan
    high: float = math.nan
    paper: float = math.nan
    verdict: str = ""
    expected: tuple[float, float] | None = None  # the range that the paper claims for it


@dataclass(frozen=True)
class DifferencePanel:
    """Lines that share an axis."""

    measure: str  # such as "sacreBLEU"
    sets: str  # such as "the dev set"
    lines: Sequence[DrawnDifference]


@dataclass(frozen=True)
class Section:
    """Its texts are plain sentences, and each figure in them is computed from the results."""

    name: str  # of its Markdown and LaTeX files, and for `aiayn tables`
    title: str  # The page's contents show it up to its colon.
    findings: Sequence[str] = ()
    tables: Sequence[Table] = ()
    pictures: Sequence[Picture] = ()
    csv: Mapping[str, Rows] = field(default_factory=dict)  # by the file's name, without .csv
    conditions: str = ""  # the last column of each line in `csv` that has none of its own
    command: tuple[str, str] | None = None  # one that shows more, and what it does
    method: str = ""  # for the end of the page
    is_on_page: bool = True  # Its files are written in any case.

    # For the first screen:
    summary: Sequence[str] = ()
    claims: Sequence[DifferencePanel] = ()  # a line for each of the paper's that it tests
    judged_rows: Sequence[str] = ()  # those that its verdicts there rest on


def tabulate(caption: str, lines: Iterable[Line], cells: Mapping[str, str]) -> Table:
    """`cells` maps each column's title to a format for the lines' fields, such as "{ppl:.2f}".

    A cell is blank if its line lacks one of its fields.
    """
    rows = [[_cell(line, form) for form in cells.values()] for line in lines]
    return Table(caption, columns_of(cells), [rows])


def columns_of(cells: Mapping[str, str]) -> list[Column]:
    """A format with a colon makes a column of figures."""
    return [Column(title, numeric=":" in form) for title, form in cells.items()]


def _cell(line: Line, form: str) -> str:
    if any(is_missing(line.get(key)) for key in re.findall(r"{(\w+)", form)):
        return ""
    text = form.format_map(line)
    return _shortened(text) if ":" in form else text


def number(value: Any, style: str) -> str:
    """Blank if it is missing."""
    return "" if is_missing(value) else _shortened(f"{value:{style}}")


def _shortened(cell: str) -> str:
    if re.fullmatch(r"\d{7,}\.\d+", cell):  # A diverged model's perplexity has hundreds of digits.
        cell = f"{float(cell):.1e}"
    return re.sub(r"^(\d(?:\.\d)?e)\+0?", r"\1", cell)  # 2.3e+09 becomes 2.3e9.


def is_missing(value: object) -> bool:
    return value is None or (isinstance(value, float) and math.isnan(value))


def grouped(lines: Iterable[Line], key: str) -> dict[Any, Rows]:
    """By their value of `key`, in the order in which those first occur."""
    groups: dict[Any, Rows] = {}
    for line in lines:
        groups.setdefault(line[key], []).append(line)
    return groups


def column(lines: Iterable[Line], key: str) -> list[Any]:
    return [line[key] for line in lines]


def listed(items: Iterable[object]) -> str:
    """As in "a, b and c"."""
    *others, last = map(str, items)
    return f"{', '.join(others)} and {last}" if others else last


def counted(count: int, noun: str) -> str:
    """As in "no run", "1 run" and "2 runs"."""
    if count == 0:
        return f"no {noun}"
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def settings_text(settings: Mapping[str, Any]) -> str:
    """As in "h 1, d_k 128"."""
    return ", ".join(f"{key} {value_text(value)}" for key, value in settings.items())


def value_text(value: object) -> str:
    """As params.yaml would have it. An option may be a list or a mapping."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def kind_of_models(records: Iterable[Record]) -> str:
    """What these runs' test scores are of. A run's model need not be an average."""
    are_averages = [len(record.averaged_steps) > 1 for record in records]
    if all(are_averages):
        return "averaged checkpoints"
    return "averaged or single checkpoints" if any(are_averages) else "single checkpoints"
