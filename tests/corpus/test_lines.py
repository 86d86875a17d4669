import gzip
import sys
import unicodedata
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from aiayn.base.errors import UserError
from aiayn.corpus.encodings import Charset
from aiayn.corpus.lines import MAX_LINE_CHARACTERS, read_lines, read_pairs
from aiayn.corpus.prepare import drop_blank

LINES = ["Die Tür ist grün.", "", "Où est l'âne ?"]
TEXT = "\n".join(LINES) + "\n"


def saved(folder, content, name="text"):
    (folder / name).write_bytes(content)
    return folder / name


@pytest.mark.parametrize("character", "\r\x85\u2028\u2029\f\v\x1c")
def test_only_lf_ends_a_line(tmp_path, character):
    path = saved(tmp_path, f"one{character}two\r\nthree".encode())
    assert list(read_lines(path)) == ["one two", "three"]


@pytest.mark.parametrize(
    "content",
    [
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        TEXT.encode("cp1252"),
        TEXT.encode("utf-16-le"),
        TEXT.encode("utf-16-be"),
        TEXT.replace("\n", "\r\n").encode(),
        TEXT.rstrip().encode(),
        unicodedata.normalize("NFD", TEXT).encode(),
    ],
)
def test_text_as_people_save_it(tmp_path, content):
    assert list(read_lines(saved(tmp_path, content))) == LINES
    assert list(read_lines(saved(tmp_path, gzip.compress(content), "text.gz"))) == LINES


def test_unknown_bytes_are_refused_with_file_and_line(tmp_path):
    with pytest.raises(UserError, match=r"text, line 3: not UTF-8"):
        list(read_lines(saved(tmp_path, "one\nzwölf\n".encode() + b"thr\x81\x8dee\n")))


GERMAN = ["Die Brücke führt über den Fluß.", "Für Äpfel ist es zu früh.", "Schöne Grüße!"]
FRENCH = ["L'été dernier, il était à la mer.", "Où est la fenêtre ?", "Ça coûte très cher."]


@pytest.mark.parametrize("encoding", ["cp1252", "mac-roman", "cp850"])
@pytest.mark.parametrize("lines", [GERMAN, FRENCH, ["A café.", *["Plain."] * 20_000, *FRENCH]])
def test_western_encodings_are_told_apart(tmp_path, lines, encoding):
    path = saved(tmp_path, "\n".join(lines).encode(encoding))
    assert list(read_lines(path, Charset(("de", "fr")))) == lines


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (f"{TEXT}Ein\0Hund\n".encode(), "line 4: holds a NUL"),
        (b"One dog.\nTwo\0dogs.\n", "line 2: holds a NUL"),
        (TEXT.encode("cp1252") + TEXT.encode(), "line 1: not UTF-8 text, though line 4 has some"),
        (TEXT.encode() + TEXT.encode("cp1252"), "line 4: not UTF-8 text, though line 1 has some"),
    ],
)
def test_bytes_that_would_be_garbled_are_refused_with_their_cause(tmp_path, content, cause):
    with pytest.raises(UserError, match=cause):
        list(read_lines(saved(tmp_path, content)))


@pytest.mark.parametrize(
    ("line", "encoding"), [("Дети спят в саду.", "koi8-r"), ("子供たちは庭で寝ています。", "cp932")]
)
def test_another_script_does_not_pass_for_a_western_one(tmp_path, line, encoding):
    assert list(read_lines(saved(tmp_path, line.encode(encoding)))) == [line]


@pytest.mark.parametrize("line", ["It is £3.50.", 'See "Voyage à Bamako".', "½ cup, 5 € each"])
def test_englishs_few_accents_are_read_beside_french_in_another_encoding(tmp_path, line):
    english, french = ["We read on the train."] * 299 + [line], FRENCH * 100
    source = saved(tmp_path, "\n".join(english).encode("cp1252"), "text.en")
    target = saved(tmp_path, "\n".join(french).encode("cp850"), "text.fr")
    pairs = read_pairs(source, target, Charset(("en", "fr")))
    assert list(pairs) == list(zip(english, french, strict=True))


@pytest.mark.parametrize("padding", range(3))
def test_a_sample_that_ends_in_mid_character_is_still_utf_8(tmp_path, padding):
    lines = ["x" * padding, *["子供" * 1_000] * 100]
    assert list(read_lines(saved(tmp_path, "\n".join(lines).encode()))) == lines


def test_a_certain_encoding_needs_no_detector(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "chardet", None)
    certain = Charset(encoding="utf-8", is_certain=True)
    assert list(read_lines(saved(tmp_path, TEXT.encode("utf-8-sig")), certain)) == LINES


def test_a_cut_archive_is_refused(tmp_path):
    with pytest.raises(UserError, match=r"text\.gz cannot be read"):
        list(read_lines(saved(tmp_path, gzip.compress(TEXT.encode())[:-9], "text.gz")))


def test_an_endless_line_is_refused(tmp_path):
    with pytest.raises(UserError, match="line 2: longer than the limit"):
        list(read_lines(saved(tmp_path, b"short\n" + b"x" * (MAX_LINE_CHARACTERS + 1))))


@pytest.mark.parametrize(("left", "right"), [(9, 10), (12, 10)])
def test_unequal_sides_are_refused_with_both_counts(tmp_path, left, right):
    files = saved(tmp_path, b"x\n" * left, "a.en"), saved(tmp_path, b"y\n" * right, "a.de")
    with pytest.raises(UserError, match=rf"a\.en has {left} lines but .*a\.de has {right}\."):
        list(read_pairs(*files))


def test_blank_lines_take_their_partners_with_them(tmp_path):
    source = "".join(" \n" if n == 3 else f"s{n}\n" for n in range(1, 11))
    target = "".join("\n" if n == 7 else f"t{n}\n" for n in range(1, 11))
    files = saved(tmp_path, source.encode(), "a.en"), saved(tmp_path, target.encode(), "a.de")
    dropped = Counter()
    kept = list(drop_blank(read_pairs(*files), dropped))
    assert kept == [(f"s{n}", f"t{n}") for n in (1, 2, 4, 5, 6, 8, 9, 10)]
    assert dropped == {"blank source": 1, "blank target": 1}


def test_real_dirty_text_keeps_its_line_count(test_data):
    files = (test_data / f"bitext/newstest2009.{language}" for language in ("en", "de"))
    assert sum(1 for _ in read_pairs(*files)) == 2525


def test_a_real_file_with_crlf_keeps_its_line_count(test_data):
    files = (test_data / f"bitext/iwslt17.{language}" for language in ("en", "de"))
    assert sum(1 for _ in read_pairs(*files)) == 2294


@given(
    lines=st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\0\n\ufeff"))),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32"]),
    end=st.sampled_from(["\n", "\r\n"]),
)
def test_any_lines_come_back_one_for_one(tmp_path_factory, lines, encoding, end):
    content = "".join(line + end for line in ["First", *lines]).encode(encoding)
    found = list(read_lines(saved(tmp_path_factory.mktemp("any"), content)))
    assert found[1:] == [" ".join(unicodedata.normalize("NFC", line).split()) for line in lines]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16", "utf-16-le"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_large_file_whose_first_accent_comes_late(tmp_path, encoding, end):
    lines = ["Only plain letters here."] * 3_000 + LINES * 30_000
    assert list(read_lines(saved(tmp_path, end.join(lines).encode(encoding)))) == lines
