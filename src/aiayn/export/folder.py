"""What both exports share: the checks, the positions, the vocabulary, and a whole folder."""

import re
import sys
import tempfile
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict
from functools import cache, partial
from pathlib import Path

import torch
from numpy.random import default_rng
from sentencepiece import SentencePieceNormalizer, set_min_log_level
from sentencepiece.sentencepiece_model_pb2 import ModelProto, NormalizerSpec

from aiayn.base import paths
from aiayn.base.errors import UserError
from aiayn.base.files import write_bytes
from aiayn.corpus.lines import normalize
from aiayn.data.vocabulary import EOS, Vocabulary
from aiayn.decoding.batch import forced_scores
from aiayn.decoding.ensemble import stored_search
from aiayn.export.ctranslate import (
    CTRANSLATE2_CHOICES,
    ctranslate2_scores,
    write_ctranslate2,
    write_options,
)
from aiayn.export.marian import MARIAN_CHOICES, marian_scores, write_marian
from aiayn.models.folder import folder_named, load_description, load_model
from aiayn.models.settings import ModelSettings
from aiayn.models.transformer import Transformer

# An output may be longer than the model's longest input, and these formats hold a finite table.
EXTRA_POSITIONS = 1_024
CHECKED_TOKENS = 40
_SIZES = ("N", "decoder_N", "d_model", "d_ff", "h", "d_k", "d_v", "max_positions")
_ANY_VALUE = (*_SIZES, "dropout", "attention_dropout")
_CHOICES: dict[str, Mapping[str, Sequence[str]]] = {
    "ctranslate2": CTRANSLATE2_CHOICES,
    "transformers": MARIAN_CHOICES,
}
_WEIGHTS = (
    r"embedding|positions\.table|(en|de)coder\.\d+\.((self|cross)_attention\.W_[QKVO]\.weight"
    r"|(feed_forward\.W_[12]|after_(self|cross|feed_forward)\.norm)\.(weight|bias))"
)
_CURE = "Use `aiayn translate` for it."


@torch.no_grad()
def export_model(folder: Path, target: str, out: Path, int8: bool = False) -> None:
    if out.exists() and not (out.is_dir() and not any(out.iterdir())):
        raise UserError(f"{out} exists and is not an empty folder. Remove it, or name another.")
    folder = folder_named(folder)
    _require_known(folder, load_description(folder).settings, target)
    model, description = load_model(folder)
    assert isinstance(model, Transformer)
    search = stored_search(folder, description)
    _require_known_weights(folder, model, target)
    positions = model.settings.max_positions + EXTRA_POSITIONS
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=out) as temporary:
        scratch = Path(temporary)
        if target == "transformers":
            write_marian(model, description, search, positions, scratch)
            for name in ("source.spm", "target.spm"):
                _write_vocabulary(description.vocabulary, scratch, name)
            _require_same(folder, model, partial(marian_scores, scratch))
        else:
            write_ctranslate2(model, description, positions, scratch, int8=False)
            _write_vocabulary(description.vocabulary, scratch)
            _require_same(folder, model, partial(ctranslate2_scores, scratch))
            if int8:  # Its rounding would hide a small fault, so the check is of fp32.
                write_ctranslate2(model, description, positions, scratch, int8=True)
            write_options(description, search, scratch)
        for path in scratch.iterdir():
            path.rename(out / path.name)


def _require_known(folder: Path, s: ModelSettings, target: str) -> None:
    if obstacle := _obstacle(s, target):
        able = [other for other in _CHOICES if not _obstacle(s, other)]
        cure = f"Export it with `--format {able[0]}`." if able else _CURE
        raise UserError(f"{folder} has {obstacle}. {cure}")


def _obstacle(s: ModelSettings, target: str) -> str | None:
    """Any setting that the target does not list must have the paper's value."""
    papers = asdict(ModelSettings())
    for key, value in asdict(s).items():
        if key not in _ANY_VALUE and value not in _CHOICES[target].get(key, [papers[key]]):
            return f"{key}: {value}, which the export to {target} cannot hold"
    if not s.h * s.d_k == s.h * s.d_v == s.d_model:
        return (
            f"h·d_k = {s.h * s.d_k} and h·d_v = {s.h * s.d_v}, but in {target}'s Transformer both "
            f"are d_model, which is {s.d_model}"
        )
    return None


def _require_known_weights(folder: Path, model: Transformer, target: str) -> None:
    """Someone may have edited the model's code."""
    known = [_WEIGHTS]
    if model.settings.norm == "pre":
        known.append(r"after_(en|de)coder\.(weight|bias)")
    if model.settings.activation == "swiglu":
        known.append(r"(en|de)coder\.\d+\.feed_forward\.W_3\.weight")
    for name in model.state_dict():
        if not re.fullmatch("|".join(known), name):
            raise UserError(f"{folder} has {name}, which {target}'s Transformer lacks. {_CURE}")


def _require_same(
    folder: Path, model: Transformer, scores: Callable[[list[int], list[int]], list[float]]
) -> None:
    """`scores` gives each target token's log-probability from the files that were written."""
    shape = 2, min(CHECKED_TOKENS, model.settings.max_positions - 1)
    source, target = default_rng(0).integers(EOS + 1, len(model.embedding), shape).tolist()
    ours = forced_scores(model, [source], [target])
    theirs = torch.tensor(scores(source, target))
    if not torch.allclose(ours, theirs, rtol=1e-3, atol=2e-3):
        raise UserError(
            f"{folder} is not exported, since the export scores a token up to "
            f"{(ours - theirs).abs().max():.2g} away from the model. Its code is no longer the "
            f"paper's Transformer. {_CURE}"
        )


def _write_vocabulary(vocabulary: Vocabulary, out: Path, name: str = paths.VOCABULARY) -> None:
    """A vocabulary file that normalises its input, as other libraries hand it raw text."""
    vocabulary.save(out, name)
    model = ModelProto.FromString((out / name).read_bytes())
    model.normalizer_spec.name = "user_defined"
    model.normalizer_spec.precompiled_charsmap = _compiled_rules()
    write_bytes(out / name, model.SerializeToString())


@cache
def _compiled_rules() -> bytes:
    set_min_log_level(2)  # errors alone
    lines = (f"{_in_hex(old)}\t{_in_hex(new)}\n" for old, new in dict(_rules()).items())
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "rules.tsv")
        path.write_text("".join(lines))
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
