"""Table 1, measured: the time and memory of one layer's forward pass over one sequence.

Its section needs no torch, which is slow to import, so the functions that measure import it.
"""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from functools import partial
from itertools import accumulate
from typing import TYPE_CHECKING, Any

import numpy as np

from aiayn.base.progress import Progress
from aiayn.experiment.plan import StudyInputs
from aiayn.experiment.studies import LAYER_HEADS
from aiayn.models.settings import ModelSettings
from aiayn.report.figures import colour_of, titled_figure
from aiayn.report.paper_tables import paper_table
from aiayn.report.section import Line, Picture, Section, column, grouped, tabulate
from aiayn.results.record import Measured, Rows
from aiayn.results.results import Results

if TYPE_CHECKING:
    import torch
    from matplotlib.figure import Figure

    from aiayn.models.packing import Packed

    Layer = Callable[[torch.Tensor, Packed], object]

TITLE = "Table 1: the cost of a layer, measured"
LENGTHS = [2**power for power in range(4, 13)]
FIT_FROM = 512  # Below this, fixed costs hide the exponent.
DISAGREES_PAST = 0.25  # in the exponent
WINDOW = 16
KERNEL = 3
ATTENTION, RESTRICTED, LINEAR = "self-attention", "restricted", "linear attention"
RIVALS = ("recurrent", "convolutional")
ALONE = " without projections"  # which is all that the paper counts
PAPER_ROWS = (ATTENTION + ALONE, *RIVALS, RESTRICTED + ALONE)  # in its order
LEAST_RUNS = 3
LEAST_SECONDS = 0.05
MAX_GPU_SEQUENCES = 64
GPU_BYTES_A_FEATURE = 1 << 20
FUSED_HEAD_MULTIPLE = 8  # A GPU has a fused kernel for heads whose width is a multiple of this.


def measure(inputs: StudyInputs) -> Measured:
    import torch

    from aiayn.models.devices import default_device, device_name, gpu_memory

    torch.set_num_threads(1)  # So that the result does not depend on how the pipeline was started.
    width = inputs.settings["layer_width"]
    device = default_device()
    count = gpu_sequences(width, gpu_memory(device)) if device.type == "cuda" else 1
    with torch.inference_mode():
        points = _points(width, count, device)
    by_layer = grouped(points, "layer")
    lines = [_summary(layer, own) for layer, own in by_layer.items()]
    metrics = {f"{line['layer']}/time_exponent": line["time_exponent"] for line in lines}
    rivals = [column(by_layer[rival], "seconds") for rival in RIVALS]
    crossings = {
        layer: crossing(column(by_layer[layer], "seconds"), rivals)
        for layer in (ATTENTION + ALONE, ATTENTION)
    }
    how = "one thread" if device.type == "cpu" else f"the mean over a batch of {count}"
    facts = {"device": f"{device_name(device)}, {how}", "crossings": crossings}
    return Measured({"table1": lines, "table1-points": points}, metrics, facts)


