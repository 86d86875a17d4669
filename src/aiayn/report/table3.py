"""Table 3: each variation against the base, with the paper's figures in columns of their own."""

from __future__ import annotations

import math
from collections.abc import Sequence
from statistics import stdev
from typing import TYPE_CHECKING

import numpy as np

from aiayn.experiment.plan import BASE, BIG
from aiayn.report.diagnostics import runs_without_score
from aiayn.report.differences import (
    BLEU_MEASURE,
    LEVEL,
    allowed_for,
    difference_columns,
    differences_figure,
    in_points,
)
from aiayn.report.fairness import fairness_columns, fairness_findings
from aiayn.report.figures import FAINT, OURS, PAPER, new_figure
from aiayn.report.paper_tables import (
    counterpart_in,
    departures_of,
    paper_rows,
    paper_systems,
    recipe_of,
)
from aiayn.report.section import (
    Block,
    Column,
    DifferencePanel,
    DrawnDifference,
    Line,
    Picture,
    Section,
    Table,
    column,
    grouped,
    listed,
    number,
    settings_text,
    tabulate,
    value_text,
)
from aiayn.report.table2 import OTHER_SCORES
from aiayn.results.difference import ALPHA, UNDECIDED
from aiayn.results.record import DEV_LAST, SACREBLEU, Record, Rows, draws_of, mean_score
from aiayn.results.results import Results
from aiayn.scoring.bootstrap import bootstrap_interval

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

SCORED = "scored"  # the outcome of a row that neither diverged nor failed
# The settings that have a column in the paper's Table 3.
SHOWN_SETTINGS = ("N", "d_model", "d_ff", "h", "d_k", "d_v", "dropout", "label_smoothing", "steps")
_PAPER_NAMES = {"dropout": "P_drop", "label_smoothing": "ε_ls"}
_PAPER_COLUMNS = ("paper_ppl", "paper_bleu", "paper_gap", "paper_params_millions")
_COLUMNS = [
    *(Column(title, numeric=False) for title in ("", "Row", "Changes")),
    *(Column(title, over="Our") for title in ("params", "PPL", "sacreBLEU", "Δ")),
    *(Column(title, over="Paper") for title in ("PPL", "BLEU", "Δ")),
]


def table3_section(results: Results) -> Section:
    lines = table3_lines(results)
    unscored = _unscored_lines(results)
    csv = {"table3": [*lines, *unscored]}
    conditions = results.conditions()
    if results.plan.is_own:
        table = _own_table(results, lines, unscored)
        return Section(
            "table3",
            "Variations",
            tables=[table],
            csv=csv,
            conditions=conditions,
            is_on_page=len(table.rows) > 1,
        )
    return Section(
        "table3",
        "Table 3: variations on the architecture",
        findings=[
            *_findings(results, lines[1:]),
            _seeds(lines),
            *runs_without_score(results, table=3),
        ],
        tables=[_table(results, lines, unscored)],
        pictures=_pictures(results, lines),
        csv=csv,
        conditions=conditions,
    )


def table3_lines(results: Results) -> Rows:
    """From base to big. A row with several seeds has their mean."""
    rows = results.table3
    differences = [None if row == BASE else results.difference({row: 1, BASE: -1}) for row in rows]
    lines = [
        _line(results, seeds, difference)
        for seeds, difference in zip(rows.values(), difference_columns(differences), strict=True)
    ]
    return [
        {**line, "verdict": difference and _verdict(line, difference.noise_is_known)}
        for line, difference in zip(lines, differences, strict=True)
    ]


def _verdict(line: Line, noise_is_known: bool) -> str:
    """After Holm's correction for the number of rows."""
    if line["withheld"] or not noise_is_known or line["p_holm"] >= ALPHA:
        return UNDECIDED
    return "better" if line["gap"] > 0 else "worse"


def _line(results: Results, seeds: list[Record], difference: Line) -> Line:
    first = seeds[0]
    changes = first.run.changes_from(results.plan.base)
    unshown = changes.keys() - set(SHOWN_SETTINGS)
    if first.row == BIG:  # The paper averages more of its checkpoints, but only for Table 2.
        unshown.discard("last_checkpoints")
    others = {key: changes[key] for key in changes if key in unshown}
    if first.row == BASE:  # It differs from no row of ours, but may from the paper's.
        others = departures_of(first.run)
    scores = [seed.score("sacrebleu") for seed in seeds]
    low, high = bootstrap_interval(draws_of(seeds, SACREBLEU, DEV_LAST))
    fairness = fairness_columns(results, [first.row], [BASE])
    if first.row == BASE:
        fairness.update(withheld=None, against_tuning_trials=None)
    return {
        "row": first.row,
        "group": results.plan.rows[first.row].group,
        "outcome": SCORED,
        **{key: first.run.settings[key] for key in SHOWN_SETTINGS},
        **{key: _csv_value(value) for key, value in recipe_of(first.run).items()},
        "other_changes": settings_text(others),
        "seeds": len(seeds),
        "ppl": mean_score(seeds, "ppl"),
        "sacrebleu": mean_score(seeds, "sacrebleu"),
        "sacrebleu_sd": stdev(scores) if len(seeds) > 1 else None,
        "sacrebleu_low": low,
        "sacrebleu_high": high,
        **difference,
        **fairness,
        **{key: mean_score(seeds, key) for key in OTHER_SCORES},
        "params": first.training["params"],
        "flops": round(sum(seed.training["flops"] for seed in seeds) / len(seeds)),
        **_paper_columns(results, first),
        "label": results.plan.label,
    }


