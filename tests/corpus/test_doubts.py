"""Files that could pass for other pairs than they hold: each is read rightly, or refused."""

import io
import json
import re
import tarfile
import zipfile

import pyarrow
import pytest
from pyarrow import parquet

from aiayn.base.errors import UserError
from project import INPUTS
from readers import SIX, read

SALT = "We're out of salt & pepper."


@pytest.mark.parametrize(
    "files",
    [
        *("header-source-de.csv", "header-phrase.csv", "talks.de talks-v2.en", "cr.en cr.de"),
        *("cat-swapped.csv", "cat-bom-quoted.csv", "array.json"),
    ],
)
def test_six_pairs_with_english_first(files):
    assert read(files) == (SIX, {})


@pytest.mark.parametrize(
    ("files", "pair", "pairs", "dropped"),
    [
        ("units.xlf", "en-de", SIX[:3], 0),
        ("units.xlf", "de-en", [pair[::-1] for pair in SIX[:3]], 0),
        ("units.xlf", "en-fr", [], 3),
        ("mixed-direction.csv", "en-de", SIX[:2], 1),
        ("regions.tmx", "en-de", [*SIX[:5], ("Street", "Straße")], 0),
        ("regions.tmx", "en-de_CH", [("Street", "Strasse")], 5),
        ("breaks.tmx", "en-de", [("Line one Line two", "Zeile eins Zeile zwei")], 0),
        ("partial.sdlxliff", "en-de", [("Let it cool down.", "Abkühlen lassen.")], 2),
        ("tracked.sdlxliff", "en-de", [("Close the valve.", "Das Ventil schließen.")], 0),
        ("placeholder.xlf", "en-de", [(SALT, "Salz & Pfeffer sind alle.")], 0),
        ("glossary.tsv", "en-de", [("cat", "Katze"), ("English", "Englisch"), ("dog", "Hund")], 0),
    ],
)
def test_the_pairs_and_how_many_are_dropped(files, pair, pairs, dropped):
    found, reasons = read(files, pair)
    assert (found, reasons.total()) == (pairs, dropped)


def test_row_numbers_are_not_indonesian():
    targets = [target for _, target in read("id-indonesian.csv", "en-id")[0]]
    assert targets == ["Selamat pagi", "Terima kasih", "Anjing itu tidur."]


def test_a_named_encoding_holds_for_a_line_that_could_be_utf_8():
    pairs, _ = read("gbk.tsv", "zh-en", encoding="gbk")
    lines = (INPUTS / "gbk.tsv").read_text("gbk").splitlines()
    assert (pairs, pairs[0][0]) == ([tuple(line.split("\t")) for line in lines], "学习")


def test_a_language_with_several_likely_encodings_needs_one_named(written):
    files = {"a.tsv": "yellow\tżółty\n".encode("cp1250")}
    with pytest.raises(UserError, match=r"a\.tsv, line 1: not UTF-8.*data\.encoding"):
        written(files, "en-pl")
    assert written(files, "en-pl", encoding="cp1250") == [("yellow", "żółty")]


def test_many_brackets_take_no_time():
    assert [target for _, target in read("brackets.tsv")[0]] == [
        "Die Optionen gelten.",
        "Guten Morgen",
    ]


def test_traditional_characters_do_not_pass_for_simplified():
    pairs, dropped = read("variants.tmx", "en-zh_CN")
    assert ([source for source, _ in pairs], dropped.total()) == (
        ["Open the file.", "Close the window."],
        1,
    )
    assert len(read("traditional.csv", "eng_Latn-zho_Hant")[0]) == 2
    assert len(read("traditional.csv", "en-zh_TW")[0]) == 2


@pytest.mark.parametrize(
    ("files", "pair", "message"),
    [
        ("sentences.en.tsv sentences.de.tsv", "en-de", r"holds only numbers.*data\.columns"),
        ("part1.txt part2.txt", "en-de", r"has a tab in its lines.*data\.delimiter"),
        ("film.en.srt film.de.srt", "en-de", r"film\.en\.srt holds subtitles"),
        ("traditional.csv", "eng_Latn-zho_Hans", r"not both found.*data\.columns"),
        ("variants.tmx", "en-zh", r"has 'zh-CN' and 'zh-TW'.*data\.columns"),
    ],
)
def test_a_doubt_is_refused_with_its_setting(files, pair, message):
    with pytest.raises(UserError, match=message):
        read(files, pair)


def test_two_tables_with_the_names_of_text_are_read_once_that_is_said():
    assert read("part1.txt part2.txt", delimiter="tab")[0] == SIX


@pytest.mark.parametrize(
    ("pair", "source", "target"),
    [
        ("en-sr", "en_XX", "sr-Latn-CS"),
        ("en-yo", "English", "Yoruba"),
        ("ca-de", "ca-valencia", "de-DE-1996"),
        ("en-sv", "engelska", "Svenska"),
        ("en-pt_BR", "English (UK)", "Portuguese (Brazil)"),
        ("en-zh_CN", "text_eng_Latn", "Chinese, Simplified"),
        ("en-de", "Original English wording", "Deutsche Fassung (DE)"),
        ("en_US-en_GB", "en-US", "British English"),
        ("en-no", "English", "Norwegian"),
        ("word-ipa", "Word", "ipa_text"),
    ],
)
def test_a_language_as_people_name_it(written, pair, source, target):
    text = f'No,"{target}","{source}"\n1,right,left\n'
    assert written({"a.csv": text}, pair) == [("left", "right")]
    assert written({"a.jsonl": json.dumps({target: "right", source: "left"})}, pair) == [
        ("left", "right")
    ]


