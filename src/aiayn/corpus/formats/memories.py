"""TMX and XLIFF, the XML files of translators' tools, as records."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, XMLPullParser

from aiayn.base.errors import SettingError, UserError
from aiayn.corpus.encodings import Decoding, text_blocks
from aiayn.corpus.formats.inline import text_of
from aiayn.corpus.formats.records import Record
from aiayn.corpus.streams import open_bytes

_XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
_UNTRANSLATED = ("new", "needs-translation")
_DECLARATION = re.compile(rb"""<\?xml[^>]*encoding\s*=\s*["']([\w.:-]+)""")
# Windows writes these under the names of the encodings that they extend.
_SUPERSETS = {"iso8859-1": "cp1252", "shift_jis": "cp932", "gb2312": "gb18030", "euc_kr": "cp949"}


def tmx_records(path: Path, decoding: Decoding) -> Iterator[Record]:
    """A unit's segments, by language."""
    for number, (unit, _) in enumerate(_units(path, decoding, "tmx", ("tu",)), start=1):
        segments: dict[str, str] = {}
        for variant in unit.findall("tuv"):
            language = variant.get(_XML_LANG) or variant.get("lang", "")
            segments.setdefault(language, text_of(variant.find("seg"), {}))
        yield f"unit {number}", segments


def xliff_records(path: Path, decoding: Decoding) -> Iterator[Record]:
    """Of versions 1.2 and 2, a record a segment. One that is yet to be translated is blank."""
    number, trados_codes = 0, dict[str, str]()
    for unit, parents in _units(path, decoding, "xliff", ("trans-unit", "unit", "tag")):
        if unit.tag == "tag":  # Trados keeps its placeholders' markup in the file's header.
            trados_codes[unit.get("id", "")] = unit.findtext("ph", "")
            continue
        number += 1
        around = {key: value for one in (*parents, unit) for key, value in one.items()}
        codes = {data.get("id", ""): data.text or "" for data in unit.iter("data")} or trados_codes
        for holder in unit.findall("segment") if unit.tag == "unit" else [unit]:
            languages = {
                "source_lang": around.get("source-language")
                or around.get("srcLang")
                or _language(holder, "source"),
                "target_lang": around.get("target-language")
                or around.get("trgLang")
                or _language(holder, "target"),
            }
            for source, target in _segments(holder, around.get("translate") != "no"):
                texts = {"source": text_of(source, codes), "target": text_of(target, codes)}
                yield f"unit {number}", texts | languages


def _segments(unit: Element, is_translatable: bool) -> list[tuple[Element | None, Element | None]]:
    """Sources with their targets: by `mid` where both sides mark their sentences, or else whole."""
    target = unit.find("target")
    if target is None or target.get("state") in _UNTRANSLATED or not is_translatable:
        target = None
    sources = _marked(unit.find("seg-source")) or _marked(unit.find("source"))
    targets = _marked(target)
    if sources and (targets or target is None):
        return [(source, targets.get(mid)) for mid, source in sources.items()]
    return [(unit.find("source"), target)]


def _marked(side: Element | None) -> dict[str | None, Element]:
    marks = () if side is None else side.iter("mrk")
    return {mark.get("mid"): mark for mark in marks if mark.get("mtype") == "seg"}


def as_declared(path: Path, decoding: Decoding) -> Decoding:
    """Editors leave a declaration of Unicode behind when they convert, so only others count."""
    with open_bytes(path) as file:
        found = _DECLARATION.search(file.read(512))
    if decoding.encoding or not found:
        return decoding
    label = found[1].decode().lower().removeprefix("x-")
    try:
        name = codecs.lookup(label.replace("windows-31j", "cp932").replace("windows-", "cp")).name
        declared = replace(decoding, encoding=_SUPERSETS.get(name, name))
    except (LookupError, SettingError):
        return decoding
    return decoding if name.startswith(("utf", "ascii")) else declared


def _units(
    path: Path, decoding: Decoding, root: str, names: tuple[str, ...]
) -> Iterator[tuple[Element, list[Element]]]:
    """Each element with one of `names`, and those around it. What has been read is let go."""
    parser: XMLPullParser[Element] = XMLPullParser(("start", "end"))
    parents, started, inside = list[Element](), False, 0
    try:
        for block in text_blocks(path, decoding):
            parser.feed(block if started else block.lstrip())  # Nothing may precede a declaration.
            started = started or bool(block.strip())
            for event, element in parser.read_events():  # type: ignore[misc]
                assert isinstance(element, Element)
                if event == "start":
                    element.tag = element.tag.rpartition("}")[2]
                    if not parents and element.tag.lower() != root:
                        raise UserError(
                            f"{path} is XML with <{element.tag}> at its top, and not "
                            f"{root.upper()}. Save it as TMX, as XLIFF or as plain text."
                        )
                    parents.append(element)
                    inside += element.tag in names
                    continue
                parents.pop()
                if element.tag in names:
                    inside -= 1
                    yield element, parents
                if parents and not inside:
                    parents[-1].remove(element)
        parser.close()
    except ParseError as error:
        raise UserError(f"{path} is not well-formed XML: {error}. Mend it there.") from None


def _language(unit: Element, side: str) -> str | None:
    return next((child.get(_XML_LANG) for child in unit.findall(side)), None)
