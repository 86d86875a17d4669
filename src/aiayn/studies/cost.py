"""Counted FLOPs beside the paper's way of estimating them: time × devices × an assumed rate."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from torch.utils.flop_counter import FlopCounterMode

from aiayn.base.errors import SettingError
from aiayn.experiment.measured import Measured, Rows
from aiayn.experiment.results import Results, Run
from aiayn.models.build import build_shell
from aiayn.models.protocol import Seq2Seq
from aiayn.models.settings import ModelSettings
from aiayn.report import printed
from aiayn.report.formats import tabulate
from aiayn.report.section import Section
from aiayn.report.style import FAINT, OURS, PAPER
from aiayn.studies.study import Study
from aiayn.training.flops import countable, model_to_count, one_pass, training_flops
from aiayn.training.record import counts_of

CHECKED_LENGTHS = 24, 28  # They need no padding, which torch would count.
RATE_ERROR = 2
# The paper's own runs (sections 5.1 and 5.2). It does not give a sentence's length.
_P100_GFLOPS, _GPUS, _TOKENS, _PIECES, _ASSUMED_LENGTH = 9_500, 8, 25_000, 37_000, 30
_PAPER_SECONDS = {"base": 12 * 3_600, "big": 3.5 * 86_400}


@dataclass(frozen=True)
class Settings:
    assumed_gflops: float = 9_500.0  # of one GPU, or of one CPU thread

    def __post_init__(self) -> None:
        if self.assumed_gflops <= 0:
            raise SettingError("assumed_gflops", f"is {self.assumed_gflops}, but must be above 0")


def measure(settings: Settings, results: Results) -> Measured:
    ours: Rows = [
        _ours(run, settings.assumed_gflops) | {"ours": True, "conditions": results.caveat(run.pair)}
        for run in results.systems
    ]
    papers = [
        _papers(row) | {"ours": False, "conditions": "our count for the paper's shape and time"}
        for row in _PAPER_SECONDS
    ]
    keys = ("counted", "estimated", "torch_over_counted")
    metrics = {
        f"{line['run']}/{key}": line[key] for line in ours for key in keys if line[key] is not None
    }
    tables = {"cost": ours + papers, "cost-ratios": _ratios()}
    return {"tables": tables, "metrics": metrics, "facts": {"length": _ASSUMED_LENGTH}}


def torch_over_counted(model: Seq2Seq) -> float:
    """For one pair's forward and backward pass. Ours is scaled from shorter forward passes."""
    with countable(), FlopCounterMode(display=False) as counter:
        one_pass(model, *CHECKED_LENGTHS).sum().backward()
    return counter.get_total_flops() / training_flops(model, counts_of(1, *CHECKED_LENGTHS))


@cache
def _check(shape: ModelSettings, vocab_size: int) -> float:
    return torch_over_counted(model_to_count(shape, vocab_size))


def _ours(run: Run, gflops: float) -> dict[str, Any]:
    record, runtime = run.training, run.training["runtime"]
    devices = runtime["ranks"] * (1 if runtime["matmul_backend"] == "cuda" else runtime["threads"])
    shape = run.trained_with.model  # A user's own is code, which a report must not run.
    check = None if shape.own_class else _check(shape, record["vocab_size"])
    return _line(run.name, run.flops, check, record["seconds"], devices, gflops)


def _papers(row: str) -> dict[str, Any]:
    theirs = printed.table3().to_dict("index")[row]
    shape = ModelSettings(**{key: theirs[key] for key in ("N", "d_model", "d_ff", "h")})
    pairs = theirs["train_steps"] * _TOKENS // _ASSUMED_LENGTH
    seen = counts_of(pairs, _ASSUMED_LENGTH, _ASSUMED_LENGTH)
    counted = training_flops(model_to_count(shape, _PIECES), seen)
    check = torch_over_counted(build_shell(replace(shape, N=1), _PIECES))  # All layers are alike.
    return _line(f"the paper's {row}", counted, check, _PAPER_SECONDS[row], _GPUS, _P100_GFLOPS)


def _line(
    run: str, counted: int, check: float | None, seconds: float, devices: int, gflops: float
) -> dict[str, Any]:
    estimated = seconds * devices * gflops * 1e9
    line = {"run": run, "counted": float(counted), "torch_over_counted": check, "seconds": seconds}
    line |= {"devices": devices, "assumed_gflops": gflops, "estimated": estimated}
    return line | {"estimated_over_counted": estimated / counted}


