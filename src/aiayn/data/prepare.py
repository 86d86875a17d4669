"""From a pair's clean text to its vocabulary and its encoded training and dev sets."""

from collections.abc import Sequence
from pathlib import Path
from typing import TypedDict

from aiayn.base.errors import SettingError, UserError
from aiayn.base.progress import warn
from aiayn.corpus.prepare import read_split
from aiayn.data.encoded import MAX_SCORED_PIECES, encode_split
from aiayn.data.subwords import SubwordSettings, learn_vocabulary
from aiayn.data.vocabulary import Vocabulary


class EncodingRecord(TypedDict):
    vocab_size: int
    pairs: int
    too_long: int
    source_tokens: int
    target_tokens: int


def prepare_data(
    pair: str,
    settings: SubwordSettings,
    corpus: Path,
    out: Path,
    whole_words: Sequence[str] = (),
    vocabulary: Vocabulary | None = None,
) -> EncodingRecord:
    """A vocabulary is learnt, unless one is given."""
    try:
        if not vocabulary:
            count = sum(1 for _ in read_split(corpus, pair, "train"))
            text = read_split(corpus, pair, "train")
            vocabulary = learn_vocabulary(text, count, settings, whole_words)
    except SettingError as error:
        raise error.under("bpe", pair) from None
    limit, train = settings.max_length, read_split(corpus, pair, "train")
    lengths, too_long = encode_split(train, vocabulary, out, "train", limit)
    if not len(lengths):
        problem = f"is {limit}, which drops all {too_long:,} training pairs. Raise it."
        raise SettingError("bpe.max_length", problem, pair)
    dev = read_split(corpus, pair, "dev")
    dev_lengths, left_out = encode_split(dev, vocabulary, out, "dev", MAX_SCORED_PIECES)
    if left_out:
        problem = (
            f"{left_out:,} {pair} dev pair(s) have over {MAX_SCORED_PIECES:,} tokens on a side"
        )
        if not len(dev_lengths):
            raise UserError(f"All {problem}. Give each sentence a line of its own.")
        warn(f"{problem}, and are left out of perplexity.")
    vocabulary.save(out)
    return {
        "vocab_size": len(vocabulary),
        "pairs": len(lengths),
        "too_long": too_long,
        "source_tokens": int(lengths[:, 0].sum()),
        "target_tokens": int(lengths[:, 1].sum()),
    }
