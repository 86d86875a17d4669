"""A tree as a sentence of brackets, such as `(S (NP @PRP )NP (VP @VBZ )VP )S`, and back."""

from aiayn.corpus.trees import UNSCORED, Bracket, Tree

WORD = "@"  # and a tag stand for one word
REPAIRS = ("stray tokens", "unbalanced brackets", "too few words", "too many words")


def to_sequence(tree: Tree) -> str:
    return " ".join((sign or WORD) + label for sign, label, _ in tree.walk())


def from_sequence(sequence: str, sentence: Tree) -> tuple[Tree, set[str]]:
    """A tree over the words of `sentence` from any text at all, and the repairs that this took.

    The words keep the tags of `sentence`, since EVALB tells punctuation by its tag. They play no
    part in the repairs.
    """
    repairs, count, last_word = set(), 0, 0
    brackets: list[Bracket] = []
    opened: list[int] = []

    def close() -> str:
        last = opened.pop()
        brackets[last] = brackets[last]._replace(end=count)
        return brackets[last].label

    for sign, label in ((token[0], token[1:]) for token in sequence.split()):
        if sign not in ("(", ")", WORD) or not label or "(" in label or ")" in label:
            repairs.add("stray tokens")
        elif sign == WORD:
            count += 1
            last_word = last_word if label in UNSCORED else count
        elif sign == "(":
            opened.append(len(brackets))
            brackets.append(Bracket(label, count, 0))
        elif not opened or close() != label:
            repairs.add("unbalanced brackets")
    while opened:
        repairs.add("unbalanced brackets")
        close()
    if any(bracket.start == bracket.end for bracket in brackets):
        repairs.add("stray tokens")
    length = len(sentence.words)
    if count != length:
        repairs.add("too few words" if count < length else "too many words")

    def fitted(place: int) -> int:
        """Words are taken from the end, or added to the phrases that hold the last real one."""
        if count < length and place >= max(last_word, 1):
            return place + length - count
        return min(place, length)

    moved = (Bracket(label, fitted(start), fitted(end)) for label, start, end in brackets)
    return Tree(sentence.words, sentence.tags, [b for b in moved if b.start < b.end]), repairs
