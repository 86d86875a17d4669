"""Translating a dev or test set with one set of weights, and scoring the result."""

from dataclasses import asdict
from pathlib import Path

from aiayn.base import paths
from aiayn.base.files import file_sha256, write_text
from aiayn.corpus.lines import read_pairs
from aiayn.corpus.prepare import split_files
from aiayn.data.encoded import EncodedSplit
from aiayn.decoding.settings import SearchSettings
from aiayn.decoding.translator import Translator
from aiayn.metrics.bleu import score
from aiayn.metrics.record import Evaluation
from aiayn.model.folder import load_model
from aiayn.model.hardware import default_device
from aiayn.training.objective import perplexity


def evaluate(weights: Path, split: str, search: SearchSettings, output: Path) -> Evaluation:
    """`weights` lies in a model folder or among checkpoints. The translations go to `output`."""
    model, description = load_model(weights.parent, weights)
    model.to(default_device())
    pair, vocabulary = description.pair, description.vocabulary
    text = read_pairs(*split_files(paths.CORPORA / pair, pair, split))
    sources, references = zip(*text, strict=True)
    outputs = Translator(model, vocabulary).translate(sources, **asdict(search))
    write_text(output, "".join(f"{line}\n" for line in outputs))
    ppl = None
    if split == "dev":
        ppl = perplexity(model, EncodedSplit(paths.ENCODED / pair, split, len(vocabulary)))
    return {
        "split": split,
        "weights_sha256": file_sha256(weights),
        "scores": score(outputs, references, language=pair.split("-")[1]),
        "ppl": ppl,
    }
