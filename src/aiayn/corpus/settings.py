"""Which text a pair is trained on, and how to read it."""

import re
from dataclasses import dataclass
from typing import Literal, get_args

from aiayn.base.errors import SettingError, require_at_least
from aiayn.base.settings import setting
from aiayn.corpus.catalogue import find_dataset
from aiayn.corpus.encodings import Charset

USER_FILES = "files"  # the dataset that is the user's own
EVALUATED = ("dev", "test")
SPLITS = ("train", *EVALUATED)
EXTRA = "extra"  # It has files as a split has, and its pairs join the training text.
Filter = Literal["duplicates", "copies", "length_ratio"]
FILTERS: tuple[Filter, ...] = get_args(Filter)  # in the order in which they work
_PAIR = re.compile(r"([A-Za-z][A-Za-z0-9_]{0,19})-([A-Za-z][A-Za-z0-9_]{0,19})")


@dataclass(frozen=True)
class CorpusSettings:
    dataset: str = setting(
        "demo",
        "demo-tiny, demo, multi30k, europarl, wmt14, or files for your text",
        "See [Corpora](corpora.md), and [the demo corpus](choices.md#the-demo-corpus)",
    )
    train_limit: int | None = setting(None, "use only the first so many training pairs; null: all")
    eval_limit: int | None = setting(
        None, "the same for the dev and test sets", "The report says that they were cut"
    )
    accept_sha256: tuple[str, ...] = setting(
        (),
        "hashes to accept for downloads that differ from our records",
        "See [Downloads](corpora.md#downloads)",
    )
    train_files: tuple[str, ...] = setting(
        (),
        "your own text: tables, or aligned files two by two",
        "See [Your own text](corpora.md#your-own-text)",
    )
    dev_files: tuple[str, ...] = setting((), "your dev set; []: held out of the training text")
    test_files: tuple[str, ...] = setting((), "the same for the test set")
    test_sets: dict[str, tuple[str, ...]] | None = setting(
        None,
        "further test sets by name, as {news: [news.en, news.de]}",
        "See [Test sets](corpora.md#test-sets)",
    )
    extra_files: tuple[str, ...] = setting(
        (),
        "further text for training alone, with any dataset",
        "See [Further training text](corpora.md#further-training-text)",
    )
    filters: tuple[Filter, ...] = setting(
        (), "drop such training pairs", "See [Filters](corpora.md#filters)"
    )
    held_out: int = setting(
        1_000,
        "pairs in a held-out set, and at most a tenth of the text",
        "It is [drawn once](corpora.md#held-out-sets)",
    )
    split_seed: int = setting(1, "decides which pairs are held out")
    encoding: str | None = setting(
        None,
        "of your own files; null: detected",
        "See [how files are read](corpora.md#encodings-delimiters-and-headers)",
    )
    columns: tuple[str | int, ...] = setting((), "a table's source and target; []: detected")
    delimiter: str | None = setting(None, "one sign, or tab; null: detected")
    quotes: Literal["csv", "text"] | None = setting(
        None, "null: detected; or say whether quotes enclose cells"
    )
    check_alignment: bool = setting(
        True,
        "refuse files whose sides are shifted or swapped",
        "See [how that is found](corpora.md#shifted-and-swapped-sides)",
    )

    def __post_init__(self) -> None:
        find_dataset(self.dataset)
        require_at_least(1, self, "train_limit", "eval_limit", "held_out")
        if self.dataset == USER_FILES and not self.train_files:
            raise SettingError("train_files", "is empty. Name a table, or two aligned files.")
        if self.dataset != USER_FILES and any(map(self.files, self.splits)):
            problem = f"is {self.dataset}, so the files named are not read. Set it to {USER_FILES}"
            raise SettingError("dataset", f"{problem}, or add training text as extra_files.")
        for name, files in (self.test_sets or {}).items():
            if not (re.fullmatch(r"[a-z0-9_-]{1,32}", name) and files):
                problem = f"has {name!r}, but needs files, and a name of a to z, digits, _ and -"
                raise SettingError("test_sets", problem)
        if self.columns and (len(self.columns) != 2 or self.columns[0] == self.columns[1]):
            problem = f"is {list(self.columns)}, but must name two columns: source, then target"
            raise SettingError("columns", problem)
        if any(isinstance(column, int) and column < 1 for column in self.columns):
            raise SettingError("columns", f"is {list(self.columns)}, but columns count from 1")
        if self.separator is not None and not re.fullmatch(r'[^"\r\n\w ]', self.separator):
            raise SettingError("delimiter", f"is {self.delimiter!r}, but must be one sign, or tab")
        Charset(encoding=self.encoding)

    @property
    def separator(self) -> str | None:
        return "\t" if self.delimiter in ("tab", r"\t") else self.delimiter

    @property
    def more_tests(self) -> dict[str, str]:
        """The names of the test sets besides `test`, by their splits."""
        named = {f"test-{name}": name for name in self.test_sets or {}}
        return find_dataset(self.dataset).more_tests | named

    @property
    def splits(self) -> list[str]:
        return [*SPLITS, *self.more_tests]

    @property
    def held_out_splits(self) -> list[str]:
        """The dev and test sets for which no file is named."""
        return [
            split for split in EVALUATED if self.dataset == USER_FILES and not self.files(split)
        ]

    @property
    def named_files(self) -> dict[str, tuple[str, ...]]:
        """All the user's own, by the splits that have any, and under EXTRA."""
        return {split: files for split in (*self.splits, EXTRA) if (files := self.files(split))}

    @property
    def is_private(self) -> bool:
        """A model can give its training text back word for word, whatever it is to translate."""
        return bool(self.named_files)

    def files(self, split: str) -> tuple[str, ...]:
        if split not in (*SPLITS, EXTRA):
            return tuple((self.test_sets or {}).get(split.removeprefix("test-"), ()))
        return tuple(getattr(self, f"{split}_files"))


def languages_of(pair: str) -> tuple[str, str]:
    found = _PAIR.fullmatch(pair)
    if not found or found[1].lower() == found[2].lower():
        raise SettingError(
            "pairs",
            f"has {pair!r}, but a pair is two different codes of letters, digits and _, "
            "as in en-de or pt_BR-en",
        )
    return found[1], found[2]
