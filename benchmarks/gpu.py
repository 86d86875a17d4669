"""Training speed for the paper's base and big shapes, beside a plain `nn.Transformer` loop.

It runs as the `paper` preset does, on a GPU if there is one, and needs no download. The text is the
demo corpus, two sentences to a line to come near WMT's lengths. The vocabulary is declared as large
as the paper's, since its size is what costs.
"""

import argparse
import tempfile
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

from contest import Entrant, Result, contest, together
from shapes import SHAPES

from aiayn.base.errors import UserError, clean_exit
from aiayn.base.files import write_text
from aiayn.base.resources import cores
from aiayn.corpus.demo import demo_split
from aiayn.data.encoded import encode_split
from aiayn.data.vocabulary import Vocabulary
from aiayn.models.devices import default_device, device_name, fastest_precision

TURNS = 3
SHARERS = (1, 2, 4, 8, 12)  # runs on one card, each of which also needs a core
SHARER_STEPS = 10  # for each of --steps, since a small model's are short
SCRIPTS = {"aiayn": "train_aiayn", "nn.Transformer": "train_torch"}

Line = dict[str, Any]


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=["base", "big"])
    parser.add_argument("--batch-tokens", type=int, default=25_000)
    parser.add_argument("--micro-batch-tokens", type=int, help="default: as many as fit")
    parser.add_argument("--steps", type=int, default=15, help="in the warm-up, and in each turn")
    parser.add_argument("--compile", action=argparse.BooleanOptionalAction, default=True)


def prepare(folder: Path) -> None:
    """Our encoded corpus, and for the plain loop the same ids as text."""
    texts = [sentence.text for sentence in demo_split("train")]
    pairs = [(f"{a['en']} {b['en']}", f"{a['de']} {b['de']}") for a, b in pairwise(texts)]
    vocabulary = Vocabulary.learn((text for pair in pairs for text in pair), 1_000)
    encode_split(pairs, vocabulary, folder, "train")
    for name, side in zip(("source", "target"), zip(*pairs, strict=True), strict=True):
        lines = (" ".join(map(str, ids)) for ids in vocabulary.encode(side))
        write_text(folder / f"train.{name}", "".join(f"{line}\n" for line in lines))


def measure(arguments: argparse.Namespace) -> Iterator[Line]:
    """The systems run one after the other, since a card cannot hold them all at once."""
    device = default_device()
    precision, settings = fastest_precision(device), ["eager", "compiled"][: 1 + arguments.compile]
    options = ("batch_tokens", "micro_batch_tokens", "steps")
    task = {key: getattr(arguments, key) for key in options} | {"warm_up_steps": arguments.steps}
    task |= {"vocab_size": 37_000, "gpu": device.type == "cuda", "threads": cores()}
    [matmul] = contest("peak", task, [Entrant("matmul", "matmul", precision)], TURNS)
    peak = matmul.median("gflops") / 1e3
    with tempfile.TemporaryDirectory() as folder:
        prepare(Path(folder))
        for shape in arguments.shapes:
            own_task, gflops_a_token = task | SHAPES[shape] | {"data": folder}, 0.0
            for system, setting in [
                (system, setting) for system in SCRIPTS for setting in settings
            ]:
                line = {
                    "shape": shape,
                    "system": system,
                    "setting": setting,
                    "precision": precision,
                }
                entrant = Entrant(system, SCRIPTS[system], precision, setting)
                try:
                    [result] = contest(shape, own_task, [entrant], TURNS)
                except UserError as error:  # The plain loop may not fit a card that ours does.
                    yield line | {"error": str(error)}
                    continue
                # Both systems get our count, which leaves padding out.
                gflops_a_token = gflops_a_token or _gflops_a_token(result)
                yield line | _figures(result, gflops_a_token, peak)


def measure_sharing(arguments: argparse.Namespace) -> dict[int, int]:
    """The tokens a second of several runs at once, each of the `multi30k` preset's size."""
    device = default_device()
    task = SHAPES["small"] | {"vocab_size": 4_000, "gpu": device.type == "cuda", "threads": 1}
    task |= {"batch_tokens": 1_000, "micro_batch_tokens": None}
    task |= {"warm_up_steps": arguments.steps, "steps": SHARER_STEPS * arguments.steps}
    entrant = Entrant("aiayn", SCRIPTS["aiayn"], fastest_precision(device))
    with tempfile.TemporaryDirectory() as folder:
        prepare(Path(folder))
        counts = [count for count in SHARERS if count <= cores()]
        speeds = together(task | {"data": folder}, entrant, counts)
    return {count: round(speed) for count, speed in speeds.items()}


def _gflops_a_token(result: Result) -> float:
    return result.turns[0]["gflops"] / result.turns[0]["per_second"]


def _figures(result: Result, gflops_a_token: float, peak: float) -> Line:
    tflops = result.median("per_second") * gflops_a_token / 1e3
    return result.figures() | {
        "tflops": round(tflops, 3),
        "peak_tflops": round(peak, 3),
        "share_of_peak": round(tflops / peak, 3),
        "warm_up_seconds": round(result.warm_up_seconds, 1),
    }


def describe(line: Line) -> str:
    title = "{shape}, {system}, {precision}, {setting}".format(**line)
    if "error" in line:
        return f"{title}: {line['error']}"
    figures = "{per_second:,.0f} tokens/s, {tflops:.2f} TFLOP/s, {share_of_peak:.0%} of the peak"
    return f"{title}: {figures.format(**line)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_options(parser)
    arguments = parser.parse_args()
    with clean_exit():
        print(device_name(default_device()))
        for line in measure(arguments):
            print(describe(line), flush=True)


if __name__ == "__main__":
    main()
