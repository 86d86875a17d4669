"""The right-branching baseline, which knows nothing of a sentence but its length."""

from collections import Counter
from collections.abc import Iterable, Iterator

from aiayn.corpus.trees import Bracket, Tree
from aiayn.scoring.evalb import COLLINS


def right_branching(training: Iterable[Tree], sentences: Iterable[Tree]) -> Iterator[Tree]:
    """A bracket from each word but the last to the end, passing over punctuation.

    The whole sentence, its last two words and all in between each get the label that such brackets
    most often have in `training`.
    """
    counts: Counter[tuple[str, str]] = Counter()
    for tree in (tree.without(COLLINS.deleted) for tree in training):
        length = len(tree.words)
        counts.update((_role(b.start, length), b.label) for b in tree.brackets if b.end == length)
    labels = dict(kind for kind, _ in reversed(counts.most_common()))
    for tree in (tree.without(COLLINS.deleted) for tree in sentences):
        length = len(tree.words)
        starts = range(max(length - 1, 1))
        brackets = [Bracket(labels.get(_role(at, length), "S"), at, length) for at in starts]
        yield Tree(tree.words, tree.tags, brackets)


def _role(start: int, length: int) -> str:
    return "whole" if start == 0 else "last two" if start == length - 2 else "between"
