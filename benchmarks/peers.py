"""Measure this project beside its peers on the CPU. docs/performance.md gives the method."""

import argparse
import tempfile
from pathlib import Path
from typing import Any

import pandas as pd
from contest import Entrant, contest
from sacrebleu import corpus_bleu
from shapes import SHAPES

from aiayn.base import paths
from aiayn.base.errors import clean_exit
from aiayn.base.files import write_text
from aiayn.base.origin import processor
from aiayn.base.resources import cores
from aiayn.corpus.lines import read_lines
from aiayn.corpus.prepare import prepare_corpus, read_split, split_files
from aiayn.corpus.settings import CorpusSettings
from aiayn.data.encoded import encode_split
from aiayn.data.prepare import prepare_data
from aiayn.data.settings import SubwordSettings
from aiayn.data.vocabulary import Vocabulary
from aiayn.export.folder import export_model
from aiayn.kernels.matmul import has_bf16
from aiayn.models.folder import load_description

SOCKEYE_LOSSES = ("mxnet", "fairseq", "torch")  # its three ways to smooth labels
PAIR, VOCAB_SIZE = "en-de", 4_000
TRAIN = {"batch_tokens": 2_000, "micro_batch_tokens": 5_000, "vocab_size": VOCAB_SIZE}
DECODE = {"beam_size": 4, "output_tokens": 25, "batch_sentences": 64, "warm_up_steps": 1}
TRANSLATE = {"beam_size": 4, "batch_sentences": 64, "warm_up_steps": 1}
TASKS: dict[tuple[str, str], dict[str, int]] = {
    ("train", "small"): TRAIN | {"warm_up_steps": 8, "steps": 10, "turns": 11},
    ("train", "base"): TRAIN | {"warm_up_steps": 3, "steps": 2, "turns": 5},
    ("train", "trained"): TRAIN | {"warm_up_steps": 8, "steps": 10, "turns": 3},
    ("decode", "small"): DECODE | {"vocab_size": VOCAB_SIZE, "steps": 4, "turns": 3},
    ("decode", "base"): DECODE | {"vocab_size": 32_000, "steps": 1, "turns": 5},
    ("translate", "trained"): TRANSLATE | {"steps": 1, "turns": 5},
}


def prepare(folder: Path) -> None:
    """Our encoded corpus, and for the peers the same tokens as text."""
    prepare_corpus(PAIR, CorpusSettings("multi30k"), folder, paths.downloads())
    prepare_data(PAIR, SubwordSettings(VOCAB_SIZE), folder, folder)
    write_ids(folder, PAIR, Vocabulary.load(folder))


def prepare_trained(model: Path, folder: Path) -> dict[str, Any]:
    """The same in a model's own languages and vocabulary, and its export for CTranslate2."""
    about, export = load_description(model), folder / "export"
    export_model(model, "ctranslate2", export, int8=False)
    prepare_corpus(about.pair, CorpusSettings("multi30k"), folder, paths.downloads())
    encode_split(read_split(folder, about.pair, "train"), about.vocabulary, folder, "train")
    write_ids(folder, about.pair, about.vocabulary)
    text, references = split_files(folder, about.pair, "test")
    files = {"model": model, "data": folder, "export": export}
    files |= {"text": text, "references": references}
    shape = {key: getattr(about.settings, key) for key in SHAPES["small"]}
    return shape | {"vocab_size": len(about.vocabulary)} | {k: str(v) for k, v in files.items()}


def write_ids(folder: Path, pair: str, vocabulary: Vocabulary) -> None:
    for split in ("train", "test"):
        for side, path in zip(("source", "target"), split_files(folder, pair, split), strict=True):
            lines = (" ".join(map(str, ids)) for ids in vocabulary.encode([*read_lines(path)]))
            write_text(folder / f"{split}.{side}", "".join(f"{line}\n" for line in lines))


def entrants(task: str, python: str, threads: int) -> list[Entrant]:
    ours = [Entrant("aiayn", f"{task}_aiayn")]
    if task == "train":
        return [
            *ours,
            *([Entrant("aiayn", "train_aiayn", "bf16")] if has_bf16() else []),
            *(Entrant("sockeye", "train_sockeye", "fp32", loss, python) for loss in SOCKEYE_LOSSES),
            Entrant("eole", "train_eole", python=python),
            Entrant("torch", "train_torch", python=python),
            *(Entrant("peak", "matmul", setting=library) for library in ("mkl", "onednn")),
        ]
    uses = ("threads", "workers") if threads > 1 else ("threads",)
    settings = [f"{library} {use}" for library in ("mkl", "onednn") for use in uses]
    script = f"{task}_ctranslate2"
    transformers = Entrant("transformers", "decode_transformers", python=python)
    return [
        *ours,
        Entrant("aiayn", f"{task}_aiayn", "int8"),
        *([transformers] if task == "decode" else []),
        *(Entrant("ctranslate2", script, "fp32", setting, python) for setting in settings),
        Entrant("ctranslate2", script, "int8", f"onednn {uses[-1]}", python),
    ]


def measure(
    task: str, shape: str, spec: dict[str, Any], threads: int, arguments: argparse.Namespace
) -> list[Any]:
    spec = TASKS[task, shape] | spec | {"threads": threads}
    systems = entrants(task, arguments.python, threads)
    results = contest(f"{task} {shape}", spec, systems, arguments.turns or spec["turns"])
    peak = max((r.median("gflops") for r in results if r.entrant.system == "peak"), default=0)
    rows = []
    for result in results:
        if result.entrant.system != "peak":
            row = {"task": task, "shape": shape, **result.figures()}
            if result.median("gflops") and result.entrant.precision == "fp32" and shape in SHAPES:
                row["peak_gflops"] = round(peak)
                row["share_of_peak"] = round(result.median("gflops") / peak, 2)
            if outputs := result.turns[-1]["outputs"]:
                references = [*read_lines(Path(spec["references"]))]
                row["sacrebleu"] = round(corpus_bleu(outputs, [references]).score, 2)
            rows.append(row | {"threads": threads, "processor": processor()})
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path, help="a trained model's folder, for two more tasks")
    parser.add_argument("--python", default=".venv-peers/bin/python", help="the peers' Python")
    parser.add_argument("--threads", type=int, default=cores())
    parser.add_argument("--turns", type=int, help="rounds; default: 3 to 11")
    parser.add_argument("--only", nargs="+", choices=[f"{task}-{shape}" for task, shape in TASKS])
    parser.add_argument("--output", type=Path, default=paths.REPORTS / "benchmarks.csv")
    arguments = parser.parse_args()
    if not arguments.model and any(name.endswith("trained") for name in arguments.only or ()):
        parser.error("the tasks with a trained model need --model")
    rows = []
    with clean_exit(), tempfile.TemporaryDirectory() as folder:
        trained = arguments.model and prepare_trained(arguments.model, Path(folder, "trained"))
        prepare(Path(folder))
        for task, shape in TASKS:
            if arguments.only and f"{task}-{shape}" not in arguments.only:
                continue
            if spec := SHAPES[shape] | {"data": folder} if shape in SHAPES else trained:
                counts = {1, arguments.threads} if task == "translate" else {arguments.threads}
                for threads in sorted(counts):
                    rows += measure(task, shape, spec, threads, arguments)
    table = pd.DataFrame(rows)
    write_text(arguments.output, table.to_csv(index=False, float_format="%g"))
    print(table.drop(columns="processor").to_string(index=False, na_rep=""))


if __name__ == "__main__":
    main()
