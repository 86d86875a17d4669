"""Table 3: each variation against the base, with the paper's figures in columns of their own."""

from typing import Any

import pandas as pd

from aiayn.experiment.results import Results
from aiayn.report.differences import LEVEL, Difference, in_points
from aiayn.report.formats import Column, Table, listed, number
from aiayn.report.frames import SHOWN_SETTINGS, unscored_rows, without_score
from aiayn.scoring.noise import ALPHA

_PAPER_NAMES = {"dropout": "P_drop", "label_smoothing": "ε_ls"}
_COLUMNS = [
    *(Column(title, numeric=False) for title in ("", "Row", "Changes")),
    *(Column(title, "Our") for title in ("params", "PPL", "sacreBLEU", "Δ")),
    *(Column(title, "Paper") for title in ("PPL", "BLEU", "Δ")),
]


def findings(results: Results, frame: pd.DataFrame) -> list[str]:
    rows, found = frame.iloc[1:], []
    clear = rows[rows["p_holm"] < ALPHA]
    for word, own in (("better", clear[clear["gap"] > 0]), ("worse", clear[clear["gap"] < 0])):
        found += [f"Clearly {word} than the base: {listed(own['row'])}."] if len(own) else []
    if len(rows) > len(clear):
        found.append(
            f"{len(rows) - len(clear)} of the {len(rows)} differences could be noise, once their "
            "number is allowed for."
        )
    if len(moved := rows[rows["paper_gap"].abs() > 0.01]):
        alike = moved["gap"] * moved["paper_gap"]
        found.append(
            f"Of the {len(moved)} rows whose BLEU differs from the base's in the paper, "
            f"{(alike > 0).sum()} move the same way here"
            + (f", and {listed(moved['row'][alike < 0])} the other way." if any(alike < 0) else ".")
        )
    return [*found, _seeds(frame), *without_score(results, "row")]


def _seeds(frame: pd.DataFrame) -> str:
    repeated = frame[frame["seeds"] > 1].groupby("seeds")["row"]
    if means := "; ".join(f"{count} seeds of {listed(rows)}" for count, rows in repeated):
        return f"Each row is one run, as in the paper, except the means of {means}."
    return "Each row is one run, so the intervals leave out the noise between seeds."


def table(results: Results, frame: pd.DataFrame) -> Table:
    base, *rows = frame.to_dict("records")
    # Rows of one group stand together, wherever the user added them.
    groups: dict[str, list[Any]] = {}
    for row in (row for row in rows if row["row"] != "big"):
        groups.setdefault(row["group"], []).append(row)
    blocks = [
        [_cells(row, base, first=row is block[0]) for row in block]
        for block in [[base], *groups.values(), [row for row in rows if row["row"] == "big"]]
        if block
    ]
    blank = [""] * (len(_COLUMNS) - 3)
    if unscored := unscored_rows(results):
        blocks.append([[_group(one), one["row"], one["outcome"], *blank] for one in unscored])
    pair = results.pairs[0]
    caption = (
        f"Ours are {pair} on the {results.corpora[pair]['names']['dev']} set "
        f"({results.caveat()}), and the paper's en-de on newstest2013 at full size. Δ is the row's "
        f"BLEU minus the base's, with a {LEVEL} interval for ours."
    )
    return Table(caption, _COLUMNS, blocks, for_print=_without_names(caption, blocks))


def _without_names(caption: str, blocks: list[list[list[str]]]) -> Table:
    """As in the paper, a row of a group goes by its changes alone."""
    merged = []
    for block in blocks:
        is_group = block[0][0] and all(row[3] for row in block)  # and all its rows have scores
        merged.append([[group if is_group else name, *rest] for group, name, *rest in block])
    return Table(caption, [_COLUMNS[0], *_COLUMNS[2:]], merged)


def _group(row: Any) -> str:
    return row["group"] and f"({row['group']})"


def _cells(row: Any, base: Any, first: bool) -> list[str]:
    shown = (key for key in SHOWN_SETTINGS if row is base or row[key] != base[key])
    changes = [*(f"{_PAPER_NAMES.get(key, key)} {row[key]}" for key in shown), row["other_changes"]]
    return [
        _group(row) if first else "",
        row["row"],
        ", ".join(filter(None, changes)),
        f"{row['params'] / 1e6:.2f}M",
        number(row["ppl"], ".2f"),
        f"{row['sacrebleu']:.1f}",
        "" if row is base else in_points(row["gap"], row["gap_low"], row["gap_high"], 1),
        number(row["paper_ppl"], ".2f"),
        number(row["paper_bleu"], ".1f"),
        "" if row is base else number(row["paper_gap"], "+z.1f"),
    ]


def differences(frame: pd.DataFrame) -> list[Difference]:
    return [
        Difference(
            f"{_group(row)} {row['row']}".strip(),
            *(row[key] for key in ("gap", "gap_low", "gap_high", "paper_gap")),
        )
        for row in frame.to_dict("records")[1:]
    ]
