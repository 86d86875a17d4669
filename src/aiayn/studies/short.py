"""The data of the models that never see a long sentence."""

from pathlib import Path

from aiayn.base import paths
from aiayn.base.progress import say
from aiayn.corpus.prepare import read_split
from aiayn.data.encoded import encode_split
from aiayn.studies.record import NothingToMeasure
from aiayn.text.vocabulary import Vocabulary


def prepare_short(pair: str, short_length: int, out: Path) -> None:
    """Encode the short training and dev pairs, with the pair's own vocabulary."""
    vocabulary = Vocabulary.load(paths.ENCODED / pair)
    for split in ("dev", "train"):
        text = read_split(paths.CORPORA / pair, pair, split)
        lengths, longer = encode_split(text, vocabulary, out, split, short_length)
        if not len(lengths):
            raise NothingToMeasure(
                f"No {split} pair has at most {short_length} pieces. Raise studies.short_length."
            )
    vocabulary.save(out)
    say(f"{pair}: {len(lengths):,} short training pairs, without {longer:,} longer ones")
