"""From a pair's clean text to its vocabulary and its encoded training and dev sets."""

from pathlib import Path
from typing import TypedDict

from aiayn.base.errors import SettingError
from aiayn.corpus.lines import read_pairs
from aiayn.corpus.prepare import split_files
from aiayn.data.encoded import encode_split
from aiayn.text.learn import SubwordSettings, learn_vocabulary


class EncodingRecord(TypedDict):
    vocab_size: int
    pairs: int
    too_long: int
    source_tokens: int
    target_tokens: int


def prepare_data(pair: str, settings: SubwordSettings, corpus: Path, out: Path) -> EncodingRecord:
    train, dev = split_files(corpus, pair, "train"), split_files(corpus, pair, "dev")
    try:
        vocabulary = learn_vocabulary(*train, settings)
    except SettingError as error:
        raise SettingError(f"bpe.{error.key}, as set for {pair},", error.problem) from None
    limit = settings.max_length
    lengths, too_long = encode_split(read_pairs(*train), vocabulary, out, "train", limit)
    if not len(lengths):
        problem = f"is {limit}, which drops all {too_long:,} training pairs. Raise it."
        raise SettingError(f"bpe.max_length, as set for {pair},", problem)
    encode_split(read_pairs(*dev), vocabulary, out, "dev")
    vocabulary.save(out)
    return {
        "vocab_size": len(vocabulary),
        "pairs": len(lengths),
        "too_long": too_long,
        "source_tokens": int(lengths[:, 0].sum()),
        "target_tokens": int(lengths[:, 1].sum()),
    }