def _ratios() -> Rows:
    """Each earlier system's printed cost over the big Transformer's and the base's."""
    systems, lines = printed.table2(), []
    earlier, (base, big) = systems.iloc[:-2], systems["flops_en_de"].iloc[-2:]
    for pair in printed.PAIRS:
        costs = earlier.set_index("model")[f"flops_{pair.replace('-', '_')}"].dropna()
        for model, cost in costs.items():
            for name, transformer in (("base", base), ("big", big)):
                ratio = cost / transformer
                line = {"pair": pair, "system": model, "transformer": name, "ratio": ratio}
                for off, factor in (("one", RATE_ERROR), ("both", RATE_ERROR**2)):
                    line |= {f"{off}_low": ratio / factor, f"{off}_high": ratio * factor}
                lines.append(line | {"conditions": "from the paper's figures: WMT14"})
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


def section(_: Settings, measured: Measured, results: Results) -> Section:
    lines, caveat = measured["tables"]["cost"], results.caveat()
    ratios = pd.DataFrame(measured["tables"]["cost-ratios"])
    caption = (
        f"Training FLOPs of our runs ({caveat}), counted and estimated. The estimate is made as in "
        "the paper: time × devices × an assumed rate."
    )
    checks = [line["torch_over_counted"] for line in lines if line["torch_over_counted"]]
    method = (
        "On one sentence pair, with plain attention and no window, torch's FLOP counter gives "
        f"{min(checks):.3f} to {max(checks):.3f} times our count. A device is a GPU or a CPU "
        "thread. The count for the paper's shapes takes "
        f"{_PIECES:,} subword tokens, and full batches of sentences that we assume to be "
        f"{measured['facts']['length']} tokens long."
    )
    big = ratios[ratios["transformer"] == "big"]
    both = big.assign(to_base=ratios["ratio"][ratios["transformer"] == "base"].to_numpy())
    tables = [
        tabulate(caption, (line for line in lines if line["ours"]), _RUN_CELLS),
        tabulate(_PAPER_CAPTION, (line for line in lines if not line["ours"]), _RUN_CELLS),
        tabulate(_RATIO_CAPTION, both.to_dict("records"), _RATIO_CELLS),
    ]
    findings = _findings(lines, ratios)
    return Section(findings, tables, lambda: _figure(lines, big, caveat), caveat, method)


def _findings(lines: Rows, ratios: pd.DataFrame) -> list[str]:
    findings = []
    for ours, whose in ((True, "our runs"), (False, "the paper's own two")):
        factors = [line["estimated_over_counted"] for line in lines if line["ours"] == ours]
        findings.append(
            f"For {whose}, time × rate gives {min(factors):.1f} to {max(factors):.1f} times the "
            "counted FLOPs."
        )
    for name, own in ratios.groupby("transformer", sort=False):
        printed, one, both = ((own[key] > 1).sum() for key in ("ratio", "one_low", "both_low"))
        findings.append(
            f"As printed, the {name} Transformer is cheaper in {printed} of {len(own)} comparisons;"
            f" {one} survive one rate being off by a factor of two, and {both} survive both."
        )
    return findings


def _figure(lines: Rows, big: pd.DataFrame, caveat: str) -> Figure:
    figure = Figure(figsize=(10, 4), layout="constrained")
    left, right = figure.subplots(1, 2, width_ratios=(2, 3))
    runs = pd.DataFrame(lines)
    colours = [OURS if ours else PAPER for ours in runs["ours"]]
    bars = left.barh(runs["run"], runs["estimated_over_counted"], color=colours)
    left.bar_label(bars, fmt="{:.1f}", padding=2)
    left.set(title=f"Ours (blue): {caveat}", xlabel="FLOPs: time × rate ÷ counted", xmargin=0.15)
    names = big["system"] + ", " + big["pair"]
    for off, colour in (("both", FAINT), ("one", PAPER)):
        label = f"{off} rate{'s' * (off == 'both')} off by 2"
        right.hlines(names, big[f"{off}_low"], big[f"{off}_high"], colour, linewidth=5, label=label)
    right.plot(big["ratio"], names, "o", color="black", markersize=4, label="as printed")
    right.set(title="The paper's figures", xlabel="cost ÷ the big Transformer's", xscale="log")
    right.xaxis.set_major_formatter("{x:g}")
    right.legend(loc="upper right", fontsize=8)
    for axes in (left, right):
        axes.axvline(1, color="black", linewidth=0.8)
        axes.invert_yaxis()
    return figure


STUDY = Study("Training cost: how far can it be trusted?", measure, section, Settings)
