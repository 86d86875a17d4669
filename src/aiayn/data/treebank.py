"""The treebanks, their splits, and the text that the parser is trained on."""

import os
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Literal

from aiayn.base import paths
from aiayn.base.errors import SettingError, UserError
from aiayn.base.files import locate, write_text
from aiayn.corpus.demo.generate import demo_split
from aiayn.corpus.download import fetch
from aiayn.corpus.prepare import write_split
from aiayn.corpus.settings import SPLITS, CorpusSettings
from aiayn.corpus.streams import Member, Source
from aiayn.corpus.transfer import RemoteFile
from aiayn.corpus.trees import Tree, parse_tree, read_trees
from aiayn.data.prepare import prepare_data
from aiayn.data.subwords import SubwordSettings
from aiayn.data.tree_sequences import symbols_of, to_sequence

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
    key, named = "treebank_folder", Path(os.path.expanduser(folder))  # noqa: PTH111
    root = paths.project_root() / named
    if not os.path.isdir(root):  # noqa: PTH112, since pathlib's raises for an overlong name
        raise SettingError(key, f"is {folder!r}, which is not a folder")
    found: dict[int, Path] = {}
    for place, _, names in os.walk(root, followlinks=True):
        for name in filter(_WSJ_FILE.fullmatch, names):
            path = named / Path(place).relative_to(root) / name
            if (other := found.setdefault(int(name[4:8]), path)) != path:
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
        if not (trees := list(islice(treebank.read(split, limits.accept_sha256), limit))):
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