def _csv_value(setting: object) -> object:
    return value_text(setting) if isinstance(setting, list | dict) else setting


def _paper_columns(results: Results, record: Record) -> Line:
    paper = counterpart_in(results, record.row)
    if paper is None or results.plan.is_own:
        return dict.fromkeys(_PAPER_COLUMNS, math.nan)
    return {
        "paper_ppl": paper.ppl,
        "paper_bleu": paper.bleu,
        "paper_gap": paper.bleu - paper_rows()[BASE].bleu,
        "paper_params_millions": paper.params_millions,
    }


def _unscored_lines(results: Results) -> Rows:
    """Of the rows of which no seed has a score."""
    plan = results.plan
    outcomes = {}
    for name, failure in results.failures.items():
        run = plan.by_name[name]
        if 3 in plan.tables_of(run) and not results.seeds_of(run.row):
            outcomes[run.row] = failure.outcome
    return [
        {"row": row, "group": plan.rows[row].group, "outcome": outcome, "label": plan.label}
        for row, outcome in outcomes.items()
    ]


def _findings(results: Results, variations: Rows) -> list[str]:
    findings = []
    judged = [line for line in variations if not line["withheld"]]
    for verdict in ("better", "worse"):
        if rows := [line["row"] for line in judged if line["verdict"] == verdict]:
            findings.append(f"Clearly {verdict} than the base: {listed(rows)}.")
    if unclear := column(judged, "verdict").count(UNDECIDED):
        why = "once their number is allowed for"
        if not results.seed_noise().degrees:
            why = "since no row has a second seed to measure that by"
        findings.append(f"{unclear} of the {len(variations)} differences could be noise, {why}.")
    if withheld := len(variations) - len(judged):
        findings.append(f"There is no verdict on {withheld} of the {len(variations)} differences.")
    if moved := [line for line in judged if abs(line["paper_gap"]) > 0.01]:
        alike = [line["row"] for line in moved if line["gap"] * line["paper_gap"] > 0]
        opposite = [line["row"] for line in moved if line["gap"] * line["paper_gap"] < 0]
        others = f", and {listed(opposite)} the other way" if opposite else ""
        findings.append(
            f"Of the {len(moved)} rows whose BLEU differs from the base's in the paper, "
            f"{len(alike)} move the same way here{others}."
        )
    if variations:
        findings += fairness_findings(results, {results.base.pair: results.table3})
    return findings


def _seeds(lines: Rows) -> str:
    by_count = grouped(lines, "seeds")
    counts = sorted(count for count in by_count if count > 1)
    if not counts:
        return "Each row is one run, so the intervals leave out the noise between seeds."
    means = [f"{count} seeds of {listed(column(by_count[count], 'row'))}" for count in counts]
    return f"Each row is one run, as in the paper, except the means of {'; '.join(means)}."


def _table(results: Results, lines: Rows, unscored: Rows) -> Table:
    base = lines[0]
    big = [line for line in lines if line["row"] == BIG]
    ablations = [line for line in lines if line["row"] not in (BASE, BIG)]
    # Rows of one group stand together, wherever the user added them.
    groups = [[base], *grouped(ablations, "group").values(), big]
    blocks = [_block(group, base) for group in groups if group]
    if unscored:
        blank = [""] * sum(one.numeric for one in _COLUMNS)
        blocks.append([[_group(line), line["row"], line["outcome"], *blank] for line in unscored])
    caption = (
        f"Ours are {results.base.pair} on the {results.corpus()['names']['dev']} set "
        f"({results.conditions()}), and the paper's en-de on newstest2013 at full size. Δ is the "
        f"row's BLEU minus the base's, with a {LEVEL} interval for ours."
    )
    return Table(caption, _COLUMNS, blocks, for_print=_without_names(caption, blocks))


def _block(group: Rows, base: Line) -> Block:
    return [
        [
            _group(line) if line is group[0] else "",
            line["row"],
            _changes(line, base),
            f"{line['params'] / 1e6:.2f}M",
            number(line["ppl"], ".2f"),
            number(line["sacrebleu"], ".1f"),
            _difference(line),
            number(line["paper_ppl"], ".2f"),
            number(line["paper_bleu"], ".1f"),
            "" if line is base else number(line["paper_gap"], "+z.1f"),
        ]
        for line in group
    ]


def _group(line: Line) -> str:
    return f"({line['group']})" if line["group"] else ""


