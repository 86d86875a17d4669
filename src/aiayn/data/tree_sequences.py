"""A tree as a sentence, and the sentences that are trees over given words.

Each word stands before the brackets that precede its tag, so the parser has read a word when it
decides what ends and what begins there:

    He (S (NP @PRP sleeps )NP (VP @VBZ . )VP @. </> )S
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from aiayn.corpus.trees import Bracket, Tree
from aiayn.data.vocabulary import EOS, Vocabulary

OPEN, CLOSE, TAG, END = "(", ")", "@", "</>"
BRACKETS_A_WORD, SPARE_BRACKETS = 2, 4  # at most, in a parse; real trees have under one a word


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
        self.openings, self.tags = (
            [token for symbol, token in self.tokens.items() if symbol[0] == sign]
            for sign in (OPEN, TAG)
        )


class State(NamedTuple):
    forced: tuple[int, ...]  # the rest of the word that is being written
    tags: tuple[str, ...] = ()
    brackets: tuple[Bracket, ...] = ()  # in the order in which they open
    opened: tuple[int, ...] = ()  # the numbers of those that are still open


class TreesOver:
    """A `Constraint`: one well-formed tree with a single root, over exactly these words."""

    def __init__(self, words: Sequence[str], symbols: Symbols) -> None:
        self._words, self._symbols = words, symbols
        self._spelt = [*map(tuple, symbols.vocabulary.encode(words)), (symbols.tokens[END],)]
        self._most_brackets = BRACKETS_A_WORD * len(words) + SPARE_BRACKETS
        self.limit = sum(map(len, self._spelt)) + len(words) + 2 * self._most_brackets

    def start(self) -> State:
        return State(self._spelt[0])

    def allowed(self, state: State) -> list[int]:
        if state.forced:
            return [state.forced[0]]
        place, closing = len(state.tags), []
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
        symbol, place = self._symbols.names[token], len(tags)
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
