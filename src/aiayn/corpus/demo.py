"""The synthetic demo corpus. Each rule of its grammar builds English, German and French at once.

The translations pose real problems. German articles and adjectives agree in gender, number and
case, and its verb stands second in a main clause and last in any other. French adjectives agree,
most follow their noun, and articles lose their vowel before another.
"""

import random
import re
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import accumulate, islice
from pathlib import Path
from typing import TypeVar

import yaml

from aiayn.corpus.languages import is_known, language_of

T = TypeVar("T")
Forms = tuple[str, ...]

INVENTED_NOUNS = 100  # each of beings and things
INVENTED_NAMES = 30
ZIPF_EXPONENT = 1.5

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

SEED = 2017
SPLITS = {"dev": (0, 500), "test": (500, 1000), "train": (1000, 13_000)}

# Written for this project, so that a report may show their translations. The grammar has all their
# words, and the last two are like Multi30k's captions.
SENTENCES = {
    "en": (
        "The woman says that the dog sees a small child.",
        "A big man carries a red book.",
        "The children play with a black dog behind the house.",
    ),
    "de": (
        "Die Frau sagt, dass der Hund ein kleines Kind sieht.",
        "Ein großer Mann trägt ein rotes Buch.",
        "Die Kinder spielen mit einem schwarzen Hund hinter dem Haus.",
    ),
    "fr": (
        "La femme dit que le chien voit un petit enfant.",
        "Un grand homme porte un livre rouge.",
        "Les enfants jouent avec un chien noir derrière la maison.",
    ),
}
# Those are beyond the words and lengths of demo-tiny, so it has its own.
_TINY_SENTENCES = {
    "en": ("A dog must find the book.", "The children help a small dog."),
    "de": ("Ein Hund muss das Buch finden.", "Die Kinder helfen einem kleinen Hund."),
    "fr": ("Un chien doit trouver le livre.", "Les enfants aident un petit chien."),
}


@dataclass(frozen=True)
class Word:
    """The forms of one word in each language, in the order that demo_lexicon.yaml gives them."""

    en: Forms
    de: Forms
    fr: Forms


@dataclass(frozen=True)
class Grammar:
    """How much of the grammar a dataset takes. None is no limit."""

    words: int | None = None  # the commonest so many of each kind
    longest: int | None = None  # in English words
    subordinate_clauses: bool = True
    rarer: float = 0.5  # the share of the second of two right translations
    trained: int | None = None  # sentences
    evaluated: int | None = None  # sentences, in each of the dev and test sets


WHOLE_GRAMMAR = Grammar()


class DemoRandom(random.Random):
    """A source of random numbers, which also takes the dataset's limits to every rule."""

    grammar: Grammar


def _choose(rng: random.Random, options: list[T]) -> T:
    # Only `random()` is promised to give the same numbers in every version of Python.
    return options[int(rng.random() * len(options))]


def _draw(rng: DemoRandom, kind: str) -> Word:
    """Draw a word by Zipf's law, then one of its right translations into each language."""
    entries = _lexicon()[kind][: rng.grammar.words]
    point = rng.random() * _cumulative_weights(len(entries))[-1]
    entry = entries[bisect_left(_cumulative_weights(len(entries)), point)]
    usual = 1 - rng.grammar.rarer
    return Word(*(forms[0] if rng.random() < usual else forms[-1] for forms in entry))


@cache
def _cumulative_weights(count: int) -> list[float]:
    return list(accumulate((rank + 3) ** -ZIPF_EXPONENT for rank in range(count)))


@cache
def _lexicon() -> dict[str, list[list[list[Forms]]]]:
    lines = yaml.safe_load((Path(__file__).parent / "demo_lexicon.yaml").read_bytes())
    rng = random.Random(0)
    for kind in ("beings", "things"):
        lines[kind] += [_invent_noun(rng) for _ in range(INVENTED_NOUNS)]
    names = (_invent_stem(rng).capitalize() + "a" for _ in range(INVENTED_NAMES))
    lines["names"] = [f"{name} | {name} | {name}" for name in names]
    return {kind: [_parse(line) for line in lines[kind]] for kind in lines}


def _parse(line: str) -> list[list[Forms]]:
    return [[tuple(forms.split()) for forms in side.split("/")] for side in line.split("|")]


def _invent_stem(rng: random.Random) -> str:
    consonants, vowels = list("bdfgklmnprtv"), list("aeiou")
    return "".join(_choose(rng, letters) for letters in (consonants, vowels) * 2 + (consonants,))


def _invent_noun(rng: random.Random) -> str:
    """Half are cognates, which a model can learn to spell; the others it has to remember."""
    en = de = fr = _invent_stem(rng)
    if rng.random() < 0.5:
        de, fr = _invent_stem(rng), _invent_stem(rng)
    de = de.capitalize()
    german = _choose(rng, [f"m {de} {de}e", f"f {de}e {de}en", f"n {de} {de}er"])
    return f"{en} {en}s | {german} | {_choose(rng, [f'm {fr}', f'f {fr}e'])}"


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