def gpu_sequences(width: int, memory: int) -> int:
    """A GPU would finish one sequence before its kernels are launched, so it gets a batch."""
    bytes_each = GPU_BYTES_A_FEATURE * width
    if width // LAYER_HEADS % FUSED_HEAD_MULTIPLE:
        score_bytes = LAYER_HEADS * LENGTHS[-1] ** 2 * np.float32().itemsize
        bytes_each += 4 * score_bytes  # Plain attention holds a few copies of all its scores.
    return min(max(memory // bytes_each, 1), MAX_GPU_SEQUENCES)


def _layers(d: int, device: torch.device) -> dict[str, Layer]:
    from torch import nn

    from aiayn.kernels.accelerate import accelerate
    from aiayn.models.packing import self_view
    from aiayn.models.transformer import MultiHeadAttention

    def attention(name: str, window: int | None = None, **changes: Any) -> dict[str, Layer]:
        d_k = d // LAYER_HEADS
        shape = ModelSettings(d_model=d, h=LAYER_HEADS, d_k=d_k, d_v=d_k, **changes)
        block = accelerate(MultiHeadAttention(shape).to(device).eval())
        view = partial(self_view, window=window, causal=False)
        return {
            name + ALONE: lambda x, text: block.heads(x, x, x, view(text)),
            name: lambda x, text: block(x, x, view(text)),
        }

    lstm = nn.LSTM(d, d, batch_first=True, device=device)
    convolution = nn.Conv1d(d, d, KERNEL, padding="same", device=device)
    return {
        **attention(ATTENTION),
        **attention(RESTRICTED, WINDOW),
        **attention(LINEAR, attention="linear"),
        "recurrent": lambda x, text: lstm(x.view(text.count, -1, d)),
        "convolutional": lambda x, text: convolution(x.view(text.count, -1, d).mT),
    }


def _points(width: int, count: int, device: torch.device) -> Rows:
    """Each is for one of `count` sequences that are passed together."""
    import torch

    from aiayn.models.packing import Packed

    layers = _layers(width, device)
    points = []
    with Progress("table1", "measurements", len(layers) * len(LENGTHS)) as progress:
        for n in LENGTHS:  # Lengths outermost, so that a slow spell hits all layers alike.
            x = torch.randn(count * n, width, device=device)
            text = Packed.of([[0] * n] * count, device)
            for name, layer in layers.items():
                work = partial(layer, x, text)
                memory = peak_bytes(work, device) // count
                seconds = _seconds(work, device) / count
                points.append({"layer": name, "length": n, "seconds": seconds, "bytes": memory})
                progress.advance()
    return points


def peak_bytes(work: Callable[[], object], device: torch.device) -> int:
    """The most that torch's allocator held at once for `work`, its result included."""
    import torch
    from torch.profiler import ProfilerActivity, profile

    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
        before = torch.cuda.memory_allocated(device)
        work()
        return torch.cuda.max_memory_allocated(device) - before
    os.environ.setdefault("KINETO_LOG_LEVEL", "6")  # Or it reports each start and stop.
    with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as session:
        work()
    events = session.profiler.kineto_results.events()
    changes = [(event.start_ns(), event.nbytes()) for event in events if event.name() == "[memory]"]
    return max(accumulate(size for _, size in sorted(changes)))


def _seconds(work: Callable[[], object], device: torch.device) -> float:
    """The fastest of several runs, since disturbances only ever add time."""
    import torch

    times: list[float] = []
    while len(times) < LEAST_RUNS or sum(times) < LEAST_SECONDS:
        started = time.perf_counter()
        work()
        if device.type == "cuda":
            torch.cuda.synchronize(device)
        times.append(time.perf_counter() - started)
    return min(times)


def _summary(layer: str, points: Rows) -> Line:
    seconds = column(points, "seconds")
    memory = column(points, "bytes")
    return {
        "layer": layer,
        **_papers_complexity(layer),
        "time_exponent": exponent(seconds),
        "memory_exponent": exponent(memory),
        "ms_at_shortest": 1e3 * seconds[0],
        "ms_at_longest": 1e3 * seconds[-1],
        "mb_at_longest": memory[-1] / 1e6,
    }


def _papers_complexity(layer: str) -> Line:
    if layer not in PAPER_ROWS:
        return {"paper_complexity": None, "paper_exponent": None}
    printed = paper_table(1)[PAPER_ROWS.index(layer)]["complexity_per_layer"]
    return {
        "paper_complexity": printed.replace("*", "·").replace("^2", "²"),
        "paper_exponent": 2 if "n^2" in printed else 1,
    }


def exponent(costs: list[float]) -> float:
    """The slope of log cost against log length."""
    first = LENGTHS.index(FIT_FROM)
    slope, _ = np.polyfit(np.log(LENGTHS[first:]), np.log(costs[first:]), deg=1)
    return float(slope)


def crossing(costs: list[float], rivals: list[list[float]]) -> float | None:
    """The length past which `costs` is never again the lowest: 0 if it never is, None if no end."""
    excess = np.log(costs) - np.log(rivals).min(axis=0)
    cheapest = np.flatnonzero(excess <= 0)
    if not len(cheapest):
        return 0.0
    last = cheapest[-1]
    if last == len(LENGTHS) - 1:
        return None
    around = slice(last, last + 2)
    return float(np.exp(np.interp(0, excess[around], np.log(LENGTHS[around]))))


_METHOD = (
    f"Attention has {LAYER_HEADS} heads, and the restricted kind sees {WINDOW} positions to either "
    "side. Linear attention (Katharopoulos et al. 2020) is later than the paper. The recurrent "
    f"layer is an LSTM, and the convolution is {KERNEL} wide. Long sequences go through torch's "
    "fused attention, which never holds all its scores, so its memory is linear."
)
_CELLS = {
    "Layer": "{layer}",
    "Paper's complexity": "{paper_complexity}",
    "Our time exponent": "{time_exponent:.2f}",
    "Our memory exponent": "{memory_exponent:.2f}",
    f"ms at {LENGTHS[0]}": "{ms_at_shortest:.2f}",
    f"ms at {LENGTHS[-1]:,}": "{ms_at_longest:.1f}",
    f"MB at {LENGTHS[-1]:,}": "{mb_at_longest:.1f}",
}


def section(measured: Measured, results: Results) -> Section:
    lines = measured.tables["table1"]
    points = measured.tables["table1-points"]
    width = results.plan.studies.layer_width
    conditions = f"d_model {width}, random input, {measured.facts['device']}"
    caption = (
        f"One layer's forward pass over one sequence of n positions ({conditions}). Exponents are "
        f"of n, fitted from {FIT_FROM} up."
    )
    findings = [_crossing_text(layer, n) for layer, n in measured.facts["crossings"].items()]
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
    return Section(
        "table1",
        TITLE,
        findings=findings,
        tables=[tabulate(caption, lines, _CELLS)],
        pictures=[Picture("table1", TITLE, lambda: _figure(points, conditions))],
        csv=measured.tables,
        conditions=conditions,
        method=_METHOD,
    )


def _crossing_text(layer: str, length: float | None) -> str:
    name = layer.capitalize()
    if not layer.endswith(ALONE):
        name += " with its projections"
    if length is None:
        return f"{name} is still the cheapest at {LENGTHS[-1]:,} positions."
    if length == 0:
        return f"{name} is not the cheapest at any length from {LENGTHS[0]} up."
    rounded = float(f"{length:.2g}")
    return f"{name} stops being the cheapest at about {rounded:,.0f} positions."


def _figure(points: Rows, conditions: str) -> Figure:
    figure = titled_figure(conditions, height=4)
    times, memory = figure.subplots(1, 2)
    by_layer = grouped(points, "layer")
    kinds = list(dict.fromkeys(layer.removesuffix(ALONE) for layer in by_layer))
    for layer, own in by_layer.items():
        style = {
            "color": colour_of(kinds.index(layer.removesuffix(ALONE))),
            "linestyle": "--" if layer.endswith(ALONE) else "-",
            "marker": ".",
        }
        lengths = column(own, "length")
        times.loglog(lengths, [1e3 * point["seconds"] for point in own], label=layer, **style)
        memory.loglog(lengths, [point["bytes"] / 1e6 for point in own], **style)
    for axes, label in ((times, "milliseconds"), (memory, "peak MB")):
        axes.set(xlabel="positions", ylabel=label)
        axes.set_xticks(LENGTHS, map(str, LENGTHS))
        axes.set_xticks([], minor=True)
        axes.yaxis.set_major_formatter("{x:g}")
    times.legend()
    return figure
