"""The trials' training and dev text, from `AIAYN_MIRROR`. No test set is read."""

import gzip
import lzma
import os
from pathlib import Path

import sentencepiece
from settings import Trial

from aiayn.corpus.lines import normalize
from aiayn.data.encoded import encode_split
from aiayn.data.subwords import SubwordSettings, learn_vocabulary
from aiayn.data.vocabulary import FILE_NAME, Vocabulary

PAIRS = {"multi30k": "en-de", "europarl": "en-fr"}
FILES = {
    ("multi30k", "train"): ("train.en.gz", "train.de.gz"),
    ("multi30k", "dev"): ("val.en.gz", "val.de.gz"),
    ("europarl", "train"): ("europarl-v7.fr-en.500k.en.xz", "europarl-v7.fr-en.500k.fr.xz"),
    ("europarl", "dev"): ("newstest2013.eng", "newstest2013.fra"),
}
MAX_LENGTH, SAMPLE_PAIRS = 100, 100_000
SEGMENTATIONS = 30  # of the training text under subword dropout, which epochs then repeat


def read(corpus: str, split: str) -> list[tuple[str, str]]:
    sides = []
    for name in FILES[corpus, split]:
        path = Path(os.environ["AIAYN_MIRROR"], corpus, name)
        opener = {".gz": gzip.open, ".xz": lzma.open}.get(path.suffix, open)
        with opener(path, "rt", encoding="utf-8", newline="\n") as lines:
            sides.append([normalize(line) for line in lines])
    return [pair for pair in zip(*sides, strict=True) if all(pair)]


class _Sampling(Vocabulary):
    def __init__(self, folder: Path, rate: float) -> None:
        super().__init__((folder / FILE_NAME).read_bytes())
        self._sampler = sentencepiece.SentencePieceProcessor(
            str(folder / FILE_NAME), enable_sampling=True, alpha=rate, nbest_size=-1
        )

    def encode(self, sentences):
        return self._sampler.encode(list(sentences))


def data_name(trial: Trial) -> str:
    return f"{trial.corpus}-{trial.vocab_size}-{trial.subword_dropout}"


def prepare(trial: Trial, folder: Path) -> Path:
    pairs = read(trial.corpus, "train")
    settings = SubwordSettings(trial.vocab_size, SAMPLE_PAIRS, MAX_LENGTH)
    vocabulary = learn_vocabulary(pairs, len(pairs), settings, ())
    vocabulary.save(folder)
    encode_split(read(trial.corpus, "dev"), vocabulary, folder, "dev")
    if trial.subword_dropout:
        pairs, vocabulary = pairs * SEGMENTATIONS, _Sampling(folder, trial.subword_dropout)
    encode_split(pairs, vocabulary, folder, "train", MAX_LENGTH)
    return folder
