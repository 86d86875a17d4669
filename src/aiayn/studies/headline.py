"""The paper's headline: attention beats recurrence and convolution, at a fraction of the cost."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Literal

import numpy as np

from aiayn.experiment.plan import BASE
from aiayn.report.differences import (
    BLEU_MEASURE,
    LARGEST_LOG,
    LEVEL,
    in_percent,
    in_points,
    percent,
    range_of,
    signed,
)
from aiayn.report.fairness import fairness_columns, fairness_findings, withheld_summary
from aiayn.report.figures import colour_of, log_perplexity, titled_figure
from aiayn.report.paper_tables import PAPER_BASE, PAPER_PAIRS, paper_systems
from aiayn.report.section import (
    DifferencePanel,
    DrawnDifference,
    Line,
    Picture,
    Section,
    Table,
    column,
    columns_of,
    grouped,
    kind_of_models,
    listed,
    tabulate,
)
from aiayn.results.difference import (
    ABOVE,
    BELOW,
    CONTRADICTED,
    MARGINS,
    NEGLIGIBLE,
    SUPPORTED,
    UNDECIDED,
    Difference,
    SeedNoise,
    claim_verdict,
)
from aiayn.results.gate import EQUAL_SIZE
from aiayn.results.record import (
    LOG_PPL,
    POOLED,
    SACREBLEU,
    Measured,
    NothingToMeasure,
    Record,
    Rows,
    draws_of,
)
from aiayn.results.results import Results
from aiayn.scoring.bootstrap import Draws

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Cost = Literal["flops", "seconds"]  # its key in a training's record
Systems = dict[str, list[Record]]  # the seeds of the base and of each baseline, on one pair

TITLE = "Baselines: does attention beat recurrence and convolution?"
COSTS: dict[str, Cost] = {"FLOPs": "flops", "seconds": "seconds"}
COST_MARGIN = math.log(1.1)


def measure(results: Results) -> Measured:
    lines = []
    curves = []
    for pair in results.pairs:
        systems = _systems(results, pair)
        if BASE not in systems or len(systems) == 1:
            continue
        for row in systems:
            if row != BASE:
                lines += _judge(results, pair, row)
            curves += [point for record in systems[row] for point in _curve(record)]
    if not lines:
        raise NothingToMeasure("No entry of `baselines` in params.yaml has a result.")
    metrics = {"{pair}/{baseline}/{metric}".format_map(line): line["gap"] for line in lines}
    return Measured({"headline": lines, "headline-curves": curves}, metrics)


def _systems(results: Results, pair: str) -> Systems:
    rows = [BASE, *filter(results.plan.is_baseline, results.plan.rows)]
    return {row: results.seeds_of(row, pair) for row in rows if results.seeds_of(row, pair)}


def _judge(results: Results, pair: str, row: str) -> Rows:
    """Each difference is the baseline minus the base. For a cost, it is of their logarithms."""
    systems = _systems(results, pair)
    base = systems[BASE]
    baseline = systems[row]
    records = [record for seeds in systems.values() for record in seeds]
    target = max(min(record.dev_perplexities.values()) for record in records)  # All reach it.
    shared = {
        "pair": pair,
        "baseline": row,
        "base_seeds": len(base),
        "seeds": len(baseline),
        "params_ratio": baseline[0].training["params"] / base[0].training["params"],
        "flops_ratio": baseline[0].training["flops"] / base[0].training["flops"],
        "target_ppl": target,
    }
    lines = [_quality(results, pair, row, metric) for metric in (SACREBLEU, LOG_PPL)]
    if not _is_equal_in_size(shared):
        lines = [{**line, "verdict": UNDECIDED} for line in lines]
    lines.append(_flops(systems, row, target))
    fairness = fairness_columns(results, [row], [BASE], pair)
    if fairness["withheld"]:
        lines = [{**line, "verdict": UNDECIDED} for line in lines]
    lines.append(_seconds(systems, row, target))
    return [{**shared, **line, **fairness} for line in lines]


def _is_equal_in_size(line: Line) -> bool:
    return all(abs(line[key] - 1) <= EQUAL_SIZE for key in ("params_ratio", "flops_ratio"))


def _quality(results: Results, pair: str, row: str, metric: str) -> Line:
    def mean_of(name: str) -> float:
        return float(draws_of(results.seeds_of(name, pair), metric, POOLED)[:, 0].mean())

    difference = results.difference({row: 1, BASE: -1}, metric, POOLED, pair)
    verdict = claim_verdict(difference, BELOW if metric == SACREBLEU else ABOVE, MARGINS[metric])
    return _line(metric, mean_of(BASE), mean_of(row), difference, verdict)


def _flops(systems: Systems, row: str, target: float) -> Line:
    logs = {system: _log_costs(seeds, "flops", target) for system, seeds in systems.items()}
    difference = Difference.of([(1, logs[row]), (-1, logs[BASE])], SeedNoise.pooled(logs.values()))
    verdict = claim_verdict(difference, ABOVE, COST_MARGIN)
    base, baseline = (math.exp(logs[system].mean()) for system in (BASE, row))
    return _line("ln FLOPs", base, baseline, difference, verdict)


def _seconds(systems: Systems, row: str, target: float) -> Line:
    """With no interval or verdict: no record says how fast its machine was, or how busy."""
    base, baseline = (_log_costs(systems[name], "seconds", target).mean() for name in (BASE, row))
    return {
        "metric": "ln seconds",
        "base": math.exp(base),
        "other": math.exp(baseline),
        "gap": float(baseline - base),
        **dict.fromkeys(["low", "high", "verdict"]),
    }


def _log_costs(seeds: list[Record], cost: Cost, target: float) -> Draws:
    """A cost does not depend on the choice of sentences, so its two resamples equal it."""
    return np.log([[cost_to(target, record, cost)] * 3 for record in seeds])


def _line(metric: str, base: float, baseline: float, difference: Difference, verdict: str) -> Line:
    low, high = difference.interval()
    return {
        "metric": metric,
        "base": base,
        "other": baseline,
        "gap": difference.value,
        "low": low,
        "high": high,
        "verdict": verdict,
    }


def _curve(record: Record) -> Rows:
    """Costs are taken to grow evenly with the steps."""
    training = record.training
    return [
        {
            "pair": record.pair,
            "system": record.row,
            "run": record.name,
            "step": step,
            "dev_ppl": ppl,
            **{cost: training[cost] * step / training["step"] for cost in COSTS.values()},
        }
        for step, ppl in record.dev_perplexities.items()
    ]


def cost_to(ppl: float, record: Record, cost: Cost) -> float:
    """When it first reaches `ppl`, with ln PPL taken as linear between two validations."""
    curve = _curve(record)
    reached = next(place for place, point in enumerate(curve) if point["dev_ppl"] <= ppl)
    around = [curve[reached], curve[max(reached - 1, 0)]]  # by rising perplexity
    levels = np.log(column(around, "dev_ppl"))
    return float(np.interp(math.log(ppl), levels, column(around, cost)))


_CELLS = {
    "Measure": "{measure}",
    "Base": "{base:{style}}",
    "Baseline": "{other:{style}}",
    "Δ": "{difference:}",
    "Verdict": "{verdict}",
}
_OUTCOMES = {  # of a baseline, by the verdict on the paper's claim
    SUPPORTED: "is worse",
    CONTRADICTED: "is better",
    NEGLIGIBLE: "is as good",
    UNDECIDED: "gets no verdict",
}
_RIVALS = {"recurrent": "GNMT + RL", "convolutional": "ConvS2S"}  # in the paper's Table 2


def section(measured: Measured, results: Results) -> Section:
    conditions = results.conditions()
    by_pair = grouped(measured.tables["headline"], "pair")
    findings = [f"Against {_outcomes(results, lines)}." for lines in by_pair.values()]
    doubts = {pair: _doubts(results, lines) for pair, lines in by_pair.items()}
    findings += [doubt for pair in by_pair for doubt in doubts[pair]]
    findings += fairness_findings(results, {pair: _systems(results, pair) for pair in by_pair})
    caption = (
        f"Quality on {results.test_sets()}, and cost to a dev perplexity ({conditions}). Δ is the "
        f"baseline minus the base, with a {LEVEL} interval. The verdict is on the paper's claim "
        "that the Transformer is ahead."
    )
    method = (
        f"Quality is that of {kind_of_models(results.systems)} on {results.test_sets()}. Cost is "
        "what each system needs to reach the lowest dev perplexity that all reach. Seconds depend "
        "on the machine and on what ran beside them, so they get no verdict. A verdict needs "
        "several seeds of some system of that pair, and takes all to be equally noisy. On the "
        "first screen, the paper's rivals are GNMT + RL and ConvS2S, which cost more than its base."
    )
    pair, first_pair = next(iter(by_pair.items()))
    summary = [f"Baselines: against {_outcomes(results, first_pair)}.", *doubts[pair]]
    summary += withheld_summary(results.obstacles(_systems(results, pair), pair))
    curves = measured.tables["headline-curves"]
    drawn = [_drawn(line, results) for line in _by_bleu(first_pair)]
    return Section(
        "headline",
        TITLE,
        findings=findings,
        tables=[_table(caption, by_pair)],
        pictures=[Picture("headline", TITLE, lambda: _figure(curves, conditions))],
        csv=measured.tables,
        conditions=conditions,
        method=method,
        summary=[" ".join(summary)],
        claims=[DifferencePanel(BLEU_MEASURE, results.test_sets(), drawn)],
        judged_rows=[BASE, *column(first_pair, "baseline")],
    )


def _by_bleu(lines: Rows) -> Rows:
    return [line for line in lines if line["metric"] == SACREBLEU]


def _outcomes(results: Results, lines: Rows) -> str:
    """On one pair, to follow the word "against"."""
    pair = lines[0]["pair"]
    outcomes = [
        f"the {line['baseline']} model {_OUTCOMES[line['verdict']]} "
        f"({in_points(line['gap'], line['low'], line['high'])})"
        for line in _by_bleu(lines)
    ]
    measure = f"sacreBLEU on {results.test_sets(pair)}"
    return f"the base Transformer on {pair}, {listed(outcomes)}, in {measure}"


def _doubts(results: Results, lines: Rows) -> list[str]:
    """Why a verdict on one pair is withheld, whatever its interval."""
    pair = lines[0]["pair"]
    doubts = [
        f"the {line['baseline']} model has {line['params_ratio']:.2f} times the base's parameters "
        f"and {line['flops_ratio']:.2f} times its FLOPs, so its quality decides nothing"
        for line in _by_bleu(lines)
        if not _is_equal_in_size(line)
    ]
    if not results.seed_noise(SACREBLEU, POOLED, pair, among=column(lines, "baseline")).degrees:
        doubts.append("nothing is decided without a second seed")
    return [f"On {pair}, {doubt}." for doubt in doubts]


def _drawn(line: Line, results: Results) -> DrawnDifference:
    row = line["baseline"]
    pair = line["pair"]
    rival = _RIVALS.get(results.seeds_of(row, pair)[0].run.training.model.architecture)
    paper = math.nan
    if rival and pair in PAPER_PAIRS:
        papers = paper_systems()
        paper = float(papers[rival].bleu[pair]) - float(papers[PAPER_BASE].bleu[pair])
    figures = line["gap"], line["low"], line["high"], paper
    return DrawnDifference(_statement(row), *figures, line["verdict"], range_of(BELOW))


def _statement(row: str) -> str:
    return f"The Transformer beats the {row} model"


def _table(caption: str, by_pair: dict[str, Rows]) -> Table:
    blocks = []
    for pair, lines in by_pair.items():
        for row, measures in grouped(lines, "baseline").items():
            heading = [f"{_statement(row)}, {pair}", *[""] * (len(_CELLS) - 1)]
            blocks.append([heading, *tabulate(caption, map(_shown, measures), _CELLS).rows])
    return Table(caption, columns_of(_CELLS), blocks, headed=True)


def _shown(line: Line) -> Line:
    metric = line["metric"]
    figures = line["gap"], line["low"], line["high"]
    if metric == SACREBLEU:
        return {**line, "measure": metric, "style": ".1f", "difference": in_points(*figures)}
    shown = dict(line)
    if line["low"] is None:
        shown["difference"] = f"{signed(percent(line['gap']))}%"
    else:
        shown["difference"] = in_percent(*map(percent, figures))
    if metric == LOG_PPL:
        shown.update(measure="PPL", style=".2f")
        for key in ("base", "other"):
            shown[key] = math.exp(min(line[key], LARGEST_LOG))
    else:
        shown["measure"] = f"{metric.removeprefix('ln ')} to PPL {line['target_ppl']:.2f}"
        shown["style"] = ".1e" if metric == "ln FLOPs" else ",.1f"
    return shown


def _figure(curves: Rows, conditions: str) -> Figure:
    by_pair = grouped(curves, "pair")
    systems = list(grouped(curves, "system"))
    figure = titled_figure(conditions, height=3.2 * len(by_pair))
    panels = figure.subplots(len(by_pair), len(COSTS), squeeze=False)
    for place, (pair, points) in enumerate(by_pair.items()):
        for axes, (name, cost) in zip(panels[place], COSTS.items(), strict=True):
            for system, seeds in grouped(points, "system").items():
                for seed, curve in enumerate(grouped(seeds, "run").values()):
                    axes.plot(
                        column(curve, cost),
                        column(curve, "dev_ppl"),
                        color=colour_of(systems.index(system)),
                        marker=".",
                        label=system if seed == 0 else None,
                    )
            axes.set(xlabel=f"training {name}", ylabel=f"dev perplexity, {pair}")
            log_perplexity(axes)
        panels[place][0].legend()
    return figure
