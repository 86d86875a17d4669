"""Table 1, measured, beside the paper's complexities."""

import pandas as pd
from matplotlib.figure import Figure

from aiayn.metrics.results import Results
from aiayn.reporting.figures import COLOURS
from aiayn.reporting.formats import tabulate
from aiayn.reporting.studies.section import Section, titled_figure
from aiayn.studies.layers import ALONE, FIT_FROM, HEADS, KERNEL, LENGTHS, WINDOW
from aiayn.studies.record import Study

DISAGREES_PAST = 0.25  # in the exponent
_CELLS = {
    "Layer": "{layer}",
    "Paper's complexity": "{paper_complexity}",
    "Paper's exponent": "{paper_exponent:d}",
    "Our time exponent": "{time_exponent:.2f}",
    "Our memory exponent": "{memory_exponent:.2f}",
    f"ms at {LENGTHS[0]}": "{ms_at_shortest:.2f}",
    f"ms at {LENGTHS[-1]:,}": "{ms_at_longest:.1f}",
    f"MB at {LENGTHS[-1]:,}": "{mb_at_longest:.1f}",
}


def section(study: Study, results: Results) -> Section:
    lines, width = study["tables"]["table1"], study["settings"]["width"]
    conditions = f"d_model {width}, random input, {study['facts']['device']}"
    caption = (
        f"One layer's forward pass over one sequence of n positions ({conditions}). Exponents are "
        f"of n, fitted from {FIT_FROM} up. Attention has {HEADS} heads, and the restricted kind "
        f"sees {WINDOW} positions to either side. The recurrent layer is an LSTM, and the "
        f"convolution is {KERNEL} wide. Long sequences go through torch's fused attention, which "
        "never holds all its scores, so its memory is linear."
    )
    findings = [_crossing(*item) for item in study["facts"]["crossings"].items()]
    findings.append(
        "The rivals are the recurrent and the convolutional layer. The paper, which counts no "
        f"projections, puts the crossing at n = d_model, here {width}."
    )
    findings += [
        f"The exponent of {line['layer']} is not the paper's, which counts operations and not time."
        for line in lines
        if line["paper_exponent"]
        and abs(line["time_exponent"] - line["paper_exponent"]) > DISAGREES_PAST
    ]
    points, table = pd.DataFrame(study["tables"]["table1-points"]), tabulate(caption, lines, _CELLS)
    return Section(findings, [table], lambda: _figure(points, conditions), conditions)


def _crossing(layer: str, length: float | None) -> str:
    name = layer.capitalize() + " with its projections" * (ALONE not in layer)
    if length is None:
        return f"{name} is still the cheapest at {LENGTHS[-1]:,} positions."
    if not length:
        return f"{name} is not the cheapest at any length from {LENGTHS[0]} up."
    return f"{name} stops being the cheapest at about {float(f'{length:.2g}'):,.0f} positions."


def _figure(points: pd.DataFrame, conditions: str) -> Figure:
    figure = titled_figure(conditions, height=4)
    time, memory = figure.subplots(1, 2)
    kinds = list(dict.fromkeys(points["layer"].str.removesuffix(ALONE)))
    for layer, own in points.groupby("layer", sort=False):
        colour = COLOURS[kinds.index(str(layer).removesuffix(ALONE))]
        style = {"color": colour, "linestyle": "--" if ALONE in str(layer) else "-", "marker": "."}
        time.loglog(own["length"], 1e3 * own["seconds"], label=layer, **style)
        memory.loglog(own["length"], own["bytes"] / 1e6, **style)
    for axes, label in ((time, "milliseconds"), (memory, "peak MB")):
        axes.set(xlabel="positions", ylabel=label)
        axes.set_xticks(LENGTHS, map(str, LENGTHS))
        axes.set_xticks([], minor=True)
        axes.yaxis.set_major_formatter("{x:g}")
    time.legend()
    return figure
