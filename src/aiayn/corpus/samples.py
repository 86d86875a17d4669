"""Sentences that were written for this project, so that a report may show their translations."""

from aiayn.corpus.languages import is_known, language_of

# The demo grammar has all their words, and the last two are like Multi30k's captions.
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


def sample_pairs(pair: str) -> list[tuple[str, str]]:
    """Sources, and references where we have them. A target that is no language gets none."""
    source, target = (language_of(code) for code in pair.split("-"))
    if source not in SENTENCES or not (target in SENTENCES or is_known(target)):
        return []
    references = SENTENCES.get(target, [""] * len(SENTENCES[source]))
    return list(zip(SENTENCES[source], references, strict=True))
