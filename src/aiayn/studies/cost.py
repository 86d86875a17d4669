"""Counted FLOPs beside the paper's way of estimating them: time × devices × an assumed rate.

Counting needs torch, which is slow to import, so the functions that count import it themselves.
"""

from __future__ import annotations

from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING

from aiayn.experiment.plan import BASE, BIG
from aiayn.models.settings import ModelSettings
from aiayn.report.figures import FAINT, OURS, PAPER, new_figure
from aiayn.report.paper_tables import PAPER_BASE, PAPER_BIG, PAPER_PAIRS, paper_rows, paper_systems
from aiayn.report.section import Line, Picture, Section, column, grouped, tabulate
from aiayn.results.record import Measured, Record, Rows
from aiayn.results.results import Results
from aiayn.training.record import counts_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from aiayn.models.protocol import Seq2Seq

TITLE = "Training cost: how far can it be trusted?"
CHECKED_LENGTHS = 24, 28  # They need no padding, which torch would count.
RATE_ERROR = 2  # the factor by which an assumed rate might be off

# The paper's own runs (sections 5.1 and 5.2).
PAPER_SECONDS = {BASE: 12 * 3_600, BIG: 3.5 * 86_400}
PAPER_GPUS = 8
P100_GFLOPS = 9_500
PAPER_BATCH_TOKENS = 25_000
PAPER_VOCABULARY = 37_000
ASSUMED_LENGTH = 30  # of a sentence, which it does not give


def measure(results: Results) -> Measured:
    ours = [_our_line(results, record) for record in results.systems]
    papers = [_papers_line(row) for row in PAPER_SECONDS]
    metrics = {
        f"{line['run']}/{key}": line[key]
        for line in ours
        for key in ("counted", "estimated", "torch_over_counted")
        if line[key] is not None
    }
    return Measured({"cost": [*ours, *papers], "cost-ratios": _ratios()}, metrics)


def torch_over_counted(model: Seq2Seq) -> float:
    """For one pair's forward and backward pass. Ours is scaled from shorter forward passes."""
    from torch.utils.flop_counter import FlopCounterMode

    from aiayn.training.flops import countable, one_pass, training_flops

    with countable(), FlopCounterMode(display=False) as counter:
        one_pass(model, *CHECKED_LENGTHS).sum().backward()
    return counter.get_total_flops() / training_flops(model, counts_of(1, *CHECKED_LENGTHS))


@cache
def _torch_over_counted_for(shape: ModelSettings, vocab_size: int) -> float | None:
    from aiayn.training.flops import model_to_count

    if shape.own_class:  # A user's model is code, which a report must not run.
        return None
    return torch_over_counted(model_to_count(shape, vocab_size))


def _our_line(results: Results, record: Record) -> Line:
    training = record.training
    runtime = training["runtime"]
    devices_a_rank = 1 if runtime["matmul_backend"] == "cuda" else runtime["threads"]
    costs = _costs(
        counted=training["flops"],
        check=_torch_over_counted_for(record.run.training.model, training["vocab_size"]),
        seconds=training["seconds"],
        devices=runtime["ranks"] * devices_a_rank,
        gflops=results.plan.studies.assumed_gflops,
    )
    conditions = results.conditions(record.pair)
    return {"run": record.name, **costs, "ours": True, "conditions": conditions}


def _papers_line(row: str) -> Line:
    from aiayn.models.build import build_shell
    from aiayn.training.flops import model_to_count, training_flops

    theirs = paper_rows()[row]
    shape = ModelSettings(**{key: theirs.settings[key] for key in ("N", "d_model", "d_ff", "h")})
    pairs = theirs.steps * PAPER_BATCH_TOKENS // ASSUMED_LENGTH
    seen = counts_of(pairs, ASSUMED_LENGTH, ASSUMED_LENGTH)
    one_layer = build_shell(replace(shape, N=1), PAPER_VOCABULARY)  # All its layers are alike.
    costs = _costs(
        counted=training_flops(model_to_count(shape, PAPER_VOCABULARY), seen),
        check=torch_over_counted(one_layer),
        seconds=PAPER_SECONDS[row],
        devices=PAPER_GPUS,
        gflops=P100_GFLOPS,
    )
    conditions = "our count for the paper's shape and time"
    return {"run": f"the paper's {row}", **costs, "ours": False, "conditions": conditions}


def _costs(counted: int, check: float | None, seconds: float, devices: int, gflops: float) -> Line:
    estimated = seconds * devices * gflops * 1e9
    return {
        "counted": float(counted),
        "torch_over_counted": check,
        "seconds": seconds,
        "devices": devices,
        "assumed_gflops": gflops,
        "estimated": estimated,
        "estimated_over_counted": estimated / counted,
    }


def _ratios() -> Rows:
    """Each earlier system's printed cost over the base Transformer's and the big one's."""
    systems = paper_systems()
    lines = []
    for pair in PAPER_PAIRS:
        for name, system in systems.items():
            if system.kind == "transformer" or pair not in system.flops:
                continue
            for row, transformer in ((BASE, PAPER_BASE), (BIG, PAPER_BIG)):
                ratio = system.flops[pair] / systems[transformer].flops[pair]
                lines.append(
                    {
                        "pair": pair,
                        "system": name,
                        "transformer": row,
                        "ratio": ratio,
                        "one_low": ratio / RATE_ERROR,
                        "one_high": ratio * RATE_ERROR,
                        "both_low": ratio / RATE_ERROR**2,
                        "both_high": ratio * RATE_ERROR**2,
                        "conditions": "from the paper's figures: WMT14",
                    }
                )
    return lines


