"""One sentencepiece BPE vocabulary for both languages of a pair (section 5.1)."""

import io
import re
from collections.abc import Iterable, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any, Self

import sentencepiece

from aiayn.base import paths
from aiayn.base.errors import SettingError, UserError
from aiayn.base.files import write_bytes

UNK, BOS, EOS = 0, 1, 2  # There is no padding token: batches are packed.
MAX_SENTENCE_BYTES = 4_192  # Sentencepiece leaves out longer ones, and fails if that is all.


class Vocabulary:
    def __init__(self, serialized: bytes) -> None:
        self._serialized = serialized
        self._processor = sentencepiece.SentencePieceProcessor(model_proto=serialized)

    @classmethod
    def learn(
        cls,
        sentences: Iterable[str],
        size: int,
        whole_words: Sequence[str] = (),
        exact: bool = True,
    ) -> Self:
        """Learn `size` tokens, or unless `exact` at most so many.

        Rare and unseen characters are spelt in bytes, so none is lost.
        """
        # Through memory both ways: given paths, sentencepiece would record them in the model.
        model = io.BytesIO()
        # An option that is given is recorded in the model, even at its default.
        limit: dict[str, Any] = {} if exact else {"hard_vocab_limit": False}
        try:
            sentencepiece.SentencePieceTrainer.train(
                sentence_iterator=map(_within_limit, sentences),
                model_writer=model,
                model_type="bpe",
                vocab_size=size,
                byte_fallback=True,
                user_defined_symbols=[f"▁{word}" for word in whole_words],
                character_coverage=0.9999,
                normalization_rule_name="identity",
                unk_id=UNK,
                bos_id=BOS,
                eos_id=EOS,
                minloglevel=2,
                **limit,
            )
        except (RuntimeError, ValueError) as error:
            if most := re.search(r"value <= (\d+)", str(error)):
                problem = f"is {size}, but the training text gives at most {most[1]} tokens"
            elif least := re.search(r"required_chars\. \d+ vs (\d+)", str(error)):
                problem = f"is {size}, but bytes and characters alone need {least[1]} tokens"
            else:
                raise
            raise SettingError("vocab_size", f"{problem}. That size works.") from None
        return cls(model.getvalue())

    @classmethod
    def load(cls, folder: Path) -> Self:
        path = folder / paths.VOCABULARY
        try:
            if serialized := path.read_bytes():
                return cls(serialized)
        except (OSError, RuntimeError, ValueError):
            pass
        raise UserError(f"{path} is missing or damaged. Restore it or make it again.")

    def save(self, folder: Path, name: str = paths.VOCABULARY) -> None:
        write_bytes(folder / name, self._serialized)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Vocabulary) and self._serialized == other._serialized

    def __len__(self) -> int:
        return int(self._processor.get_piece_size())

    def encode(self, sentences: Sequence[str]) -> list[list[int]]:
        """The tokens of each sentence, without EOS."""
        return list(self._processor.encode(list(sentences)))

    def decode(self, tokens: Sequence[int]) -> str:
        """The text of some tokens. It is one line, whatever bytes they spell."""
        return " ".join(self._processor.decode(list(tokens)).replace("▁", " ").split())

    def tokens(self) -> list[str]:
        """As sentencepiece spells them, by id."""
        return list(self._processor.id_to_piece(list(range(len(self)))))

    def characters(self) -> set[str]:
        """Those that need not be spelt in bytes."""
        return {token for token in self.tokens() if len(token) == 1} | {" "}

    def starts_word(self, token: int) -> bool:
        return self._processor.id_to_piece(token).startswith("▁")

    def maybe_invisible(self) -> list[int]:
        """The tokens that show nothing, and the bytes, which may be part of some kind of space."""
        return [t for t in range(len(self)) if self._processor.is_byte(t) or not self.decode([t])]

    def labels(self, tokens: Sequence[int]) -> list[str]:
        """Each token as readable text. A dot marks one that continues a word."""
        labels: list[str] = []
        for are_bytes, group in groupby(tokens, self._processor.is_byte):
            run = list(group)
            if are_bytes:  # Each byte is labelled with the character that it is part of.
                spelt = bytes(int(self._processor.id_to_piece(p)[1:-1], 16) for p in run)
                for sign in spelt.decode(errors="surrogateescape"):
                    encoded = sign.encode(errors="surrogateescape")
                    labels += [f"·{encoded.decode(errors='replace')}"] * len(encoded)
            else:
                for token in run:
                    text = self.decode([token]) or "␣"
                    labels.append(text if self.starts_word(token) else f"·{text}")
        return labels


def _within_limit(sentence: str) -> str:
    return sentence.encode()[:MAX_SENTENCE_BYTES].decode(errors="ignore")
