"""Treebanks, and trees as the sentences that the parser is trained to write (section 6.3).

Each word stands before the brackets that precede its tag, so the parser has read a word when it
decides what ends and what begins there:

    He (S (NP @PRP sleeps )NP (VP @VBZ . )VP @. </> )S
"""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Literal, NamedTuple

from aiayn.base import paths
from aiayn.base.errors import SettingError, UserError
from aiayn.base.files import locate, write_text
from aiayn.corpus.demo import demo_split
from aiayn.corpus.download import RemoteFile, fetch
from aiayn.corpus.prepare import write_split
from aiayn.corpus.settings import SPLITS, CorpusSettings
from aiayn.corpus.streams import Member, Source
from aiayn.corpus.trees import Bracket, Tree, parse_tree, read_trees
from aiayn.data.prepare import prepare_data
from aiayn.data.settings import SubwordSettings
from aiayn.data.vocabulary import EOS, Vocabulary

PAIR = "en-tree"
Name = Literal["demo", "sample", "wsj"]
SAMPLE = RemoteFile(
    "treebank/treebank.zip",
    "https://raw.githubusercontent.com/nltk/nltk_data/5db857e6f7df11eabb5e5665836db9ec8df07e28"
    "/packages/corpora/treebank.zip",
    1_740_034,
    "9da92d76c3666cfb6cddeaed0f7e86b344cce0f0928a286d439e555f19c37399",
)
SAMPLE_FILES = {"train": range(1, 160), "dev": range(160, 180), "test": range(180, 200)}
WSJ_SECTIONS = {"train": range(2, 22), "dev": range(22, 23), "test": range(23, 24)}
_WSJ_FILE = re.compile(r"wsj_[0-9]{4}\.mrg(\.gz|\.bz2|\.xz)?", re.IGNORECASE)
_NOT_PARSED = ("-NONE-", "", "TOP", "ROOT")  # traces, and the bracket around a whole tree

OPEN, CLOSE, TAG, END = "(", ")", "@", "</>"
BRACKETS_PER_WORD, SPARE_BRACKETS = 2, 4  # at most; real trees have under one a word


@dataclass(frozen=True)
class Treebank:
    name: Name
    files: dict[str, list[str]]  # by split, if they are the user's

    def read(self, split: str, accepted: Collection[str]) -> Iterator[Tree]:
        if self.name == "demo":
            yield from (parse_tree(sentence.tree) for sentence in demo_split(split))
            return
        sources: list[Source] = [*map(locate, self.files.get(split, []))]
        if self.name == "sample":
            archive = fetch([SAMPLE], paths.downloads(), accepted)
            names = (f"treebank/combined/wsj_{number:04}.mrg" for number in SAMPLE_FILES[split])
            sources = [Member(archive, name) for name in names]
        for source in sources:
            trees = (tree.without(_NOT_PARSED) for tree in read_trees(source) if tree)
            yield from (tree for tree in trees if tree.words)


