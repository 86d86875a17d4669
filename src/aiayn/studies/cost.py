"""Counted FLOPs beside the paper's way of estimating them: time × devices × an assumed rate."""

from dataclasses import replace
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from aiayn.metrics.flops import training_flops
from aiayn.metrics.results import Run, load_results
from aiayn.model.packing import Packed
from aiayn.model.settings import ModelSettings
from aiayn.model.transformer import Transformer
from aiayn.studies import printed
from aiayn.studies.record import Rows, Study
from aiayn.training.record import tally_of

CHECKED_LENGTHS = 24, 28  # They need no padding, which torch would count.
RATE_ERROR = 2
# The paper's own runs (sections 5.1 and 5.2). It does not give a sentence's length.
_P100_GFLOPS, _GPUS, _TOKENS, _PIECES, _ASSUMED_LENGTH = 9_500, 8, 25_000, 37_000, 30
_PAPER_SECONDS = {"base": 12 * 3_600, "big": 3.5 * 86_400}


def measure_cost(assumed_gflops: float) -> Study:
    results = load_results()
    ours: Rows = [
        _ours(run, assumed_gflops) | {"ours": True, "conditions": results.caveat(run.pair)}
        for run in results.systems
    ]
    papers = [
        _papers(row) | {"ours": False, "conditions": "our count for the paper's shape and time"}
        for row in _PAPER_SECONDS
    ]
    keys = ("counted", "estimated", "torch_over_counted")
    metrics = {f"{line['run']}/{key}": line[key] for line in ours for key in keys}
    tables = {"cost": ours + papers, "cost-ratios": _ratios()}
    return {"tables": tables, "metrics": metrics, "facts": {"length": _ASSUMED_LENGTH}}


def torch_over_counted(shape: ModelSettings, vocab_size: int) -> float:
    """For one pair's forward and backward pass, on tensors that have shapes and no contents.

    Torch's counter takes fused attention for nothing, so this uses the plain kind.
    """
    shape, meta = replace(shape, window=None), torch.device("meta")
    with meta:
        model = Transformer(shape, vocab_size)
    sides = [Packed.of([[0] * length], meta) for length in CHECKED_LENGTHS]
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        model.logits(model(*sides)).sum().backward()
    counted = training_flops(shape, vocab_size, tally_of(1, *CHECKED_LENGTHS))
    return counter.get_total_flops() / counted


def _ours(run: Run, gflops: float) -> dict[str, Any]:
    record, runtime = run.training, run.training["runtime"]
    devices = runtime["ranks"] * (1 if runtime["products"] == "cuda" else runtime["threads"])
    check = torch_over_counted(ModelSettings(**record["settings"]["model"]), record["vocab_size"])
    return _line(run.name, run.flops, check, record["seconds"], devices, gflops)


def _papers(row: str) -> dict[str, Any]:
    theirs = printed.table3().to_dict("index")[row]
    shape = ModelSettings(**{key: theirs[key] for key in ("N", "d_model", "d_ff", "h")})
    pairs = theirs["train_steps"] * _TOKENS // _ASSUMED_LENGTH
    counted = training_flops(shape, _PIECES, tally_of(pairs, _ASSUMED_LENGTH, _ASSUMED_LENGTH))
    check, seconds = torch_over_counted(shape, _PIECES), _PAPER_SECONDS[row]
    return _line(f"the paper's {row}", counted, check, seconds, _GPUS, _P100_GFLOPS)


def _line(
    run: str, counted: int, check: float, seconds: float, devices: int, gflops: float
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