_RUN_CELLS = {
    "Run": "{run}",
    "Counted": "{counted:.1e}",
    "Seconds": "{seconds:,.0f}",
    "Devices": "{devices:d}",
    "GFLOP/s": "{assumed_gflops:,g}",
    "Estimated": "{estimated:.1e}",
    "Estimated ÷ counted": "{estimated_over_counted:.1f}",
}
_RATIO_CELLS = {
    "Pair": "{pair}",
    "Earlier system": "{system}",
    "÷ base": "{to_base:.1f}",
    "÷ big": "{ratio:.2f}",
    "One rate off": "{one_low:.2f} to {one_high:.2f}",
    "Both rates off": "{both_low:.2f} to {both_high:.2f}",
}
_RATIO_CAPTION = (
    "The paper's figures: each earlier system's estimated cost over the Transformer's. The last "
    "two columns show where the ratio to big could lie if one assumed rate, or both, were off by a "
    "factor of two."
)
_PAPER_CAPTION = (
    "Training FLOPs of the paper's runs, counted for its shapes and estimated from its times."
)


def section(measured: Measured, results: Results) -> Section:
    conditions = results.conditions()
    runs = measured.tables["cost"]
    ours = [line for line in runs if line["ours"]]
    papers = [line for line in runs if not line["ours"]]
    ratios = grouped(measured.tables["cost-ratios"], "transformer")
    side_by_side = [
        {**to_big, "to_base": to_base["ratio"]}
        for to_base, to_big in zip(ratios[BASE], ratios[BIG], strict=True)
    ]
    caption = (
        f"Training FLOPs of our runs ({conditions}), counted and estimated. The estimate is made "
        "as in the paper: time × devices × an assumed rate."
    )
    checks = [line["torch_over_counted"] for line in runs if line["torch_over_counted"]]
    method = (
        "On one sentence pair, with plain attention and no window, torch's FLOP counter gives "
        f"{min(checks):.3f} to {max(checks):.3f} times our count. A device is a GPU or a CPU "
        f"thread. The count for the paper's shapes takes {PAPER_VOCABULARY:,} subword tokens, and "
        f"full batches of sentences that we assume to be {ASSUMED_LENGTH} tokens long."
    )
    return Section(
        "cost",
        TITLE,
        findings=[
            _overestimate(ours, "our runs"),
            _overestimate(papers, "the paper's own two"),
            *(_comparisons_won(row, lines) for row, lines in ratios.items()),
        ],
        tables=[
            tabulate(caption, ours, _RUN_CELLS),
            tabulate(_PAPER_CAPTION, papers, _RUN_CELLS),
            tabulate(_RATIO_CAPTION, side_by_side, _RATIO_CELLS),
        ],
        pictures=[Picture("cost", TITLE, lambda: _figure(runs, ratios[BIG], conditions))],
        csv=measured.tables,
        conditions=conditions,
        method=method,
    )


def _overestimate(runs: Rows, whose: str) -> str:
    factors = column(runs, "estimated_over_counted")
    return (
        f"For {whose}, time × rate gives {min(factors):.1f} to {max(factors):.1f} times the "
        "counted FLOPs."
    )


def _comparisons_won(row: str, ratios: Rows) -> str:
    def won(key: str) -> int:
        return sum(line[key] > 1 for line in ratios)

    return (
        f"As printed, the {row} Transformer is cheaper in {won('ratio')} of {len(ratios)} "
        f"comparisons; {won('one_low')} survive one rate being off by a factor of two, and "
        f"{won('both_low')} survive both."
    )


def _figure(runs: Rows, ratios: Rows, conditions: str) -> Figure:
    figure = new_figure(height=4)
    left, right = figure.subplots(1, 2, width_ratios=(2, 3))

    colours = [OURS if line["ours"] else PAPER for line in runs]
    bars = left.barh(column(runs, "run"), column(runs, "estimated_over_counted"), color=colours)
    left.bar_label(bars, fmt="{:.1f}", padding=2)
    left.set_title(f"Ours (blue): {conditions}")
    left.set(xlabel="FLOPs: time × rate ÷ counted", xmargin=0.15)

    names = [f"{line['system']}, {line['pair']}" for line in ratios]
    for key, rates, colour in (("both", "both rates", FAINT), ("one", "one rate", PAPER)):
        lows = column(ratios, f"{key}_low")
        highs = column(ratios, f"{key}_high")
        right.hlines(names, lows, highs, colour, linewidth=5, label=f"{rates} off by 2")
    right.plot(column(ratios, "ratio"), names, "o", color="black", markersize=4, label="as printed")
    right.set(title="The paper's figures", xlabel="cost ÷ the big Transformer's", xscale="log")
    right.xaxis.set_major_formatter("{x:g}")
    right.legend(loc="upper right", fontsize=8)

    for axes in (left, right):
        axes.axvline(1, color="black", linewidth=0.8)
        axes.invert_yaxis()
    return figure
