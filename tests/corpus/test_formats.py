"""Every format, written by its usual library and as people save it, gives the same pairs."""

import bz2
import csv
import gzip
import io
import json
import lzma
from collections import Counter
from xml.etree import ElementTree

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aiayn.base.errors import UserError
from aiayn.corpus.lines import MAX_LINE_CHARACTERS, normalize
from aiayn.corpus.prepare import drop_blank
from aiayn.corpus.settings import CorpusSettings
from aiayn.corpus.user_files import read_files

PAIRS = [
    ("The door is green, I think.", "Die Tür ist grün, glaube ich."),
    ("NA", "null"),
    ("007", "1.50"),
    ('She said "no"; he left.', "Sie sagte „nein“; er ging."),
    ("=A1 <b> & a|b", "5 € für Öl"),
]


def table(pairs=PAIRS, header=("en", "de"), **options):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n"} | options).writerows(
        [*[header] * any(header), *pairs]
    )
    return text.getvalue()


def raw_tabs(pairs=PAIRS):
    return "".join(f"{source}\t{target}\n" for source, target in pairs)


def json_lines(pairs=PAIRS, nested=False):
    records = ({"de": target, "en": source} for source, target in pairs)
    wrapped = ({"id": 1, "translation": r} if nested else r for r in records)
    return "".join(f"{json.dumps(record, ensure_ascii=nested)}\n" for record in wrapped)


def tmx(pairs=PAIRS):
    body = ElementTree.SubElement(root := ElementTree.Element("tmx"), "body")
    for source, target in pairs:
        unit = ElementTree.SubElement(body, "tu")
        for language, text in (("DE-de", target), ("fr", "non"), ("en-US", source)):
            variant = ElementTree.SubElement(unit, "tuv", {"xml:lang": language})
            ElementTree.SubElement(variant, "seg").text = text
    return ElementTree.tostring(root, "unicode")


def json_array(pairs=PAIRS):
    return json.dumps(
        [{"de": target, "en": source} for source, target in pairs], indent=1, ensure_ascii=False
    )


def xliff(pairs=PAIRS):
    languages = {"source-language": "en", "target-language": "de-DE"}
    file = ElementTree.SubElement(root := ElementTree.Element("xliff"), "file", languages)
    for pair in pairs:
        unit = ElementTree.SubElement(file, "trans-unit")
        for role, text in zip(("source", "target"), pair, strict=True):
            ElementTree.SubElement(unit, role).text = text
    return ElementTree.tostring(root, "unicode")


def parquet(pairs=PAIRS, nested=False):
    frame = pd.DataFrame(pairs, columns=["en", "de"])
    return (
        pd.DataFrame({"translation": frame.to_dict("records")}) if nested else frame
    ).to_parquet()


def read(folder, name, content, dropped=None, **settings):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    names, dropped = (str(folder / name),), Counter() if dropped is None else dropped
    found = read_files(
        names, "en-de", CorpusSettings("files", train_files=names, **settings), dropped
    )
    return list(drop_blank(found, dropped))


