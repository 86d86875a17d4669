"""Table 1, measured: the time and memory of one layer's forward pass over one sequence."""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import pandas as pd
import torch
from matplotlib.figure import Figure
from torch import Tensor, nn
from torch.profiler import ProfilerActivity, profile

from aiayn.base.errors import SettingError, require_at_most
from aiayn.base.progress import Progress
from aiayn.experiment.measured import Measured, Rows
from aiayn.experiment.results import Results
from aiayn.kernels.accelerate import accelerate
from aiayn.models.devices import default_device, device_name, gpu_memory
from aiayn.models.packing import Packed, self_view
from aiayn.models.settings import ModelSettings
from aiayn.models.transformer import MultiHeadAttention
from aiayn.report import printed
from aiayn.report.formats import tabulate
from aiayn.report.section import Section, titled_figure
from aiayn.report.style import COLOURS
from aiayn.studies.study import Study

LENGTHS = [2**power for power in range(4, 13)]
FIT_FROM = 512  # Below this, fixed costs hide the exponent.
HEADS, WINDOW, KERNEL = 8, 16, 3
ATTENTION, RESTRICTED, LINEAR = "self-attention", "restricted", "linear attention"
RIVALS = ("recurrent", "convolutional")
ALONE = " without projections"  # which is all that the paper counts
PAPER_ROWS = (ATTENTION + ALONE, *RIVALS, RESTRICTED + ALONE)  # in its order
LEAST_RUNS, LEAST_SECONDS = 3, 0.05
# A GPU would finish one sequence before its kernels are launched, so it gets a batch of them.
MAX_GPU_SEQUENCES, GPU_BYTES_A_FEATURE = 64, 1 << 20
FUSED_HEAD_MULTIPLE = 8  # A GPU has a fused kernel for heads whose width is a multiple of this.


@dataclass(frozen=True)
class Settings:
    layer_width: int = 512

    def __post_init__(self) -> None:
        require_at_most(4_096, self, "layer_width")
        if self.layer_width < HEADS or self.layer_width % HEADS:
            raise SettingError("layer_width", f"is {self.layer_width}, but must suit {HEADS} heads")


