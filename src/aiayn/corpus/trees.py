"""Trees in Penn Treebank brackets. A tree is flat, so no depth of nesting is too deep."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, compress
from typing import NamedTuple

from aiayn.base.errors import UserError
from aiayn.corpus.encodings import DETECTED, Charset
from aiayn.corpus.lines import read_lines
from aiayn.corpus.streams import Source

# A word with its tag, an opening bracket with its label, a closing one, or stray text.
_TOKEN = re.compile(r"\( ?([^ ()]+) ([^ ()]+) ?\)|\( ?([^ ()]*)|(\))|[^ ()]+")
_NOTICE = "*x*"  # starts the lines of copyright in the treebank's own files


class Bracket(NamedTuple):
    label: str
    start: int
    end: int  # one past its last word


@dataclass(frozen=True)
class Tree:
    words: Sequence[str]
    tags: Sequence[str]
    brackets: Sequence[Bracket]  # in the order in which they open

    def without(self, labels: Collection[str]) -> "Tree":
        """Drop the words and brackets with these labels, and labels' additions, such as -SBJ-1."""
        kept = [tag not in labels for tag in self.tags]
        place = [0, *accumulate(kept)]
        moved = (
            Bracket(re.split("[-=]", label)[0], place[start], place[end])
            for label, start, end in self.brackets
        )
        brackets = [b for b in moved if b.start < b.end and b.label not in labels]
        return Tree([*compress(self.words, kept)], [*compress(self.tags, kept)], brackets)

    def walk(self) -> Iterator[tuple[str, str, int]]:
        """From left to right: "(" or ")" with a label, or "" with a tag, and the word's number."""
        waiting = list(reversed(self.brackets))
        opened = []
        for place, tag in enumerate(self.tags):
            while waiting and waiting[-1].start == place:
                opened.append(waiting.pop())
                yield "(", opened[-1].label, place
            yield "", tag, place
            while opened and opened[-1].end == place + 1:
                yield ")", opened.pop().label, place

    def __str__(self) -> str:
        forms = {"(": " ({0}", "": " ({0} {1})", ")": ")"}
        parts = (forms[sign].format(label, self.words[at]) for sign, label, at in self.walk())
        return f"(TOP{''.join(parts)})"


def read_trees(source: Source, charset: Charset = DETECTED) -> list[Tree | None]:
    """One tree a line, as EVALB has them, with None for a blank line. Or trees over many lines."""
    numbered = enumerate(read_lines(source, charset), start=1)
    lines = [(number, line) for number, line in numbered if not line.startswith(_NOTICE)]
    if any(line.count("(") != line.count(")") for _, line in lines):
        return list(_trees(lines, source))
    return [next(_trees([line], source), None) for line in lines]


def parse_tree(text: str) -> Tree:
    return next(_trees([(1, text)], "the tree"))


def _trees(lines: Iterable[tuple[int, str]], name: object) -> Iterator[Tree]:
    """A tree ends with the first line at whose end no bracket is open."""
    words, tags = [], []
    first = 0  # the line on which the tree starts
    brackets: list[Bracket] = []
    opened: list[int] = []
    for number, line in lines:
        first = first if opened else number
        for token in _TOKEN.finditer(line):
            tag, word, label, closing = token.groups()
            if word:
                tags.append(tag)
                words.append(word)
            elif label is not None:
                opened.append(len(brackets))
                brackets.append(Bracket(label, len(words), 0))
            elif closing and opened:
                last = opened.pop()
                brackets[last] = brackets[last]._replace(end=len(words))
            else:
                cause = "closes nothing" if closing else "is not a word with its tag"
                raise UserError(
                    f"{name}, line {number}: {token[0][:40]!r} {cause}. "
                    "A tree looks like (S (NP (PRP It)) (VP (VBZ works)))."
                )
        if (words or brackets) and not opened:
            yield Tree(words, tags, brackets)
            words, tags, brackets = [], [], []
    if opened:
        raise UserError(f"{name}, line {first}: this tree lacks {len(opened)} closing bracket(s).")
