"""Counted and estimated FLOPs, and how far the paper's cost ratios can be trusted."""

import pandas as pd
from matplotlib.figure import Figure

from aiayn.metrics.results import Results
from aiayn.reporting.figures import FAINT, OURS, PAPER
from aiayn.reporting.formats import tabulate
from aiayn.reporting.studies.section import Section, titled_figure
from aiayn.studies.record import Rows, Study

_RUN_CELLS = {
    "Run": "{run}",
    "Counted": "{counted:.1e}",
    "Torch's counter ÷ our count": "{torch_over_counted:.4f}",
    "Seconds": "{seconds:,.0f}",
    "Devices": "{devices:d}",
    "Assumed GFLOP/s": "{assumed_gflops:,g}",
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
    "two columns show where the ratio to big could lie if one system's assumed rate, or both, were "
    "off by a factor of two. Above 1, the Transformer is cheaper."
)


def section(study: Study, results: Results) -> Section:
    lines, caveat = study["tables"]["cost"], results.caveat()
    ratios = pd.DataFrame(study["tables"]["cost-ratios"])
    caption = (
        f"Training FLOPs of Table 2's runs ({caveat}) and of the paper's. Counted are the matrix "
        "products; torch's counter checks that on one pair, with plain attention and no window. "
        "Estimated is the paper's way: time × devices × an assumed rate. A device is a GPU or a "
        "CPU thread. The paper's two rows have its printed times, and our count for its shapes, "
        "with 37,000 pieces and full batches of sentences that we assume to be "
        f"{study['facts']['length']} pieces long."
    )
    big = ratios[ratios["transformer"] == "big"]
    both = big.assign(to_base=ratios["ratio"][ratios["transformer"] == "base"].to_numpy())
    tables = [
        tabulate(caption, lines, _RUN_CELLS),
        tabulate(_RATIO_CAPTION, both.to_dict("records"), _RATIO_CELLS),
    ]
    return Section(_findings(lines, ratios), tables, lambda: _figure(lines, big, caveat), caveat)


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
    figure = titled_figure(caveat, height=4)
    left, right = figure.subplots(1, 2, width_ratios=(2, 3))
    runs = pd.DataFrame(lines)
    colours = [OURS if ours else PAPER for ours in runs["ours"]]
    bars = left.barh(runs["run"], runs["estimated_over_counted"], color=colours)
    left.bar_label(bars, fmt="{:.1f}", padding=2)
    left.set(xlabel="FLOPs: time × rate ÷ counted", xmargin=0.15)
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
