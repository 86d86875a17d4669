"""Documents through a small model of the demo's grammar, which knows no digit, tag or quote."""

import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from aiayn import Translator, UserError
from aiayn.data.text_stats import TextStats
from aiayn.data.vocabulary import Vocabulary
from aiayn.decoding.documents import DocumentReader
from project import STORED_MODEL

SOURCES = {"a": "The dog sees a small child.", "b": "The woman finds the red house."}
TARGETS = {"a": "Der Hund sieht ein kleines Kind.", "b": "Die Frau findet das rote Haus."}
READER = DocumentReader(Vocabulary.load(STORED_MODEL), TextStats(), "en", None)


@pytest.fixture(scope="module")
def translator():
    return Translator.load(STORED_MODEL)


@pytest.mark.parametrize(
    "form",
    [
        "{a} {b} {a}",
        '"{a} {b} {a}"',
        "({a} {b} {a})",
        "“{a}” «{b} {a}» '{a} {b}'",
        "<p>{a}</p><p class='x y'>{b}</p>",
        "\t  - [x] {a}",
        "## 2.1. {a} **{b}**",
        "> 3) {a} 🐕 {b} https://example.org/A.B?c=d",
        "{a} 你好。世界。",
        "2024",
        "{{{a} {b}}} <{b} {a}>",
        "iv. {a}<br>{b}\\n{a}",
        "| {a} | {b} |",
        "\x1b[1;32m{a}\x1b[0m {b}",
        "v1.2.3 550e8400-e29b-41d4-a716-446655440000",
        "# {a}\n\n  - {b} {a}\n\t- {b}",
        "  $12.50 (3%) --- {{name}}",
    ],
)
def test_sentences_are_translated_and_all_around_them_stays(translator, form):
    assert translator.translate([form.format(**SOURCES) + "\r\n"]) == [form.format(**TARGETS)]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("The woman <b>finds</b> the red house.", "Die Frau <b>findet</b> das rote Haus."),
        ("The [dog](a.html) sees a small child.", "Der [Hund](a.html) sieht ein kleines Kind."),
        ("The dog 👨‍👩‍👧 sees a small child!", "Der Hund 👨‍👩‍👧 sieht ein kleines Kind!"),
        ("THE DOG SEES A SMALL CHILD {name}.", "DER HUND SIEHT EIN KLEINES KIND {name}."),
        ("The WOMAN ﬁnds the red house.", TARGETS["b"]),
        ("tHE wOMAN fINDS tHE rED hOUSE.", TARGETS["b"]),
        ("The woman finds\r\nthe red house.", TARGETS["b"]),
        ("The woman finds the red house:", "Die Frau findet das rote Haus:"),
        ("The woman _finds_ the red house.", "Die Frau _findet_ das rote Haus."),
        ("The Woman Finds the Red House.", TARGETS["b"]),
        ("The wo\xadman fi\u200bnds the\u200e red house.", TARGETS["b"]),
    ],
)
def test_a_sentence_means_what_its_plain_form_does(translator, source, expected):
    assert translator.translate([source]) == [expected]


@pytest.mark.parametrize(
    "span",
    [
        *("https://a.org/b_(c)?d=1&e#f", "www.a.de", "example.com/a", "ann.b+c@a.co.uk", "@ann"),
        *("{name}", "{{ count }}", "${HOME}", "$HOME", "%s", "%1$d", "%(name)s", "`a b`", "&amp;"),
        *(
            "<img/>",
            "/usr/bin/env",
            r"C:\a\b.txt",
            "file_name.py",
            "#tag",
            "Dvořák",
            "€5.50",
            "кот",
        ),
        *("example.de", "notes.docx", "v2.0.1", "A1B2-C3D4", "[[item]]", "__NAME__", "<%= x %>"),
    ],
)
def test_a_span_is_protected_whole_and_without_the_full_stop(span):
    [sentence] = READER.read(f"The dog sees {span}.").sentences
    assert sentence.parts == ["The dog sees ", span, "."]


@pytest.mark.parametrize(
    "sentences",
    [
        ['A man has a 5" nail.', "A dog runs.", 'A girl has a 12" cake.'],
        ["The boys' dog runs.", "Mr. Brown sees the girls' cat."],
        ['"Is it a dog?" he asks.', "It is."],
        [
            "The cat is ill.",
            "The dog likes art.",
            "A man sees plan B.",
            "A dog sees Mr. Small run.",
        ],
        ["The dog waits…", "The cat sees it...", "The man says:", '"The dog is small."'],
        ["The dog sees this: a cat, i.e. an animal."],
        ["The dog sees the small child."] * 200,
    ],
)
def test_where_sentences_end(sentences):
    assert [one.original for one in READER.read(" ".join(sentences)).sentences] == sentences


def test_a_host_without_the_library_is_told_the_cure(monkeypatch):
    monkeypatch.setitem(sys.modules, "sentencex", None)
    assert len(READER.read('Tom sees "3" dogs.').sentences) == 1
    with pytest.raises(UserError, match="pip install sentencex"):
        READER.read("A dog. A cat.")


def test_a_joiner_that_belongs_to_its_script_stays():
    line = "می\u200cخواهم क्\u200dष"
    reader = DocumentReader(Vocabulary.learn([line], 300, exact=False), TextStats(), "fa", None)
    assert reader.read(line).sentences[0].parts == [line]


def test_a_model_of_capitals_gets_them():
    reader = DocumentReader(Vocabulary.load(STORED_MODEL), TextStats(capitals=0.9), "en", None)
    assert reader.read("THE MAN.").sentences[0].parts == ["THE MAN."]


SIGNS = ["🐕", "猫", "<b>", "</b>", "{x}", " 4711 ", "a@b.org"]


@given(st.lists(st.sampled_from([*SIGNS, *"\"'()., !-", " ", "dog", "The", "CAT"]), max_size=12))
def test_whatever_a_line_holds_no_span_is_lost(translator, tokens):
    line = "".join(tokens)
    [found] = translator.translate([line], beam_size=2, extra_length=5)
    assert bool(found) == bool(line.strip())
    assert [sign for sign in SIGNS if found.count(sign.strip()) < line.count(sign)] == []
