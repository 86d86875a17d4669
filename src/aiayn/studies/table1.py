"""Table 1, measured: the time and memory of one layer's forward pass over one sequence."""

import os
import time
from collections.abc import Callable
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import torch
from torch.profiler import ProfilerActivity, profile

from aiayn.base.progress import Progress
from aiayn.compute.gpus import gpu_memory
from aiayn.compute.hardware import default_device, device_name
from aiayn.model.packing import Packed
from aiayn.studies import printed
from aiayn.studies.layers import ALONE, ATTENTION, FIT_FROM, LENGTHS, PAPER_ROWS, RIVALS, layers
from aiayn.studies.record import Rows, Study

LEAST_RUNS, LEAST_SECONDS = 3, 0.05
# A GPU would finish one sequence before its kernels are launched, so it gets a batch of them.
MAX_GPU_SEQUENCES, GPU_BYTES_A_FEATURE = 64, 1 << 20


@torch.inference_mode()
def measure_table1(width: int) -> Study:
    torch.set_num_threads(1)  # So that the result does not depend on how the pipeline was started.
    torch.backends.cudnn.allow_tf32 = False  # Or the rivals alone would compute below fp32.
    device, points = default_device(), []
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
    return min(max(gpu_memory(device) // (GPU_BYTES_A_FEATURE * width), 1), MAX_GPU_SEQUENCES)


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
