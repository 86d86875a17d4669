"""The paper's headline: attention beats recurrence and convolution, at a fraction of the cost."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from aiayn.experiment.measured import Measured, Rows
from aiayn.experiment.record import POOLED
from aiayn.experiment.results import LOG_PPL, SACREBLEU, Results, Run, gap_of, mean_score
from aiayn.report import printed
from aiayn.report.differences import LARGEST_LOG, LEVEL, Difference, in_percent, in_points, percent
from aiayn.report.formats import Table, listed, tabulate
from aiayn.report.section import Section, titled_figure
from aiayn.report.style import COLOURS, log_perplexity
from aiayn.scoring.noise import Gap, SeedNoise
from aiayn.scoring.verdict import (
    CONTRADICTED,
    LEAST_BLEU,
    LOG_PPL_MARGIN,
    MARGIN,
    NEGLIGIBLE,
    SUPPORTED,
    UNDECIDED,
    claim_verdict,
)
from aiayn.studies.study import NoSettings, NothingToMeasure, Study

EQUAL_COST = 0.15  # Parameters and FLOPs within this share of the base's count as equal.
COST_MARGIN = math.log(1.1)
COSTS = {"FLOPs": "flops", "seconds": "seconds"}  # with their keys in a training's record


def measure(_: NoSettings, results: Results) -> Measured:
    lines, curves = [], []
    for pair in results.pairs:
        systems = _systems(results, pair)
        if "base" in systems and len(systems) > 1:
            lines += _judge(results, pair, systems)
            curves += [point for runs in systems.values() for run in runs for point in _curve(run)]
    if not lines:
        raise NothingToMeasure("No entry of `baselines` in params.yaml has a result.")
    metrics = {"{pair}/{baseline}/{metric}".format(**line): line["gap"] for line in lines}
    tables = {"headline": lines, "headline-curves": curves}
    return {"tables": tables, "metrics": metrics, "facts": {}}


def _systems(results: Results, pair: str) -> dict[str, list[Run]]:
    rows = ["base", *results.plan["baselines"]]
    return {row: runs for row in rows if (runs := results.seeds_of(row, pair))}


def _timed_alike(systems: dict[str, list[Run]]) -> bool:
    """Records may come from several machines, and then their seconds compare the machines."""
    first, *others = (run.training["runtime"] for runs in systems.values() for run in runs)
    return all(runtime == first for runtime in others)


def _judge(results: Results, pair: str, systems: dict[str, list[Run]]) -> Rows:
    """Each gap is the baseline minus the base. For a cost, it is that of their logarithms."""
    base, lines = systems["base"], []
    # The lowest dev perplexity that every run has reached.
    target = max(
        min(p["dev_ppl"] for p in _curve(run)) for runs in systems.values() for run in runs
    )
    learnt = mean_score(base, "sacrebleu") >= LEAST_BLEU
    for row, runs in list(systems.items())[1:]:
        ratios = {key: runs[0].training[key] / base[0].training[key] for key in ("params", "flops")}
        fair = all(abs(ratio - 1) <= EQUAL_COST for ratio in ratios.values())
        shared = {"pair": pair, "baseline": row, "base_seeds": len(base), "seeds": len(runs)}
        shared |= {f"{key}_ratio": ratio for key, ratio in ratios.items()} | {"target_ppl": target}
        for metric, sign, margin in ((SACREBLEU, -1, MARGIN), (LOG_PPL, 1, LOG_PPL_MARGIN)):
            noise = results.systems_noise(pair, metric, POOLED)
            gap = gap_of([(1, runs), (-1, base)], noise, metric, POOLED)
            means = [np.mean([r.draws(metric, POOLED)[0, 0] for r in own]) for own in (base, runs)]
            lines.append(shared | _line(metric, means, gap, sign, margin, learnt and fair))
        for metric, key in COSTS.items():
            logs = {
                r: np.log([[cost_to(target, x, key)] * 3 for x in own])
                for r, own in systems.items()
            }
            gap = Gap.of([(1, logs[row]), (-1, logs["base"])], SeedNoise.pooled(logs.values()))
            means = [np.exp(logs[name].mean()) for name in ("base", row)]
            decidable = learnt and (key != "seconds" or _timed_alike(systems))
            lines.append(shared | _line(f"ln {metric}", means, gap, 1, COST_MARGIN, decidable))
    return lines


def _line(
    metric: str, means: Sequence[Any], gap: Gap, sign: int, margin: float, decidable: bool
) -> dict[str, Any]:
    """`sign` is that of the gap which the paper expects."""
    verdict = claim_verdict([replace(gap, value=sign * gap.value)], margin)
    line = {"metric": metric, "base": float(means[0]), "other": float(means[1]), "gap": gap.value}
    low, high = gap.interval()
    return line | {"low": low, "high": high, "verdict": verdict if decidable else UNDECIDED}


def _curve(run: Run) -> Rows:
    """Costs are taken to grow evenly with the steps."""
    record: dict[str, Any] = dict(run.training)
    return [
        {"pair": run.pair, "system": run.row, "run": run.name}
        | {"step": point["step"], "dev_ppl": point["dev_ppl"]}
        | {key: record[key] * point["step"] / record["step"] for key in COSTS.values()}
        for point in record["curve"]
        if "dev_ppl" in point
    ]


def cost_to(ppl: float, run: Run, key: str) -> float:
    """When it first reaches `ppl`, with ln PPL taken as linear between two validations."""
    curve = _curve(run)
    place = next(place for place, point in enumerate(curve) if point["dev_ppl"] <= ppl)
    around = curve[max(place - 1, 0) : place + 1][::-1]
    levels = [math.log(point["dev_ppl"]) for point in around]
    return float(np.interp(math.log(ppl), levels, [point[key] for point in around]))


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


def section(_: NoSettings, measured: Measured, results: Results) -> Section:
    lines, caveat = [_shown(line) for line in measured["tables"]["headline"]], results.caveat()
    bleu = [line for line in lines if line["metric"] == SACREBLEU]
    pairs = {pair: [one for one in bleu if one["pair"] == pair] for pair in results.pairs}
    pairs = {pair: own for pair, own in pairs.items() if own}
    findings = [_finding(own) for own in pairs.values()]
    findings += [doubt for pair in pairs for doubt in _doubts(pair, lines)]
    findings += [
        f"On {pair}, the runs differ in device, threads or arithmetic, so seconds decide nothing."
        for pair in pairs
        if not _timed_alike(_systems(results, pair))
    ]
    caption = (
        f"Quality on {results.test_sets()}, and cost to a dev perplexity ({caveat}). Δ is the "
        f"baseline minus the base, with a {LEVEL} interval. The verdict is on the paper's claim "
        "that the Transformer is ahead."
    )
    method = (
        f"Quality is that of averaged checkpoints on {results.test_sets()}. Cost is what each "
        "system needs to reach the lowest dev perplexity that all reach; seconds also depend on "
        "the machine and on what ran beside them. A verdict needs several seeds of some system of "
        "that pair, and takes all to be equally noisy. On the first screen, the paper's rivals are "
        "GNMT + RL and ConvS2S, which cost more than its base."
    )
    first = next(iter(pairs.values()))
    summary = f"Baselines: {findings[0][0].lower()}{findings[0][1:]}"
    curves = pd.DataFrame(measured["tables"]["headline-curves"])
    return Section(
        findings,
        [_table(caption, lines)],
        lambda: _figure(curves, caveat),
        caveat,
        method,
        summary=[" ".join([summary, *_doubts(first[0]["pair"], lines)])],
        disagrees=any(line["verdict"] == CONTRADICTED for line in first),
        differences=[_difference(line, results) for line in first],
    )


def _doubts(pair: str, lines: Rows) -> list[str]:
    """Why a verdict on this pair is withheld, whatever its interval."""
    own = [line for line in lines if line["pair"] == pair]
    bleu = [line for line in own if line["metric"] == SACREBLEU]
    found = [
        f"On {pair}, the {line['baseline']} model has {line['params_ratio']:.2f} times the base's "
        f"parameters and {line['flops_ratio']:.2f} times its FLOPs, so its quality decides nothing."
        for line in bleu
        if max(abs(line[key] - 1) for key in ("params_ratio", "flops_ratio")) > EQUAL_COST
    ]
    if any(line["low"] == line["high"] for line in own):
        found.append(f"On {pair}, nothing is decided without a second seed.")
    if bleu[0]["base"] < LEAST_BLEU:
        found.append(
            f"On {pair}, the base scores below {LEAST_BLEU}, too little to decide anything."
        )
    return found


def _table(caption: str, lines: Rows) -> Table:
    blocks = []
    for name, own in groupby(lines, lambda line: f"{line['baseline']}-{line['pair']}"):
        part = tabulate(caption, own, _CELLS)
        blocks.append([[name, *[""] * (len(_CELLS) - 1)], *part.rows])
    return Table(caption, part.columns, blocks, headed=True)


def _finding(lines: Rows) -> str:
    each = (
        f"the {line['baseline']} model {_OUTCOMES[line['verdict']]} "
        f"({in_points(line['gap'], line['low'], line['high'], 1)} sacreBLEU)"
        for line in lines
    )
    return f"Against the base Transformer on {lines[0]['pair']}, {listed(each)}."


def _difference(line: dict[str, Any], results: Results) -> Difference:
    row, pair = line["baseline"], line["pair"]
    rival = _RIVALS.get(results.seeds_of(row, pair)[0].settings["architecture"])
    paper = math.nan
    if rival and pair in printed.PAIRS:
        scores = printed.table2().set_index("model")[f"bleu_{pair.replace('-', '_')}"]
        paper = float(scores[rival]) - float(scores["Transformer (base model)"])
    name = f"The Transformer beats the {row} model\n{row} minus base"
    return Difference(name, line["gap"], line["low"], line["high"], paper, line["verdict"])


def _shown(line: dict[str, Any]) -> dict[str, Any]:
    metric, figures = line["metric"], [line[key] for key in ("gap", "low", "high")]
    if metric == SACREBLEU:
        return line | {"measure": metric, "style": ".1f", "difference": in_points(*figures)}
    line = line | {"difference": in_percent(*map(percent, figures))}
    if metric == LOG_PPL:
        scores = {key: math.exp(min(line[key], LARGEST_LOG)) for key in ("base", "other")}
        return line | scores | {"measure": "PPL", "style": ".2f"}
    measure = f"{metric.removeprefix('ln ')} to PPL {line['target_ppl']:.2f}"
    return line | {"measure": measure, "style": ".1e" if metric == "ln FLOPs" else ",.1f"}


def _figure(curves: pd.DataFrame, caveat: str) -> Figure:
    pairs, systems = (list(dict.fromkeys(curves[key])) for key in ("pair", "system"))
    figure = titled_figure(caveat, height=3.2 * len(pairs))
    for pair, panels in zip(pairs, figure.subplots(len(pairs), 2, squeeze=False), strict=True):
        for axes, (title, key) in zip(panels, COSTS.items(), strict=True):
            for system, own in curves[curves["pair"] == pair].groupby("system", sort=False):
                colour = COLOURS[systems.index(system) % len(COLOURS)]
                for number, (_, run) in enumerate(own.groupby("run", sort=False)):
                    label = None if number else system
                    axes.plot(run[key], run["dev_ppl"], color=colour, marker=".", label=label)
            axes.set(xlabel=f"training {title}", ylabel=f"dev perplexity, {pair}")
            log_perplexity(axes)
        panels[0].legend()
    return figure


STUDY = Study("Baselines: does attention beat recurrence and convolution?", measure, section)
