"""Target tokens a second for the paper's base and big shapes, on a GPU if there is one.

It needs no download: the text is the demo corpus, two sentences to a line to come near WMT's
lengths. The vocabulary is declared as large as the paper's, since its size is what costs.
"""

import argparse
import tempfile
from itertools import pairwise, product
from pathlib import Path

import torch
from contest import Entrant, contest
from shapes import SHAPES

from aiayn.base.errors import clean_exit
from aiayn.base.origin import cores, processor
from aiayn.corpus.demo.generate import demo_split
from aiayn.data.encoded import encode_split
from aiayn.text.vocabulary import Vocabulary

TURNS = 3


def prepare(folder: Path) -> None:
    texts = [sentence.text for sentence in demo_split("train")]
    pairs = [(f"{a['en']} {b['en']}", f"{a['de']} {b['de']}") for a, b in pairwise(texts)]
    vocabulary = Vocabulary.learn((text for pair in pairs for text in pair), 1_000)
    encode_split(pairs, vocabulary, folder, "train")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=["base", "big"])
    parser.add_argument("--batch-tokens", type=int, default=25_000)
    parser.add_argument("--micro-batch-tokens", type=int, default=25_000)
    parser.add_argument("--steps", type=int, default=10, help="in the warm-up, and in each turn")
    parser.add_argument("--compile", action=argparse.BooleanOptionalAction, default=True)
    arguments = parser.parse_args()
    device, precision = processor(), "fp32"
    if torch.cuda.is_available():
        device = torch.cuda.get_device_name()
        precision = "bf16" if torch.cuda.is_bf16_supported(False) else "fp16"
    with clean_exit(), tempfile.TemporaryDirectory() as folder:
        prepare(Path(folder))
        task = vars(arguments) | {"data": folder, "gpu": True, "threads": cores()}
        task |= {"vocab_size": 37_000, "warm_up_steps": arguments.steps}
        settings = ["eager", "compiled"] if arguments.compile else ["eager"]
        for shape, setting in product(arguments.shapes, settings):
            ours = Entrant("aiayn", "train_aiayn", precision, setting)
            [result] = contest(shape, task | SHAPES[shape], [ours], TURNS)
            speed, tflops = result.median("per_second"), result.median("gflops") / 1000
            figures = f"{speed:,.0f} tokens/s, {tflops:.2f} TFLOP/s"
            print(f"{shape}, {precision}, {setting}, {device}: {figures}")


if __name__ == "__main__":
    main()