def find_wsj(folder: str) -> dict[str, list[str]]:
    """The files of the standard sections, however deep in `folder` they lie."""
    key = "treebank_folder"
    named = Path(os.path.expanduser(folder))  # noqa: PTH111
    root = paths.project_root() / named
    if not os.path.isdir(root):  # noqa: PTH112, since pathlib's raises for an overlong name
        raise SettingError(key, f"is {folder!r}, which is not a folder")
    found: dict[int, Path] = {}
    for place, _, names in os.walk(root, followlinks=True):
        for name in filter(_WSJ_FILE.fullmatch, names):
            path = named / Path(place).relative_to(root) / name
            other = found.setdefault(int(name[4:8]), path)
            if other != path:
                raise SettingError(key, f"holds both {other} and {path}. Name a folder with one.")
    sections = {number // 100 for number in found}
    if missing := [f"{n:02}" for ns in WSJ_SECTIONS.values() for n in ns if n not in sections]:
        problem = f"has no files such as wsj_{missing[0]}01.mrg for sections {', '.join(missing)}"
        raise SettingError(key, f"{problem}. Name the Penn Treebank's parsed/mrg/wsj.")
    return {
        split: [str(found[n]) for n in sorted(found) if n // 100 in numbers]
        for split, numbers in WSJ_SECTIONS.items()
    }


def prepare_treebank(
    treebank: Treebank, limits: CorpusSettings, subwords: SubwordSettings, corpus: Path, out: Path
) -> None:
    """Write each split's trees, words and sequences into `corpus`, and encode them into `out`."""
    for split in SPLITS:
        limit = limits.train_limit if split == "train" else limits.eval_limit
        trees = list(islice(treebank.read(split, limits.accept_sha256), limit))
        if not trees:
            raise UserError(f"The treebank has no {split} tree. Check studies.treebank_folder.")
        write_text(corpus / f"{split}.mrg", "".join(f"{tree}\n" for tree in trees))
        pairs = [(" ".join(tree.words), to_sequence(tree)) for tree in trees]
        write_split(pairs, corpus, PAIR, split)
    try:
        prepare_data(PAIR, subwords, corpus, out, symbols_of(stored_trees(corpus, "train")))
    except SettingError as error:
        key = error.key.removeprefix("bpe.")
        raise SettingError(f"parser.{key}", error.problem) from None


def stored_trees(corpus: Path, split: str) -> list[Tree]:
    return [tree.without(["TOP"]) for tree in read_trees(corpus / f"{split}.mrg") if tree]


def to_sequence(tree: Tree) -> str:
    words = [*tree.words, END]
    parts = (
        sign + label if sign else f"{TAG}{label} {words[place + 1]}"
        for sign, label, place in tree.walk()
    )
    return " ".join([words[0], *parts])


def symbols_of(trees: Iterable[Tree]) -> list[str]:
    """Each must be one token."""
    return sorted({END, *((sign or TAG) + label for t in trees for sign, label, _ in t.walk())})


class Symbols:
    def __init__(self, symbols: Sequence[str], vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self.tokens = {s: t for s, [t] in zip(symbols, vocabulary.encode(symbols), strict=True)}
        self.names = {token: symbol for symbol, token in self.tokens.items()}
        self.openings = [token for symbol, token in self.tokens.items() if symbol[0] == OPEN]
        self.tags = [token for symbol, token in self.tokens.items() if symbol[0] == TAG]


class State(NamedTuple):
    forced: tuple[int, ...]  # the rest of the word that is being written
    tags: tuple[str, ...] = ()
    brackets: tuple[Bracket, ...] = ()  # in the order in which they open
    opened: tuple[int, ...] = ()  # the numbers of those that are still open


class TreesOver:
    """A `Constraint`: one well-formed tree with a single root, over exactly these words."""

    def __init__(self, words: Sequence[str], symbols: Symbols) -> None:
        self._words = words
        self._symbols = symbols
        self._spelt = [*map(tuple, symbols.vocabulary.encode(words)), (symbols.tokens[END],)]
        self._most_brackets = BRACKETS_PER_WORD * len(words) + SPARE_BRACKETS
        self.limit = sum(map(len, self._spelt)) + len(words) + 2 * self._most_brackets

    def start(self) -> State:
        return State(self._spelt[0])

    def allowed(self, state: State) -> list[int]:
        if state.forced:
            return [state.forced[0]]
        place = len(state.tags)
        closing = []
        if state.opened and (last := state.brackets[state.opened[-1]]).start < place:
            closing = [self._symbols.tokens[CLOSE + last.label]]
        if place == len(self._words):
            return closing or [EOS]
        openings = self._symbols.openings if len(state.brackets) < self._most_brackets else []
        if not state.opened:
            return openings
        return [*openings, *self._symbols.tags, *(closing if state.opened[1:] else [])]

    def advance(self, state: State, token: int) -> State:
        forced, tags, brackets, opened = state
        if forced:
            return State(forced[1:], tags, brackets, opened)
        symbol = self._symbols.names[token]
        place = len(tags)
        if symbol[0] == TAG:
            return State(self._spelt[place + 1], (*tags, symbol[1:]), brackets, opened)
        if symbol[0] == OPEN:
            new = Bracket(symbol[1:], place, place)
            return State((), tags, (*brackets, new), (*opened, len(brackets)))
        last = opened[-1]
        closed = (*brackets[:last], brackets[last]._replace(end=place), *brackets[last + 1 :])
        return State((), tags, closed, opened[:-1])

    def tree_of(self, tokens: Iterable[int]) -> Tree:
        state = self.start()
        for token in tokens:
            state = self.advance(state, token)
        return Tree(self._words, list(state.tags), list(state.brackets))