def layers(d: int, device: torch.device) -> dict[str, Callable[[Tensor, Packed], object]]:
    def attention(name: str, window: int | None = None, **changes: Any) -> dict[str, Any]:
        shape = ModelSettings(d_model=d, h=HEADS, d_k=d // HEADS, d_v=d // HEADS, **changes)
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


@torch.inference_mode()
def measure(settings: Settings) -> Measured:
    torch.set_num_threads(1)  # So that the result does not depend on how the pipeline was started.
    torch.backends.cudnn.allow_tf32 = False  # Or the rivals alone would compute below fp32.
    device, width, points = default_device(), settings.layer_width, []
    kinds, count = layers(width, device), _sequences(width, device)
    with Progress("table1", "measurements", len(kinds) * len(LENGTHS)) as progress:
        for n in LENGTHS:  # Lengths outermost, so that a slow spell hits all layers alike.
            x = torch.randn(count * n, width, device=device)
            text = Packed.of([[0] * n] * count, device)
            for name, layer in kinds.items():
                memory = peak_bytes(work := partial(layer, x, text), device) // count
                seconds = _seconds(work, device) / count
                points.append({"layer": name, "length": n, "seconds": seconds, "bytes": memory})
                progress.advance()
    lines = [_summary(name, points) for name in kinds]
    metrics = {f"{line['layer']}/time_exponent": line["time_exponent"] for line in lines}
    how = "one thread" if device.type == "cpu" else f"the mean over a batch of {count}"
    facts: dict[str, Any] = {"device": f"{device_name(device)}, {how}"}
    facts["crossings"] = {
        name: crossing(_column(points, name), [_column(points, rival) for rival in RIVALS])
        for name in (ATTENTION + ALONE, ATTENTION)
    }
    return {
        "tables": {"table1": lines, "table1-points": points},
        "metrics": metrics,
        "facts": facts,
    }


def _sequences(width: int, device: torch.device) -> int:
    if device.type != "cuda":
        return 1
    bytes_each = GPU_BYTES_A_FEATURE * width
    if width // HEADS % FUSED_HEAD_MULTIPLE:  # Plain attention holds a few copies of all scores.
        bytes_each += 4 * torch.float32.itemsize * HEADS * LENGTHS[-1] ** 2
    return min(max(gpu_memory(device) // bytes_each, 1), MAX_GPU_SEQUENCES)


def _column(points: Rows, layer: str, key: str = "seconds") -> list[float]:
    return [point[key] for point in points if point["layer"] == layer]


def _summary(layer: str, points: Rows) -> dict[str, Any]:
    seconds, memory = _column(points, layer), _column(points, layer, "bytes")
    paper = dict(zip(PAPER_ROWS, printed.table(1)["complexity_per_layer"], strict=True)).get(layer)
    return {
        "layer": layer,
        "paper_complexity": paper and paper.replace("*", "·").replace("^2", "²"),
        "paper_exponent": paper and (2 if "n^2" in paper else 1),
        "time_exponent": exponent(seconds),
        "memory_exponent": exponent(memory),
        "ms_at_shortest": 1e3 * seconds[0],
        "ms_at_longest": 1e3 * seconds[-1],
        "mb_at_longest": memory[-1] / 1e6,
    }


def exponent(costs: list[float]) -> float:
    """The slope of log cost against log length."""
    first = LENGTHS.index(FIT_FROM)
    return float(np.polyfit(np.log(LENGTHS[first:]), np.log(costs[first:]), 1)[0])


def crossing(costs: list[float], rivals: list[list[float]]) -> float | None:
    """The length past which `costs` is never again the lowest: 0 if it never is, None if no end."""
    excess = np.log(costs) - np.log(rivals).min(axis=0)
    if excess[-1] <= 0:
        return None
    for (n, below), (m, above) in reversed(list(pairwise(zip(LENGTHS, excess, strict=True)))):
        if below <= 0:
            return float(n * (m / n) ** (below / (below - above)))
    return 0.0


def peak_bytes(work: Callable[[], object], device: torch.device) -> int:
    """The most that torch's allocator held at once for `work`, its result included."""
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
        before = torch.cuda.memory_allocated(device)
        work()
        return torch.cuda.max_memory_allocated(device) - before
    os.environ.setdefault("KINETO_LOG_LEVEL", "6")  # Or it reports each start and stop.
    with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as session:
        work()
    events = session.profiler.kineto_results.events()
    changes = sorted((e.start_ns(), e.nbytes()) for e in events if e.name() == "[memory]")
    return max(accumulate(size for _, size in changes))


def _seconds(work: Callable[[], object], device: torch.device) -> float:
    """The fastest of several runs, since disturbances only ever add time."""
    times: list[float] = []
    while len(times) < LEAST_RUNS or sum(times) < LEAST_SECONDS:
        started = time.perf_counter()
        work()
        if device.type == "cuda":
            torch.cuda.synchronize(device)
        times.append(time.perf_counter() - started)
    return min(times)


DISAGREES_PAST = 0.25  # in the exponent
_METHOD = (
    f"Attention has {HEADS} heads, and the restricted kind sees {WINDOW} positions to either side. "
    "Linear attention (Katharopoulos et al. 2020) is later than the paper. The recurrent layer is "
    f"an LSTM, and the convolution is {KERNEL} wide. Long sequences go through torch's fused "
    "attention, which never holds all its scores, so its memory is linear."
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


def section(settings: Settings, measured: Measured, results: Results) -> Section:
    lines, width = measured["tables"]["table1"], settings.layer_width
    conditions = f"d_model {width}, random input, {measured['facts']['device']}"
    caption = (
        f"One layer's forward pass over one sequence of n positions ({conditions}). Exponents are "
        f"of n, fitted from {FIT_FROM} up."
    )
    findings = [_crossing(*item) for item in measured["facts"]["crossings"].items()]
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
    points, table = (
        pd.DataFrame(measured["tables"]["table1-points"]),
        tabulate(caption, lines, _CELLS),
    )
    return Section(findings, [table], lambda: _figure(points, conditions), conditions, _METHOD)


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


STUDY = Study("Table 1: the cost of a layer, measured", measure, section, Settings, works_on="time")
