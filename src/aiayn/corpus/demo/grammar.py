"""A synchronous grammar: each rule builds an English tree and its German and French at once.

The translations pose real problems. German articles and adjectives agree in gender, number and
case, and its verb stands second in a main clause and last in any other. French adjectives agree,
most follow their noun, and articles lose their vowel before another.
"""

import re
from dataclasses import dataclass

from aiayn.corpus.demo.words import Chance, Word, choose, draw

# Endings for masculine, feminine, neuter and plural. The first table serves "dieser", and also
# adjectives with no article before them.
_STRONG = {"nominative": "er e es e", "accusative": "en e es e", "dative": "em er em en"}
_WEAK = {"nominative": "e e e en", "accusative": "en e e en", "dative": "en en en en"}
_DEFINITE = {
    "nominative": "der die das die",
    "accusative": "den die das die",
    "dative": "dem der dem den",
}
_INDEFINITE = {
    "nominative": "ein eine ein einige",
    "accusative": "einen eine ein einige",
    "dative": "einem einer einem einigen",
}
# Singular and plural in English; masculine, feminine and plural in French.
_ENGLISH_ARTICLES = {"the": ("the", "the"), "a": ("a", "some"), "this": ("this", "these")}
_FRENCH_ARTICLES = {"the": "le la les", "a": "un une des", "this": "ce cette ces"}
_VOWEL = "[aeiouâéœh]"


@dataclass(frozen=True)
class Phrase:
    tree: str  # English, in Penn Treebank brackets
    de: str
    fr: str
    plural: bool = False


@dataclass(frozen=True)
class Predicate:
    """A verb phrase. Its German comes in parts, because their order depends on the clause."""

    tree: str
    fr: str
    finite: str
    adverb: str
    rest: str

    @property
    def verb_last(self) -> str:
        return f"{self.adverb} {self.rest} {self.finite}"


@dataclass(frozen=True)
class Sentence:
    text: dict[str, str]  # by language
    tree: str


_NOTHING = Phrase("", "", "")


def sentence(rng: Chance) -> Sentence:
    """S -> clause | clause conjunction clause | subject "says that" clause"""
    kind = rng.random()
    subject = _noun_phrase(rng, "beings", "nominative", may_nest=kind < 0.8)
    if kind < 0.9:
        tail = _subordinate(rng, draw(rng, "conjunctions")) if kind >= 0.8 else _NOTHING
        verb = _predicate(rng, subject.plural, may_nest=kind < 0.8, tail=tail.tree)
    else:
        tail = _subordinate(rng, Word(("that",), ("dass",), ("que",)))
        word, plural = draw(rng, "reporting"), subject.plural
        tree = f"(VP {_finite(word, plural)} {tail.tree})"
        verb = Predicate(tree, word.fr[plural], word.de[plural], "", "")
    if verb.adverb and rng.random() < 0.4:  # Either order is right, and the verb stays second.
        de = f"{verb.adverb} {verb.finite} {subject.de} {verb.rest}"
    else:
        de = f"{subject.de} {verb.finite} {verb.adverb} {verb.rest}"
    tree = f"(S {subject.tree} {verb.tree} (. .))"
    tree = re.sub(r"\(DT a\)(?= \(\w+ [aeiou])", "(DT an)", " ".join(tree.split()))
    tree = re.sub(r"\w(?=\w*\))", lambda first: first[0].upper(), tree.replace(" )", ")"), count=1)
    text = {
        "en": " ".join(re.findall(r"([^ ()]+)\)", tree)),
        "de": f"{de} {tail.de} .",
        "fr": _elide(f"{subject.fr} {verb.fr} {tail.fr} ."),
    }
    return Sentence({language: _punctuate(words) for language, words in text.items()}, tree)


def _subordinate(rng: Chance, conjunction: Word) -> Phrase:
    subject = _noun_phrase(rng, "beings", "nominative")
    verb = _predicate(rng, subject.plural)
    return Phrase(
        f"(SBAR (IN {conjunction.en[0]}) (S {subject.tree} {verb.tree}))",
        f", {conjunction.de[0]} {subject.de} {verb.verb_last}",
        f"{' '.join(conjunction.fr)} {subject.fr} {verb.fr}",
    )


