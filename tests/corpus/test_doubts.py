"""Files that could pass for other pairs than they hold: each is read rightly, or refused."""

import io
import json
import re
import tarfile
import zipfile
from collections import Counter
from datetime import datetime

import openpyxl
import pyarrow
import pytest
from pyarrow import parquet

from aiayn.base.errors import UserError
from aiayn.corpus.own import read_files
from aiayn.corpus.prepare import drop_blank
from aiayn.corpus.settings import CorpusSettings
from project import INPUTS

SIX = [
    ("The dog sleeps.", "Der Hund schläft."),
    ("Yes, I know.", "Ja, ich weiß."),
    ('He said "hello" to me.', "Er sagte „hallo“ zu mir."),
    ("It costs 3.50 euros.", "Es kostet 3,50 Euro."),
    ("Good morning", "Guten Morgen"),
    ("We are going home.", "Wir gehen nach Hause."),
]
SALT = "We're out of salt & pepper."


def read(files, pair="en-de", folder=INPUTS, **settings):
    names, dropped = tuple(str(folder / name) for name in files.split()), Counter()
    found = read_files(names, pair, CorpusSettings("files", train_files=names, **settings), dropped)
    return list(drop_blank(found, dropped)), dropped


@pytest.fixture
def written(tmp_path):
    def read_written(files, pair="en-de", **settings):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read(" ".join(files), pair, tmp_path, **settings)[0]

    return read_written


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


def tmx_of(source, target="Ja", language="de"):
    variants = f'<tuv xml:lang="en"><seg>{source}</seg></tuv>'
    variants += f'<tuv xml:lang="{language}"><seg>{target}</seg></tuv>'
    return f"<tmx><body><tu>{variants}</tu></body></tmx>"


def xliff_of(source, header=""):
    unit = f"<trans-unit><source>{source}</source><target>Ja</target></trans-unit>"
    file = f'<file source-language="en" target-language="de"><header>{header}</header>{unit}</file>'
    return f'<xliff xmlns:mq="MQXliff">{file}</xliff>'


TRADOS_TAG = '<tag-defs><tag id="7"><ph name="entity">&amp;amp;</ph></tag></tag-defs>'
MEMOQ_CHANGE = '<mrk mtype="x-mq-tc" mq:tctype="{}">{}</mrk>'
BREAK_BY_REFERENCE = """<xliff srcLang="en" trgLang="de"><file><unit>
<originalData><data id="d">&lt;br/></data></originalData>
<segment><source>One.<ph id="1" dataRef="d"/>Two.</source><target>Ja</target></segment>
</unit></file></xliff>"""


@pytest.mark.parametrize(
    ("content", "source"),
    [
        (tmx_of("We<ph>&amp;#39;</ph>re out of salt <ph>&amp;amp;</ph> pepper."), SALT),
        (tmx_of("A caf<ph>&amp;eacute;</ph> <ph>{1}</ph>"), "A café"),
        (tmx_of('R<ph>&lt;mq:ch val="&amp;amp;" /></ph>D'), "R&D"),
        (xliff_of('One.<x id="1" equiv-text="&lt;br/>"/>Two.'), "One. Two."),
        (xliff_of('R<x id="7"/>D', TRADOS_TAG), "R&D"),
        (xliff_of(MEMOQ_CHANGE.format("del", "Open") + MEMOQ_CHANGE.format("ins", "Shut")), "Shut"),
        (xliff_of('<mrk mtype="x-mq-deleted">Open</mrk>Shut'), "Shut"),
        (xliff_of('One.<x id="1" ctype="x-html-br"/>Two.'), "One. Two."),
        (tmx_of("R<ut>&amp;amp;</ut>D"), "R&D"),
        (BREAK_BY_REFERENCE, "One. Two."),
    ],
)
def test_codes_give_the_text_that_they_stand_for(written, content, source):
    assert written({"a.xml": content}) == [(source, "Ja")]