@pytest.mark.parametrize(
    "first",
    [
        "I speak German\tIch spreche Deutsch",
        "English\tEnglisch",
        "English, German, Dutch\tEnglisch, Deutsch",
    ],
)
def test_text_about_languages_is_no_header(written, first):
    assert written({"a.tsv": f"{first}\ndog\tHund\n"}) == [
        tuple(first.split("\t")),
        ("dog", "Hund"),
    ]


@pytest.mark.parametrize(
    ("names", "pair"),
    [
        (("news.de-en.de", "news.de-en.en"), "en-de"),
        (("German/a.txt", "English/a.txt"), "en-de"),
        (("a.deu_Latn", "b.eng_Latn"), "en-de"),
        (("a.en_GB", "a.en_US"), "en_US-en_GB"),
        (("a.tgt", "a.src"), "src-tgt"),
        (("a.zh_TW", "a.zh"), "zh-zh_TW"),
        (("a.nb", "a.en"), "en-no"),
    ],
)
def test_names_give_the_order_of_two_files(written, names, pair):
    assert written(dict(zip(names, ("right\n", "left\n"), strict=True)), pair) == [
        ("left", "right")
    ]


DIRECTED = "source,target,src_lang,tgt_lang\nSource,Quelle,en_XX,de_DE\nGerman,Deutsch,auto,de\n"
ENTRIES = [("Source", "Quelle"), ("German", "Deutsch")]
TITLED = "Source language: English,Target language: German\nID,Source,Target\n1,a,b\n"
RECORDS = '{"en": "a", "de": "b"}\n{"EN": "c", "DE": "d"}\n{"en_url": "e", "de_url": "f"}\n'


@pytest.mark.parametrize(
    ("files", "pair", "pairs"),
    [
        ({"a.csv": "Es regnet,Llueve de nuevo\n"}, "de-es", [("Es regnet", "Llueve de nuevo")]),
        ({"a.csv": "Satz de,Satz en\nb,a\n"}, "en-de", [("a", "b")]),
        ({"a.csv": DIRECTED}, "en-de", ENTRIES),
        ({"a.csv": TITLED}, "en-de", [("a", "b")]),
        ({"a.csv": "en,de\na,b\nEnglish,German\nc,d\n"}, "en-de", [("a", "b"), ("c", "d")]),
        ({"a.jsonl": RECORDS}, "en-de", [("a", "b"), ("c", "d")]),
        ({"phrases_en_francais.csv": "a,b\n"}, "fr-en", [("a", "b")]),
        ({"source.en-de": "a\n", "target.en-de": "b\n"}, "en-de", [("a", "b")]),
    ],
)
def test_words_that_look_like_languages_change_nothing(written, files, pair, pairs):
    assert written(files, pair) == pairs


def archive(kind):
    content = io.BytesIO()
    if kind == "zip":
        with zipfile.ZipFile(content, "w") as file:
            file.write(INPUTS / "talks.de", "talks.de")
    else:
        with tarfile.open(fileobj=content, mode="w:gz") as file:
            file.add(INPUTS / "talks.de", "talks.de")
    return content.getvalue()


CUE = "1\r\n00:00:01,000 --> 00:00:03,000\r\nOne\r\n"
SGML = '<refset setid="a">\n<seg id="1">One</seg>\n</refset>\n'
XML = '<?xml version="1.0"?>\n<doc><s>One</s></doc>\n'


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.en": SGML, "a.de": "Eins\n"}, "is SGML or XML"),
        ({"a.en": SGML, "a.de": SGML * 2}, r"has 1 segments but .* has 2\."),
        ({"en.xml": XML, "de.xml": XML}, "is XML with <doc> at its top"),
        ({"a.en": "1\tOne\n2\tTwo\n", "a.de": "1\tEins\n2\tZwei\n"}, "has a tab in its lines"),
        ({"a.en": "One\n", "b.en": "Two\n"}, "are named as en and en"),
        ({"a.en": "One\n", "b-2.fr": "Un\n"}, "are named as en and fr"),
        ({"a.de": "Eins\n", "other.txt": "One\n"}, "seem to be de and en"),
        ({"news.de-en.tsv": "Eins\tOne\n"}, r"de before en in its name.*data\.columns"),
        ({"for_german.txt": "One\n", "from_english.txt": "Eins\n"}, "seem to be de and en"),
        ({"a.csv": "en,de\na,b\nGerman,English\nc,d\n"}, "line 3 may be another header"),
        ({"b.csv": "en,de\nOil,Öl\n".encode() + b"for,f\xfcr\n"}, "line 3: not UTF-8 text"),
        ({"a.vtt": "WEBVTT\n\n00:01.000 --> 00:03.000\nOne\n"}, "holds subtitles"),
        ({"a.en": CUE.encode("utf-16"), "a.de": CUE}, "holds subtitles"),
        (dict.fromkeys(["a.en", "a.de"], "1\n0:00:01 --> 0:00:03\nOne\n"), "holds subtitles"),
        (dict.fromkeys(["a.en", "a.de"], "[00:01.00]One\n"), "holds subtitles"),
        (dict.fromkeys(["a.en", "a.de"], "<tt>\n<p>One</p></tt>\n"), "holds subtitles"),
        ({"a.tgz": archive("tar")}, "is a tar archive"),
        ({"a.zip": archive("zip")}, "is a zip archive"),
        ({"a.po": '# A note\nmsgid "One"\nmsgstr "Eins"\n'}, "is a gettext catalogue"),
        ({"a.json": '[["One", "Eins"]]'}, "item 1: not an object"),
        ({"a.json": '[{"en": "One", "de": "Eins"}, {"en"'}, "not valid JSON after item 1"),
        ({"a.xlsx": archive("zip")}, "cannot be read as a workbook"),
        ({"a.tsv": "door\tTür\n".encode() * 99 + b"for\tf\xfcr\n"}, r"not .* text.*data\.encoding"),
    ],
)
def test_a_file_is_refused_as_what_it_is(written, files, message):
    with pytest.raises(UserError, match=message):
        written(files)


