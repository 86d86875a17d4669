"""Translating a dev or test set with one set of weights, and scoring the result."""

from dataclasses import asdict
from pathlib import Path

from aiayn.base import paths
from aiayn.base.files import file_sha256, write_text
from aiayn.corpus.prepare import read_split
from aiayn.data.encoded import EncodedSplit
from aiayn.decoding.ensemble import Ensemble
from aiayn.decoding.settings import SearchSettings
from aiayn.decoding.translator import Translator
from aiayn.metrics.bleu import score
from aiayn.metrics.record import Evaluation
from aiayn.training.objective import perplexity


def evaluate(weights: Path, split: str, search: SearchSettings, output: Path) -> Evaluation:
    """`weights` lies in a model folder or among checkpoints. The translations go to `output`."""
    ensemble = Ensemble.load([weights.parent], weights)
    [model], pair, vocabulary = ensemble.models, ensemble.pair, ensemble.vocabulary
    text = read_split(paths.CORPORA / pair, pair, split)
    sources, references = zip(*text, strict=True)
    outputs = Translator(ensemble).translate(sources, **asdict(search))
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
