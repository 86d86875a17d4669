import hashlib
import re
from collections import Counter, defaultdict

import pytest

from aiayn.corpus.catalogue import find_dataset
from aiayn.corpus.demo import SPLITS, demo_split, sample_pairs


@pytest.fixture(scope="module")
def splits():
    return {split: list(demo_split(split)) for split in SPLITS}


def text(splits, language):
    return "\n".join(sentence.text[language] for sentence in splits["train"])


def test_it_is_seeded(splits):
    assert list(demo_split("dev")) == splits["dev"]


def test_no_sentence_is_in_two_splits(splits):
    english = [sentence.text["en"] for split in splits.values() for sentence in split]
    assert len(set(english)) == len(english)


def test_each_tree_spells_its_sentence(splits):
    for sentence in splits["dev"]:
        leaves = re.findall(r"\([A-Z.]+ ([^ ()]+)\)", sentence.tree)
        assert " ".join(leaves[:-1]) + "." == sentence.text["en"]
        assert sentence.tree.count("(") == sentence.tree.count(")")


def test_german_agrees_in_gender_and_case(splits):
    german = text(splits, "de")
    forms = set(re.findall(r"\b(\w+ klein\w*) Hund\b", german.replace("\nD", "\nd")))
    assert {"der kleine", "den kleinen", "dem kleinen", "ein kleiner", "einen kleinen"} <= forms
    assert not forms & {"die kleine", "das kleine", "ein kleine", "der kleiner", "den kleine"}
    assert set(re.findall(r"\bmit (\w+) Frau\b", german)) == {"der", "einer", "dieser"}
    assert set(re.findall(r"\bmit den (Kind\w*)", german)) == {"Kindern"}


def test_the_german_verb_comes_last_in_a_subordinate_clause(splits):
    clauses = re.findall(r", (?:dass|weil|wenn) ([^,.]*\bsieht\b[^,.]*)", text(splits, "de"))
    assert len(clauses) > 20
    assert all(clause.endswith("sieht") for clause in clauses)


def test_french_places_adjectives_and_elides(splits):
    french = text(splits, "fr")
    for right in ("la petite maison", "la maison rouge", "l'enfant", "cet homme", "qu'un"):
        assert right in french
    assert not re.search(r"maison petit|rouge maison|\b(le|la|ce|que) [aeiou]", french)


def test_the_vocabulary_has_a_long_tail(splits):
    counts = Counter(text(splits, "en").lower().replace(".", "").split())
    assert sum(count <= 10 for count in counts.values()) > len(counts) / 4


def test_a_word_can_have_two_right_translations(splits):
    seen = defaultdict(int)
    for sentence in splits["train"]:
        if " because " in sentence.text["en"]:
            seen[re.search(r", (weil|da) ", sentence.text["de"])[1]] += 1
    assert min(seen["weil"], seen["da"]) > 50


def test_the_corpus_of_an_old_params_file_is_the_releases(splits):
    lines = (text for split in splits.values() for one in split for text in one.text.values())
    assert hashlib.sha256("\n".join(lines).encode()).hexdigest()[:16] == "ea0806d090b4a5e7"


def test_the_small_corpus_of_an_old_params_file_is_the_releases():
    dataset = find_dataset("demo-small")
    splits = (dataset.read("de-fr", split, None, ()) for split in SPLITS)
    lines = (text for split in splits for pair in split for text in pair)
    assert hashlib.sha256("\n".join(lines).encode()).hexdigest()[:16] == "3d8ba504a8a3ddaf"


def test_the_tiny_corpus_needs_agreement_and_reordering_and_has_a_usual_translation():
    english, german = zip(*find_dataset("demo-tiny").read("en-de", "train", None, ()), strict=True)
    assert len(set(english)) == 2_000
    assert max(len(line.split()) for line in english) == 6
    text = "\n".join(german)
    assert "," not in text
    for words in ("den kleinen Hund", "dem kleinen Hund", "ein kleines Kind", "Haus finden."):
        assert words in text
    assert text.count("Wagen") / len(re.findall("Wagen|Auto", text)) == pytest.approx(0.2, abs=0.05)


@pytest.mark.parametrize("pair", ["en-de", "en-fr"])
def test_the_tiny_corpus_has_every_word_of_its_samples(pair):
    text = " ".join(map(" ".join, find_dataset("demo-tiny").read(pair, "train", None, ())))
    samples = " ".join(map(" ".join, sample_pairs(pair, "demo-tiny")))
    assert set() < set(samples.split()) <= set(text.split())


def test_the_small_corpus_is_short_and_still_needs_agreement_and_reordering():
    english, german = zip(*find_dataset("demo-small").read("en-de", "train", None, ()), strict=True)
    assert len(set(english)) == 12_000
    assert max(len(line.split()) for line in english) == 9
    for words in ("den kleinen Hund", "dem kleinen Hund", "ein kleines Kind", ", dass der Hund w"):
        assert any(words in line for line in german), words
