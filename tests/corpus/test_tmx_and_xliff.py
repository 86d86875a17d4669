"""TMX and XLIFF: segments, inline codes and declared encodings."""

import pytest

from project import INPUTS
from readers import SIX

SALT = "We're out of salt & pepper."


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