def test_codes_inside_a_word_add_no_space(written):
    text = (INPUTS / "breaks.tmx").read_text()
    text = text.replace("Line two", "t<bpt>&lt;b></bpt>w<ept>&lt;/b></ept>o<ph>{1}</ph>three<ph/>.")
    assert written({"a.tmx": text})[0][0] == "Line one two three."


def test_files_that_each_hold_pairs_are_not_paired_with_each_other(written):
    pairs, _ = read("bars1.txt bars2.txt glossary.tsv")
    assert pairs[1:3] == [
        ("The town has a port.", "Die Stadt hat einen Hafen."),
        ("It rains today.", "Heute regnet es."),
    ]
    assert written({"a.txt": "".join(f"{a} ||| {b}\n" for a, b in SIX)}) == SIX
    assert written({"a.en": "a ||| b\n", "a.de": "c ||| d\n"}) == [("a ||| b", "c ||| d")]
    two = [("a", "b"), ("c", "d")]
    assert written({"1.txt": "en,de\na,b\n", "2.txt": "de,en\nd,c\n"}) == two
    assert written({"1.txt": "a;b\nc;d\n", "2.txt": "a;b\nc;d\n"}, delimiter=";") == two * 2
    assert written({"a.en": "a;b\nc;d\n", "a.de": "e;f\ng;h\n"}, delimiter=";")[0] == ("a;b", "e;f")


@pytest.mark.parametrize("sign", [";", ",", " | ", " || ", " = ", " => ", " ### ", " <sep> "])
def test_files_of_pairs_with_any_separator_are_refused_with_it(written, sign):
    lines = [f"{source}{sign}{target}\n" for source, target in SIX if "," not in source + target]
    with pytest.raises(UserError, match=re.escape(f"one {sign.strip()!r} in their lines")):
        written({"1.txt": "".join(lines[:2]), "2.txt": "".join(lines[2:])})


def test_prose_in_files_without_a_language_in_their_names_is_paired(written):
    sources, targets = ("\n".join(side) for side in zip(*SIX, strict=True))
    assert written({"1.txt": sources, "2.txt": targets}) == SIX


def test_a_test_set_in_wmts_sgml(written):
    files = {"news-ref.de.sgm": SGML.replace("One", "Eins"), "news-src.en.sgm": SGML}
    assert written(files) == [("One", "Eins")]


def test_quotes_that_excel_adds_for_commas_are_no_text(written):
    saved = '"Yes, I know."\t"Ja, ich weiß."\nGood morning\tGuten Morgen\n'
    assert written({"a.tsv": saved}) == [SIX[1], SIX[4]]
    speech = '"Yes, I know."\t"Ja, ich weiß."\nWell, then\tAlso\n'
    assert written({"a.tsv": speech})[0] == ('"Yes, I know."', '"Ja, ich weiß."')


def test_parquets_unused_columns_are_not_read(tmp_path):
    never = pyarrow.array([2**62], pyarrow.timestamp("us"))
    parquet.write_table(pyarrow.table({"at": never, "de": ["a"], "en": ["b"]}), tmp_path / "a.pq")
    assert read("a.pq", folder=tmp_path)[0] == [("b", "a")]


def test_what_was_decided_is_said(written, capsys):
    written({"a.csv": "Deutsch;English\nDie Tür ist zu.;The door is shut.\n".encode("cp1252")})
    *_, kind, source, target = capsys.readouterr().err.splitlines()
    assert kind.endswith("a.csv: CSV with ';', in CP1252")
    assert source == "  en is column 'English', starting with 'The door is shut.'"
    assert target == "  de is column 'Deutsch', starting with 'Die Tür ist zu.'"