@pytest.mark.parametrize(
    ("declared", "codec", "language", "text"),
    [
        ("Shift_JIS", "cp932", "ja", "①子供"),
        ("Windows-31J", "cp932", "ja", "子供"),
        ("x-sjis", "cp932", "ja", "子供"),
        ("Shift_JIS", "utf-8", "ja", "子供"),
        ("GB2312", "gbk", "zh", "孩子们"),
        ("windows-1250", "cp1250", "pl", "żółć"),
        ("ISO-8859-1", "cp1252", "de", "„Tür“"),
    ],
)
def test_xml_is_read_in_the_encoding_that_it_declares(written, declared, codec, language, text):
    content = f"<?xml version='1.0' encoding='{declared}'?>{tmx_of('Word', text, language)}"
    assert written({"a.tmx": content.encode(codec)}, f"en-{language}") == [("Word", text)]


def test_sentences_that_the_source_itself_marks_are_paired_by_their_ids(written):
    marks = '<mrk mtype="seg" mid="1">{}</mrk> <mrk mtype="seg" mid="2">{}</mrk>'
    content = xliff_of(marks.format("No.", "Yes.")).replace("Ja", marks.format("", "Ja."))
    assert written({"a.xlf": content}) == [("Yes.", "Ja.")]


def workbook(rows, change=lambda sheet: sheet):
    """`change` edits the sheet's XML, to give what no library would write."""
    book, plain, changed = openpyxl.Workbook(), io.BytesIO(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    book.save(plain)
    with zipfile.ZipFile(plain) as old, zipfile.ZipFile(changed, "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            text = old.read(name).decode()
            new.writestr(name, change(text) if name.endswith("sheet1.xml") else text)
    return changed.getvalue()


def test_a_workbook_costs_only_what_it_stores(written):
    rows = [(f"row {number}", f"Zeile {number}") for number in range(1_000)]

    def spread_out(sheet):
        sheet = sheet.replace("</row>", '<c r="XFD1" s="0"/></row>')
        return sheet.replace('<row r="1000"', '<row r="2000000000"')

    assert written({"a.xlsx": workbook(rows, spread_out)}) == rows


def test_a_workbook_is_refused_with_the_true_cause(written):
    with pytest.raises(UserError, match="text in only one column"):
        written({"a.xlsx": workbook([pair[:1] for pair in SIX])})
    with pytest.raises(UserError, match="line 2: has text beyond the limit of 1,024 columns"):
        written({"a.xlsx": workbook(SIX, lambda sheet: sheet.replace('"B2"', '"XFD2"'))})
    empty_cells = "<c/>" * 200_000 + "</row>"
    with pytest.raises(UserError, match="over 500,000 XML tags"):
        written({"a.xlsx": workbook(SIX, lambda sheet: sheet.replace("</row>", empty_cells))})


def test_xliff_2_and_untranslated_units(written):
    two = """<xliff xmlns="urn:oasis:names:tc:xliff:document:2.0" srcLang="en-US" trgLang="de">
    <file><unit><originalData><data id="d">&lt;b></data></originalData>
    <segment><source>A <pc id="1">big</pc> dog.</source>
    <target>Ein<ph id="2"/>Hund.</target></segment>
    <ignorable><source> </source></ignorable><segment><source>Not yet.</source></segment>
    </unit></file></xliff>"""
    assert written({"a.xml": two}) == [("A big dog.", "Ein Hund.")]
    one = (INPUTS / "units.xlf").read_text().replace("<target>Ja", '<target state="new">Ja')
    one = one.replace(
        "</trans-unit>", "<alt-trans><target>Anders</target></alt-trans></trans-unit>"
    )
    assert written({"a.xliff": one}) == [SIX[0], SIX[2]]


def test_a_workbooks_sheets_and_kinds_of_cell(tmp_path, capsys):
    book = openpyxl.Workbook()
    book.active.append(["Made for a test", "only"])
    for name, rows in {
        "One": SIX,
        "Two": [(7, 1.5), (datetime(2020, 1, 2), True), ("#N/A", "x")],
    }.items():
        sheet = book.create_sheet(name)
        for row in [("A title",), (), ("English", "German"), *rows]:
            sheet.append(row)
    book.save(tmp_path / "a.xlsx")
    pairs, dropped = read("a.xlsx", folder=tmp_path)
    assert pairs == [*SIX, ("7", "1.5"), ("2020-01-02", "TRUE")]
    assert dropped == {"above the header": 2, "blank source": 1}
    assert "the sheet 'Sheet' is left out" in capsys.readouterr().err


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