def _changes(line: Line, base: Line) -> str:
    """The base shows all its settings."""
    keys = [key for key in SHOWN_SETTINGS if line is base or line[key] != base[key]]
    shown = settings_text({_PAPER_NAMES.get(key, key): line[key] for key in keys})
    return ", ".join(filter(None, [shown, line["other_changes"]]))


def _difference(line: Line) -> str:
    if line["gap"] is None:
        return ""
    return in_points(line["gap"], line["gap_low"], line["gap_high"], places=1)


def _without_names(caption: str, blocks: list[Block]) -> Table:
    """As in the paper, a scored row of a group goes by its changes alone."""
    merged = []
    for block in blocks:
        first_group, _, _, first_params, *_ = block[0]
        is_group = first_group and first_params
        merged.append([[group if is_group else name, *rest] for group, name, *rest in block])
    return Table(caption, [_COLUMNS[0], *_COLUMNS[2:]], merged)


def _own_table(results: Results, lines: Rows, unscored: Rows) -> Table:
    """For a user's own model, which has nothing to set beside the paper."""
    shown = []
    for line in lines:
        changes = results.seeds_of(line["row"])[0].run.changes_from(results.plan.base)
        shown.append({**line, "changes": settings_text(changes), "difference": _difference(line)})
    shown += [{**line, "changes": line["outcome"]} for line in unscored]
    cells = {
        "Row": "{row}",
        "Changes": "{changes}",
        "sacreBLEU": "{sacrebleu:.1f}",
        "Δ": "{difference:}",
        "Exact match": "{exact_match:.1f}%",
        "Perplexity": "{ppl:.2f}",
        "Seeds": "{seeds:d}",
    }
    caption = (
        f"One checkpoint of each run on the {results.corpus()['names']['dev']} set: the best with "
        "train.patience, and otherwise the last. Δ is the row's sacreBLEU minus the base's, with a "
        f"{LEVEL} interval that allows for {allowed_for(results)}."
    )
    return tabulate(caption, shown, cells)


def _pictures(results: Results, lines: Rows) -> list[Picture]:
    drawn = [
        DrawnDifference(
            name=f"{_group(line)} {line['row']}".strip(),
            value=line["gap"],
            low=line["gap_low"],
            high=line["gap_high"],
            paper=line["paper_gap"],
            verdict=line["verdict"],
        )
        for line in lines[1:]
    ]
    sets = f"the {results.corpus()['names']['dev']} set, with verdicts after Holm's correction"
    variations = Picture(
        "variations",
        "Each variation's difference from the base, here and in the paper",
        lambda: differences_figure(
            results.conditions(), DifferencePanel(BLEU_MEASURE, sets, drawn)
        ),
    )
    cost = Picture(
        "quality-and-cost",
        "Quality against training FLOPs, here and in the paper",
        lambda: _quality_and_cost(results, lines),
    )
    return [variations, cost] if drawn else [cost]


def _quality_and_cost(results: Results, lines: Rows) -> Figure:
    figure = new_figure(height=max(4.6, 0.2 * len(lines)))
    ours, papers = figure.subplots(1, 2)
    _draw_points(ours, [(line["sacrebleu"], line["flops"], line["row"]) for line in lines], OURS)
    ours.set_title(f"Our Table 3: {results.conditions()}")
    ours.set(xlabel="training FLOPs, counted", ylabel=f"dev sacreBLEU, {results.base.pair}")
    points = [
        (float(system.bleu["en-de"]), system.flops["en-de"], name)
        for name, system in paper_systems().items()
        if "en-de" in system.flops
    ]
    _draw_points(papers, points, PAPER)
    papers.set_title("The paper's Table 2: WMT14")
    papers.set(xlabel="training FLOPs, estimated", ylabel="test BLEU, en-de")
    return figure


def _draw_points(axes: Axes, points: Sequence[tuple[float, float, str]], colour: str) -> None:
    """Each is a score, a cost and a name. Many coincide, so the names stand in a column."""
    scores = [score for score, _, _ in points]
    costs = [float(cost) for _, cost, _ in points]
    axes.scatter(costs, scores, color=colour, s=18, zorder=4)
    axes.set_xscale("log")
    axes.locator_params("x", subs=(1, 2, 5) if max(costs) < 15 * min(costs) else (1,))
    axes.xaxis.set_major_formatter(lambda value, _: number(value, ".0e"))
    axes.xaxis.set_minor_formatter("")
    axes.set_xlim(min(costs) / 1.6, max(costs) * 1.6)
    heights = np.linspace(0.03, 0.97, len(points))
    for height, (score, cost, name) in zip(heights, sorted(points), strict=True):
        axes.annotate(
            name,
            xy=(float(cost), score),
            xytext=(1.02, height),
            textcoords="axes fraction",
            va="center",
            fontsize=8,
            arrowprops={"arrowstyle": "-", "color": FAINT, "linewidth": 0.6, "relpos": (0, 0.5)},
        )
