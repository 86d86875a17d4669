"""A treebank PCFG with a CKY parser: what a parser's F1 should be set beside.

Each phrase is marked with its parent's label (Johnson 1998). Chains of single phrases are joined,
and long rules are split from the left, remembering one sister. Rare words share their counts with
others of the same shape and ending. NLTK's parser would take minutes for each long sentence.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from aiayn.corpus.trees import Bracket, Tree

RARE = 2  # A word that is seen so often, at most, also counts for its shape.
UNSEEN_ROOT = -50.0  # the log-probability of a root that training lacks


class Symbol(NamedTuple):
    labels: tuple[str, ...]  # the brackets that it stands for, outermost first
    context: str  # a tag, or the parent's label, or for a part of a long rule what it remembers


Node = tuple[Symbol, list["Node"]]
Scores = NDArray[np.float32]


class Pcfg:
    def __init__(self, trees: Sequence[Tree]) -> None:
        roots = [root for tree in trees for root in _nodes(tree)]
        rules = Counter(rule for root in roots for rule in _rules(root))
        self._symbols = sorted({s for rule in rules for s in rule} | {root for root, _ in roots})
        self._numbers = {symbol: number for number, symbol in enumerate(self._symbols)}
        totals = Counter[Symbol]()
        for rule, count in rules.items():
            totals[rule[0]] += count
        self._unary, self._binary = (
            self._table({r: n / totals[r[0]] for r, n in rules.items() if len(r) == size}, size)
            for size in (2, 3)
        )
        self._roots = np.full(len(self._symbols), UNSEEN_ROOT, np.float32)
        for root, count in Counter(root for root, _ in roots).items():
            self._roots[self._numbers[root]] = np.log(count / len(roots))
        self._usual_root = self._symbols[self._roots.argmax()].labels[:1]
        self._learn_words(trees)

    def _table(
        self, rules: dict[tuple[Symbol, ...], float], size: int
    ) -> tuple[NDArray[np.int64], Scores]:
        """(size, rules), sorted by their left sides, and their log-probabilities."""
        ordered = sorted(rules)
        numbers = np.array([[self._numbers[s] for s in rule] for rule in ordered], np.int64)
        return numbers.reshape(-1, size).T, np.log([rules[r] for r in ordered]).astype(np.float32)

    def _learn_words(self, trees: Sequence[Tree]) -> None:
        seen = [pair for tree in trees for pair in zip(tree.words, tree.tags, strict=True)]
        frequency = Counter(word for word, _ in seen)
        self._tag_counts = Counter(tag for _, tag in seen)
        self._by_word = defaultdict[str, Counter[str]](Counter)
        self._by_shape = defaultdict[str, Counter[str]](Counter)
        for word, tag in seen:
            self._by_word[word][tag] += 1
            for shape in _shapes(word) if frequency[word] <= RARE else ():
                self._by_shape[shape][tag] += 1

    def _word_scores(self, word: str) -> Scores:
        """ln P(word | tag), up to a constant. Its shape counts as one more sight of the word."""
        own = self._by_word.get(word) or self._by_word.get(word.lower(), Counter())
        alike = (self._by_shape[shape] for shape in _shapes(word) if shape in self._by_shape)
        shape = next((tags for tags in alike if tags.total() > 3), self._tag_counts)
        scores = np.full(len(self._symbols), -np.inf, np.float32)
        total = shape.total()
        for tag in {*own, *shape}:
            if (number := self._numbers.get(Symbol((), tag))) is not None:
                scores[number] = np.log((own[tag] + shape[tag] / total) / self._tag_counts[tag])
        (phrases, tags), log_p = self._unary
        np.maximum.at(scores, phrases, scores[tags] + log_p)
        return scores

    def parse(self, words: Sequence[str]) -> list[Bracket]:
        """The likeliest tree's brackets, or one flat phrase if the grammar has no tree."""
        n = len(words)
        chart = self._chart(words)
        top = chart[n][0] + self._roots
        if not np.isfinite(top).any():
            return [Bracket(label, 0, n) for label in self._usual_root]
        (parents, lefts, rights), log_p = self._binary
        brackets = []
        waiting = [(int(top.argmax()), 0, n)]
        while waiting:
            symbol, start, width = waiting.pop()
            labels = self._symbols[symbol].labels or (self._usual_root if width == n else ())
            brackets += [Bracket(label, start, start + width) for label in labels]
            if width > 1:
                own = np.flatnonzero(parents == symbol)
                options = [
                    chart[cut][start, lefts[own]] + chart[width - cut][start + cut, rights[own]]
                    for cut in range(1, width)
                ]
                cut, place = divmod(int((np.array(options) + log_p[own]).argmax()), len(own))
                waiting.append((rights[own[place]], start + cut + 1, width - cut - 1))
                waiting.append((lefts[own[place]], start, cut + 1))
        return brackets

    def _chart(self, words: Sequence[str]) -> dict[int, Scores]:
        """For each width, (starts, symbols): the best log-probability of that span."""
        chart = {1: np.array([self._word_scores(word) for word in words])}
        (parents, lefts, rights), log_p = self._binary
        heads, firsts = np.unique(parents, return_index=True)
        as_left, as_right = {}, {}
        for width in range(2, len(words) + 1):
            as_left[width - 1] = chart[width - 1].take(lefts, axis=1)
            as_right[width - 1] = chart[width - 1].take(rights, axis=1)
            starts = len(words) - width + 1
            best = np.full((starts, len(parents)), -np.inf, np.float32)
            for cut in range(1, width):
                np.maximum(best, as_left[cut][:starts] + as_right[width - cut][cut:], out=best)
            chart[width] = np.full((starts, len(self._symbols)), -np.inf, np.float32)
            if len(heads):
                chart[width][:, heads] = np.maximum.reduceat(best + log_p, firsts, axis=1)
        return chart


def _nodes(tree: Tree) -> list[Node]:
    """Its roots."""
    stack: list[tuple[str, list[Node]]] = [("", [])]
    for sign, label, _ in tree.walk():
        if sign == "(":
            stack.append((label, []))
        elif not sign:
            stack[-1][1].append((Symbol((), label), []))
        else:
            _, children = stack.pop()
            labels = [label]
            if len(children) == 1 and children[0][1]:
                [(only, children)] = children
                labels += only.labels
            stack[-1][1].append((Symbol(tuple(labels), stack[-1][0]), children))
    return stack[0][1]


def _rules(root: Node) -> Iterator[tuple[Symbol, ...]]:
    waiting = [root]
    while waiting:
        head, children = waiting.pop()
        waiting += children
        rest = [symbol for symbol, _ in children]
        name = head.labels[-1:]
        while len(rest) > 2:
            first = rest.pop(0)
            part = Symbol((), f"{name} after {first.labels[:1] or first.context}")
            yield head, first, part
            head = part
        if rest:
            yield head, *rest


def _shapes(word: str) -> list[str]:
    """From the narrowest to the widest."""
    kind = "".join(str(int(bool(re.search(sign, word)))) for sign in (r"^[A-Z]", r"\d", "-"))
    return [kind + word[-2:], kind + word[-1:], kind]