def _predicate(rng: Chance, plural: bool, may_nest: bool = False, tail: str = "") -> Predicate:
    """VP -> [modal] verb [object] [preposition phrase] [adverb]"""
    kind = choose(rng, ["transitive"] * 3 + ["intransitive"] * 2 + ["dative"])
    verb = draw(rng, kind)
    parts = []
    if kind == "transitive":
        parts.append(_noun_phrase(rng, choose(rng, ["things", "things", "beings"]), "accusative"))
    elif kind == "dative":
        parts.append(_noun_phrase(rng, "beings", "dative"))
    if may_nest and rng.random() < 0.3:
        parts.append(_preposition_phrase(rng))
    adverb = ""
    rest = " ".join(part.de for part in parts)
    if rng.random() < 0.25:
        word = draw(rng, "adverbs")
        adverb = word.de[0]
        parts.append(Phrase(f"(ADVP (RB {word.en[0]}))", "", word.fr[0]))
    tree, fr = " ".join(part.tree for part in parts), " ".join(part.fr for part in parts)
    if rng.random() < 0.2:
        modal = draw(rng, "modals")
        tree = f"(VP (MD {modal.en[plural]}) (VP (VB {verb.en[1]}) {tree} {tail}))"
        fr = f"{modal.fr[plural]} {verb.fr[2]} {fr}"
        return Predicate(tree, fr, modal.de[plural], adverb, f"{rest} {verb.de[1]}")
    tree = f"(VP {_finite(verb, plural)} {tree} {tail})"
    return Predicate(tree, f"{verb.fr[plural]} {fr}", verb.de[plural], adverb, rest)


def _finite(verb: Word, plural: bool) -> str:
    return f"({'VBP' if plural else 'VBZ'} {verb.en[plural]})"


def _preposition_phrase(rng: Chance) -> Phrase:
    word = draw(rng, "prepositions")
    noun = _noun_phrase(rng, choose(rng, ["things", "beings"]), case=word.de[1])
    return Phrase(
        f"(PP (IN {word.en[0]}) {noun.tree})", f"{word.de[0]} {noun.de}", f"{word.fr[0]} {noun.fr}"
    )


def _noun_phrase(rng: Chance, kind: str, case: str, may_nest: bool = False) -> Phrase:
    """NP -> name | article [adjective] noun [relative clause]"""
    if kind == "beings" and rng.random() < 0.1:
        name = draw(rng, "names").en[0]
        return Phrase(f"(NP (NNP {name}))", name, name)
    noun, plural = draw(rng, kind), rng.random() < 0.3
    article = choose(rng, ["the", "the", "the", "a", "a", "this"])
    adjective = draw(rng, "adjectives") if rng.random() < 0.35 else None
    modifier = f"(JJ {adjective.en[0]})" if adjective else ""
    head = f"({'NNS' if plural else 'NN'} {noun.en[plural]})"
    tree = f"(NP (DT {_ENGLISH_ARTICLES[article][plural]}) {modifier} {head})"
    column = 3 if plural else "mfn".index(noun.de[0])
    de = _german_noun_phrase(article, adjective, noun, column, case)
    fr = _french_noun_phrase(article, adjective, noun, plural)
    if may_nest and rng.random() < 0.15:
        verb = _predicate(rng, plural)
        tree = f"(NP {tree} (SBAR (WHNP (WDT that)) (S {verb.tree})))"
        de = f"{de} , {_DEFINITE['nominative'].split()[column]} {verb.verb_last} ,"
        fr = f"{fr} qui {verb.fr}"
    return Phrase(tree, de, fr, plural)


def _german_noun_phrase(
    article: str, adjective: Word | None, noun: Word, column: int, case: str
) -> str:
    strong, ending = _STRONG[case].split()[column], _WEAK[case].split()[column]
    if article == "a":
        first = _INDEFINITE[case].split()[column]
        ending = strong if first in ("ein", "einige") else ending
    else:
        first = _DEFINITE[case].split()[column] if article == "the" else f"dies{strong}"
    head = noun.de[2 if column == 3 else 1]
    if column == 3 and case == "dative" and not head.endswith(("n", "s")):
        head += "n"
    return f"{first} {adjective.de[0] + ending if adjective else ''} {head}"


def _french_noun_phrase(article: str, adjective: Word | None, noun: Word, plural: bool) -> str:
    def inflect(word: str) -> str:
        return f"{word}s" if plural and not word.endswith(("s", "x")) else word

    feminine = noun.fr[0] == "f"
    first = _FRENCH_ARTICLES[article].split()[2 if plural else feminine]
    words = [inflect(noun.fr[-1] if plural else noun.fr[1])]
    if adjective:
        before = adjective.fr[2] == "before"
        words.insert(0 if before else 1, inflect(adjective.fr[feminine]))
        first = "de" if before and first == "des" else first
    return " ".join([first, *words])


def _elide(french: str) -> str:
    french = re.sub(rf"\b(l|qu|lorsqu)[ea] +(?={_VOWEL})", r"\1'", french)
    return re.sub(rf"\bce (?={_VOWEL})", "cet ", french)


def _punctuate(words: str) -> str:
    text = re.sub(r" ([,.])", r"\1", " ".join(words.split()))
    return text[0].upper() + text[1:]
