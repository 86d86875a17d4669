"""The paper's headline: attention beats recurrence and convolution, at a fraction of the cost."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from aiayn.experiment.measured import Measured, Rows
from aiayn.experiment.record import POOLED
from aiayn.experiment.results import LOG_PPL, SACREBLEU, Results, Run, gap_of, mean_score
from aiayn.report.formats import tabulate
from aiayn.report.section import LEVEL, Section, titled_figure
from aiayn.report.style import COLOURS
from aiayn.scoring.noise import Gap, SeedNoise
from aiayn.scoring.verdict import LEAST_BLEU, LOG_PPL_MARGIN, MARGIN, UNDECIDED, claim_verdict
from aiayn.studies.study import NoSettings, NothingToMeasure, Study

EQUAL_COST = 0.15  # Parameters and FLOPs within this share of the base's count as equal.
COST_MARGIN = math.log(1.1)
COSTS = {"FLOPs": "flops", "seconds": "seconds"}  # with their keys in a training's record


def measure(_: NoSettings, results: Results) -> Measured:
    lines, curves = [], []
    for pair in results.pairs:
        rows = ["base", *results.plan["baselines"]]
        systems = {row: runs for row in rows if (runs := results.seeds_of(row, pair))}
        if "base" in systems and len(systems) > 1:
            lines += _judge(results, pair, systems)
            curves += [point for runs in systems.values() for run in runs for point in _curve(run)]
    if not lines:
        raise NothingToMeasure("No entry of `baselines` in params.yaml has a result.")
    metrics = {"{pair}/{baseline}/{metric}".format(**line): line["gap"] for line in lines}
    tables = {"headline": lines, "headline-curves": curves}
    return {"tables": tables, "metrics": metrics, "facts": {}}


def _judge(results: Results, pair: str, systems: dict[str, list[Run]]) -> Rows:
    """Each gap is the base minus the baseline. For a cost, it is that of their logarithms."""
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
        for metric, sign, margin in ((SACREBLEU, 1, MARGIN), (LOG_PPL, -1, LOG_PPL_MARGIN)):
            noise = results.systems_noise(pair, metric, POOLED)
            gap = gap_of([(1, base), (-1, runs)], noise, metric, POOLED)
            means = [np.mean([r.draws(metric, POOLED)[0, 0] for r in own]) for own in (base, runs)]
            lines.append(shared | _line(metric, means, gap, sign, margin, learnt and fair))
        for metric, key in COSTS.items():
            logs = {
                r: np.log([[cost_to(target, x, key)] * 3 for x in own])
                for r, own in systems.items()
            }
            gap = Gap.of([(1, logs["base"]), (-1, logs[row])], SeedNoise.pooled(logs.values()))
            means = [np.exp(logs[name].mean()) for name in ("base", row)]
            lines.append(shared | _line(f"ln {metric}", means, gap, -1, COST_MARGIN, learnt))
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
    "Pair": "{pair}",
    "Against": "{baseline}",
    "Seeds": "{base_seeds:d} and {seeds:d}",
    "Measure": "{measure}",
    "Base": "{base:{style}}",
    "Baseline": "{other:{style}}",
    "Difference": "{difference}",
    f"{LEVEL} interval": "{interval}",
    "The Transformer is ahead": "{verdict}",
}


def section(_: NoSettings, measured: Measured, results: Results) -> Section:
    lines, caveat = [_shown(line) for line in measured["tables"]["headline"]], results.caveat()
    findings = []
    for (pair, row), own in pd.DataFrame(lines).groupby(["pair", "baseline"], sort=False):
        bleu, ppl, flops = own.to_dict("records")[:3]
        findings.append(
            f"On {pair}, that the Transformer beats the {row} model is {bleu['verdict']} by "
            f"sacreBLEU ({bleu['difference']}), {ppl['verdict']} by perplexity "
            f"({ppl['difference']}), and {flops['verdict']} by FLOPs ({flops['difference']})."
        )
        if not flops["interval"]:
            findings[-1] = findings[-1].removesuffix(".") + ", for want of a second seed."
        if max(abs(bleu[key] - 1) for key in ("params_ratio", "flops_ratio")) > EQUAL_COST:
            findings.append(
                f"That model has {bleu['params_ratio']:.2f} times the base's parameters and "
                f"{bleu['flops_ratio']:.2f} times its FLOPs, so its quality decides nothing."
            )
    caption = (
        f"The base against each baseline ({caveat}). Quality is that of averaged checkpoints on "
        f"{results.test_sets()}. Cost is what each needs to reach the lowest dev perplexity that "
        "all reach; seconds also depend on the machine and on what ran beside them. A verdict "
        "needs several seeds of some system of that pair, and takes all to be equally noisy."
    )
    curves = pd.DataFrame(measured["tables"]["headline-curves"])
    table = tabulate(caption, lines, _CELLS)
    return Section(findings, [table], lambda: _figure(curves, caveat), caveat)


def _shown(line: dict[str, Any]) -> dict[str, Any]:
    metric, figures = line["metric"], [line[key] for key in ("gap", "low", "high")]
    shown = {"measure": f"{metric.removeprefix('ln ')} to PPL {line['target_ppl']:.2f}"}
    shown["style"] = ".2e" if metric == "ln FLOPs" else ".1f"
    gap, low, high = (f"{math.expm1(min(figure, 99)):+.1%}" for figure in figures)
    if metric == SACREBLEU:
        shown["measure"], (gap, low, high) = metric, (f"{figure:+.2f}" for figure in figures)
    elif metric == LOG_PPL:
        shown |= {"measure": "PPL", "style": ".3f"}
        line = line | {key: math.exp(min(line[key], 99)) for key in ("base", "other")}
    interval = f"{low} to {high}" if line["low"] < line["high"] else ""  # A cost's needs seeds.
    return line | shown | {"difference": gap, "interval": interval}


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
            axes.set(xlabel=f"training {title}", ylabel=f"dev perplexity, {pair}", yscale="log")
            axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
            axes.yaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
            axes.yaxis.set_minor_formatter(NullFormatter())
        panels[0].legend()
    return figure


STUDY = Study("Does attention beat recurrence and convolution?", measure, section)