def _sentence(rng: DemoRandom) -> Sentence:
    """S -> clause | clause conjunction clause | subject "says that" clause"""
    kind = rng.random()
    subject = _noun_phrase(rng, "beings", "nominative", may_nest=kind < 0.8)
    if kind < 0.9:
        tail = _subordinate(rng, _draw(rng, "conjunctions")) if kind >= 0.8 else _NOTHING
        verb = _predicate(rng, subject.plural, may_nest=kind < 0.8, tail=tail.tree)
    else:
        tail = _subordinate(rng, Word(("that",), ("dass",), ("que",)))
        word = _draw(rng, "reporting")
        plural = subject.plural
        tree = f"(VP {_finite(word, plural)} {tail.tree})"
        verb = Predicate(tree, word.fr[plural], word.de[plural], "", "")
    # Either order is right, and the verb stays second.
    if verb.adverb and rng.random() < min(rng.grammar.rarer, 0.4):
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


def _subordinate(rng: DemoRandom, conjunction: Word) -> Phrase:
    subject = _noun_phrase(rng, "beings", "nominative")
    verb = _predicate(rng, subject.plural)
    return Phrase(
        f"(SBAR (IN {conjunction.en[0]}) (S {subject.tree} {verb.tree}))",
        f", {conjunction.de[0]} {subject.de} {verb.verb_last}",
        f"{' '.join(conjunction.fr)} {subject.fr} {verb.fr}",
    )


def _predicate(rng: DemoRandom, plural: bool, may_nest: bool = False, tail: str = "") -> Predicate:
    """VP -> [modal] verb [object] [preposition phrase] [adverb]"""
    kind = _choose(rng, ["transitive"] * 3 + ["intransitive"] * 2 + ["dative"])
    verb = _draw(rng, kind)
    parts = []
    if kind == "transitive":
        parts.append(_noun_phrase(rng, _choose(rng, ["things", "things", "beings"]), "accusative"))
    elif kind == "dative":
        parts.append(_noun_phrase(rng, "beings", "dative"))
    if may_nest and rng.random() < 0.3:
        parts.append(_preposition_phrase(rng))
    adverb = ""
    rest = " ".join(part.de for part in parts)
    if rng.random() < 0.25:
        word = _draw(rng, "adverbs")
        adverb = word.de[0]
        parts.append(Phrase(f"(ADVP (RB {word.en[0]}))", "", word.fr[0]))
    tree = " ".join(part.tree for part in parts)
    fr = " ".join(part.fr for part in parts)
    if rng.random() < 0.2:
        modal = _draw(rng, "modals")
        tree = f"(VP (MD {modal.en[plural]}) (VP (VB {verb.en[1]}) {tree} {tail}))"
        fr = f"{modal.fr[plural]} {verb.fr[2]} {fr}"
        return Predicate(tree, fr, modal.de[plural], adverb, f"{rest} {verb.de[1]}")
    tree = f"(VP {_finite(verb, plural)} {tree} {tail})"
    return Predicate(tree, f"{verb.fr[plural]} {fr}", verb.de[plural], adverb, rest)


def _finite(verb: Word, plural: bool) -> str:
    return f"({'VBP' if plural else 'VBZ'} {verb.en[plural]})"


def _preposition_phrase(rng: DemoRandom) -> Phrase:
    word = _draw(rng, "prepositions")
    noun = _noun_phrase(rng, _choose(rng, ["things", "beings"]), case=word.de[1])
    tree = f"(PP (IN {word.en[0]}) {noun.tree})"
    return Phrase(tree, f"{word.de[0]} {noun.de}", f"{word.fr[0]} {noun.fr}")


def _noun_phrase(rng: DemoRandom, kind: str, case: str, may_nest: bool = False) -> Phrase:
    """NP -> name | article [adjective] noun [relative clause]"""
    if kind == "beings" and rng.random() < 0.1:
        name = _draw(rng, "names").en[0]
        return Phrase(f"(NP (NNP {name}))", name, name)
    noun = _draw(rng, kind)
    plural = rng.random() < 0.3
    article = _choose(rng, ["the", "the", "the", "a", "a", "this"])
    adjective = _draw(rng, "adjectives") if rng.random() < 0.35 else None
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


def demo_split(split: str, grammar: Grammar = WHOLE_GRAMMAR) -> Iterator[Sentence]:
    """The splits share no English sentence."""
    sentences = islice(_distinct_sentences(grammar), *SPLITS[split])
    return islice(sentences, grammar.trained if split == "train" else grammar.evaluated)


def _distinct_sentences(grammar: Grammar) -> Iterator[Sentence]:
    rng = DemoRandom(SEED)
    rng.grammar = grammar
    seen = set()
    while True:
        drawn = _sentence(rng)
        english = drawn.text["en"]
        is_short = grammar.longest is None or len(english.split()) <= grammar.longest
        is_allowed = grammar.subordinate_clauses or "(SBAR" not in drawn.tree
        if is_short and is_allowed and english not in seen:
            seen.add(english)
            yield drawn


def sample_sentences(dataset: str) -> Mapping[str, Sequence[str]]:
    """By language."""
    return _TINY_SENTENCES if dataset == "demo-tiny" else SENTENCES


def sample_pairs(pair: str, dataset: str) -> list[tuple[str, str]]:
    """Sources, and references where we have them. A target that is no language gets none."""
    source, target = (language_of(code) for code in pair.split("-"))
    sentences = sample_sentences(dataset)
    if source not in sentences or not (target in sentences or is_known(target)):
        return []
    references = sentences.get(target, [""] * len(sentences[source]))
    return list(zip(sentences[source], references, strict=True))