TEXTS = {"a.csv": table(), "a.tsv": raw_tabs(), "a.jsonl": json_lines(), "a.tmx": tmx()}
TEXTS |= {"a.json": json_array(), "a.xlf": xliff()}
SAVED = {
    "plain": str.encode,
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "windows-1252": lambda text: text.encode("cp1252"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "empty rows": lambda text: ("\n" + text.replace("\n", "\n\n")).encode(),
    ".gz": lambda text: gzip.compress(text.encode()),
    ".bz2": lambda text: bz2.compress(text.encode("utf-16")),
    ".xz": lambda text: lzma.compress(text.encode()),
}


@pytest.mark.parametrize("name", TEXTS)
@pytest.mark.parametrize("way", SAVED)
def test_each_text_format_however_it_is_saved(tmp_path, name, way):
    assert read(tmp_path, name + way * way.startswith("."), SAVED[way](TEXTS[name])) == PAIRS


LAYOUTS = {
    "semicolons.csv": table(delimiter=";"),
    "all quoted.csv": table(quoting=csv.QUOTE_ALL),
    "other case.csv": table(header=("EN", " De ")),
    "other order.csv": table([pair[::-1] for pair in PAIRS], ("German", "English")),
    "roles.csv": table(header=("source", "target")),
    "no header.csv": table(header=()),
    "no header, semicolons.csv": table(header=(), delimiter=";"),
    "title.csv": f"My corpus,\n,\n{table()},\n",
    "hint.csv": f"sep=;\n{table(delimiter=';')}",
    "pandas' index.csv": pd.DataFrame(PAIRS, columns=["en", "de"]).to_csv(),
    "from a spreadsheet.tsv": table(delimiter="\t"),
    "title.tsv": f"My corpus\n{raw_tabs()}",
    "two joined.csv": table(PAIRS[:2]) + table(PAIRS[2:]),
    "nested.jsonl": json_lines(nested=True),
    "flat.parquet": parquet(),
    "nested.parquet": parquet(nested=True),
    "tabs.txt": raw_tabs(),
    "json.txt": json_lines(),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_each_layout(tmp_path, name):
    assert read(tmp_path, name, LAYOUTS[name]) == PAIRS


def test_a_stray_quote_in_tsv_swallows_no_line(tmp_path):
    pairs = [('"Well, it starts', '"Nun, es beginnt'), *PAIRS, ('and ends."', 'und endet."')]
    assert read(tmp_path, "a.tsv", raw_tabs(pairs)) == pairs


def test_markup_codes_in_tmx_are_left_out(tmp_path):
    text = tmx([("A X dog", "Ein Hund")]).replace("X", "<bpt>&lt;b></bpt><hi>big</hi>")
    assert read(tmp_path, "a.tmx", text) == [("A big dog", "Ein Hund")]


def test_unquoted_commas_never_make_a_pair_of_one_sentences_halves(tmp_path):
    text = "en,de\n" + "Well, yes,Nun ja\n" * 5 + "No,Nein\n"
    assert read(tmp_path, "a.csv", text) == [("No", "Nein")]
    assert read(tmp_path, "a.csv", "en,de,\nNo,Nein,a note\n") == [("No", "Nein")]


@pytest.mark.parametrize("encoding", ["cp1251", "gbk", "iso2022_jp"])
def test_a_named_encoding_leaves_utf_8_files_alone(tmp_path, encoding):
    for saved_as in (encoding, "utf-8"):
        content = "a\tb\ndog\tсобака\n".encode(saved_as)
        assert read(tmp_path, "a.tsv", content, encoding=encoding)[1] == ("dog", "собака")


def test_rows_that_are_no_pairs_are_counted_by_reason(tmp_path):
    dropped, text = Counter(), f"Title\n{table()}one,two,three\nalone\n,allein\n"
    assert read(tmp_path, "a.csv", text, dropped) == PAIRS
    reasons = ("above the header", "too many cells", "blank target", "blank source")
    assert dropped == dict.fromkeys(reasons, 1)


@pytest.mark.parametrize(
    ("name", "content", "setting", "first"),
    [
        ("a.csv", "a,b,c\nd,e,f\n", {"columns": (3, 1)}, ("c", "a")),
        ("a.csv", "en,fr\none,un\n", {"columns": ("en", "fr")}, ("one", "un")),
        ("a.csv", "en-US,en-GB,de\na,b,c\n", {"columns": ("en-GB", "de")}, ("b", "c")),
        ("a.csv", "en,de,de\na,b,c\n", {"columns": (1, 3)}, ("a", "c")),
        ("a.csv", "a,b;c\nd,e;f\n", {"delimiter": ";"}, ("a,b", "c")),
        ("a.csv", 'en,de\n"a" b,c\n', {"quotes": "text"}, ('"a" b', "c")),
        ("a.jsonl", '{"x": "a", "y": "b"}\n', {"columns": ("y", "x")}, ("b", "a")),
    ],
)
def test_an_ambiguous_file_names_the_setting_that_settles_it(
    tmp_path, name, content, setting, first
):
    with pytest.raises(UserError, match=rf"{name}.*data\.{next(iter(setting))}"):
        read(tmp_path, name, content)
    assert read(tmp_path, name, content, **setting)[0] == first


BROKEN = {
    "a.jsonl": (json_lines()[:-9], "line 5: not a whole JSON object"),
    "b.jsonl": ('{"en": ["a"], "de": "b"}', "line 1: .* is not text"),
    "a.tmx": (tmx()[:-20], "not well-formed XML"),
    "b.tmx": (tmx().replace("non", "&nbsp;"), "undefined entity"),
    "a.parquet": (parquet()[:-20], "cannot be read as Parquet"),
    "a.csv": (b"PK\x03\x04", "a zip archive"),
}


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_file_is_refused_with_its_cause(tmp_path, name):
    with pytest.raises(UserError, match=f"{name}.*{BROKEN[name][1]}"):
        read(tmp_path, name, BROKEN[name][0])


WRITERS = {"a.csv": table, "a.jsonl": json_lines, "a.tmx": tmx, "a.parquet": parquet}
WRITERS |= {"a.json": json_array, "a.xlf": xliff}


@pytest.mark.parametrize("name", WRITERS)
def test_a_sentence_past_the_limit_is_refused(tmp_path, name):
    with pytest.raises(UserError, match="longer than the limit"):
        read(tmp_path, name, WRITERS[name]([("x" * (MAX_LINE_CHARACTERS + 1), "y")]))


def test_a_file_that_unpacks_beyond_reason_is_refused(tmp_path):
    content = gzip.compress(b"a\tb\n" * 250_000) * 120
    with pytest.raises(UserError, match="unpacks to over 100 MB and over 100 times its size"):
        read(tmp_path, "a.tsv.gz", content)


SIGNS = st.one_of(st.sampled_from('",;|\t\n\r <&\\\x85\u2028'), st.characters(categories="LNPSZM"))
CELLS = st.text(SIGNS, max_size=12)


@pytest.mark.parametrize("name", WRITERS)
@given(pairs=st.lists(st.tuples(CELLS, CELLS), max_size=6))
def test_any_text_survives_the_formats_own_writer(tmp_path_factory, name, pairs):
    pairs, folder = [PAIRS[0], *pairs], tmp_path_factory.mktemp("any")
    expected = [pair for pair in (tuple(map(normalize, pair)) for pair in pairs) if all(pair)]
    assert read(folder, name, WRITERS[name](pairs)) == expected


@pytest.mark.parametrize("name", [*TEXTS, "a.txt"])
@given(place=st.integers(0, 200), junk=st.binary(max_size=8), cut=st.integers(0, 30))
def test_any_damage_gives_clean_pairs_or_a_message(tmp_path_factory, name, place, junk, cut):
    whole = TEXTS.get(name, table()).encode()
    try:
        pairs = read(
            tmp_path_factory.mktemp("any"), name, whole[:place] + junk + whole[place + cut :]
        )
    except UserError as error:
        message = str(error)
    else:
        message = name
        assert all(len(text.splitlines()) == 1 and text.encode() for p in pairs for text in p)
    assert name in message
