"""A vocabulary file that normalises its input, since other libraries hand it text as it stands."""

import sys
import tempfile
import unicodedata
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from sentencepiece import SentencePieceNormalizer, set_min_log_level

from aiayn.base.files import write_bytes
from aiayn.corpus.lines import normalize
from aiayn.data.vocabulary import FILE_NAME, Vocabulary


def write_normalizing(vocabulary: Vocabulary, out: Path, name: str = FILE_NAME) -> None:
    from sentencepiece.sentencepiece_model_pb2 import ModelProto

    vocabulary.save(out, name)
    model = ModelProto.FromString((out / name).read_bytes())
    model.normalizer_spec.name = "user_defined"
    model.normalizer_spec.precompiled_charsmap = _compiled_rules()
    write_bytes(out / name, model.SerializeToString())


@cache
def _compiled_rules() -> bytes:
    from sentencepiece.sentencepiece_model_pb2 import NormalizerSpec

    set_min_log_level(2)  # errors alone
    lines = (f"{_in_hex(old)}\t{_in_hex(new)}\n" for old, new in dict(_rules()).items())
    with tempfile.TemporaryDirectory() as scratch:
        (path := Path(scratch, "rules.tsv")).write_text("".join(lines))
        spec = SentencePieceNormalizer(rule_tsv=str(path)).serialized_normalizer_spec()
    return NormalizerSpec.FromString(spec).precompiled_charsmap


def _rules() -> Iterator[tuple[str, str]]:
    """What `normalize` does to each character, whether that comes composed or decomposed."""
    for character in map(chr, range(1, sys.maxunicode + 1)):
        if character.isspace() and character != " ":
            yield character, " "
        elif (decomposed := unicodedata.normalize("NFD", character)) != character:
            forms = (character, decomposed)
            yield from ((form, normalize(form)) for form in forms if normalize(form) != form)
    yield "\ufeff", ""


def _in_hex(text: str) -> str:
    return " ".join(f"{ord(character):X}" for character in text)
