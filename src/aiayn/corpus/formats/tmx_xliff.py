"""TMX and XLIFF, the XML files of translators' tools."""

import codecs
import html
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, XMLPullParser

from aiayn.base.errors import SettingError, UserError
from aiayn.corpus.encodings import Charset, text_blocks
from aiayn.corpus.formats.json_parquet import Entry
from aiayn.corpus.streams import open_bytes

_XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
_UNTRANSLATED = ("new", "needs-translation")
_DECLARATION = re.compile(rb"""<\?xml[^>]*encoding\s*=\s*["']([\w.:-]+)""")
# Windows writes these under the names of the encodings that they extend.
_SUPERSETS = {"iso8859-1": "cp1252", "shift_jis": "cp932", "gb2312": "gb18030", "euc_kr": "cp949"}

# These stand for the original document's markup: on its own, or around some text.
_PLACEHOLDERS, _ENCLOSING = ("ph", "x"), ("bpt", "ept", "it", "ut", "bx", "ex", "sc", "ec")
_BREAK = re.compile(r"(?i)</?(w:)?(br|p|li|td|div|tab)\b|\\(n|t|par|line|tab)\b|\A\s+\Z")
_ENTITIES = re.compile(r"(&#?\w+;)+")
_SIGN = re.compile(r"[&'\"<>]|[^\0-\x7f]")  # that a tool protects, though it is text
_MEMOQ_CODE = re.compile(r'<mq:[^>]*?\bval="([^"]*)"')
_BREAK_TYPE = re.compile(r"(?i)(.*[-:])?(lb|br)")
_GAP = "\0"  # where a placeholder stood


def tmx_entries(path: Path, charset: Charset) -> Iterator[Entry]:
    """A unit's segments, by language."""
    for number, (unit, _) in enumerate(_units(path, charset, "tmx", ("tu",)), start=1):
        segments: dict[str, str] = {}
        for variant in unit.findall("tuv"):
            language = variant.get(_XML_LANG) or variant.get("lang", "")
            segments.setdefault(language, _text_of(variant.find("seg"), {}))
        yield f"unit {number}", segments


def xliff_entries(path: Path, charset: Charset) -> Iterator[Entry]:
    """Of versions 1.2 and 2, an entry a segment. One that is yet to be translated is blank."""
    number = 0
    trados_codes: dict[str, str] = {}
    for unit, parents in _units(path, charset, "xliff", ("trans-unit", "unit", "tag")):
        if unit.tag == "tag":  # Trados keeps its placeholders' markup in the file's header.
            trados_codes[unit.get("id", "")] = unit.findtext("ph", "")
            continue
        number += 1
        around = {key: value for one in (*parents, unit) for key, value in one.items()}
        codes = {data.get("id", ""): data.text or "" for data in unit.iter("data")} or trados_codes
        for holder in unit.findall("segment") if unit.tag == "unit" else [unit]:
            source_lang = around.get("source-language") or around.get("srcLang")
            target_lang = around.get("target-language") or around.get("trgLang")
            languages = {
                "source_lang": source_lang or _language(holder, "source"),
                "target_lang": target_lang or _language(holder, "target"),
            }
            for source, target in _segments(holder, around.get("translate") != "no"):
                texts = {"source": _text_of(source, codes), "target": _text_of(target, codes)}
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


def as_declared(path: Path, charset: Charset) -> Charset:
    """Editors leave a declaration of Unicode behind when they convert, so only others count."""
    with open_bytes(path) as file:
        found = _DECLARATION.search(file.read(512))
    if charset.encoding or not found:
        return charset
    label = found[1].decode().lower().removeprefix("x-")
    try:
        name = codecs.lookup(label.replace("windows-31j", "cp932").replace("windows-", "cp")).name
        declared = replace(charset, encoding=_SUPERSETS.get(name, name))
    except (LookupError, SettingError):
        return charset
    return charset if name.startswith(("utf", "ascii")) else declared


def _units(
    path: Path, charset: Charset, root: str, names: tuple[str, ...]
) -> Iterator[tuple[Element, list[Element]]]:
    """Each element with one of `names`, and those around it. What has been read is let go."""
    parser: XMLPullParser[Element] = XMLPullParser(("start", "end"))
    parents: list[Element] = []
    started = False
    inside = 0  # how many of the parents have one of the names
    try:
        for block in text_blocks(path, charset):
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


def _text_of(segment: Element | None, codes: Mapping[str, str]) -> str:
    """Without inline codes and deleted words. `codes` has the markup kept elsewhere, by its id.

    A break parts words, and so does a placeholder between two letters.
    """
    if segment is None:
        return ""
    if not len(segment):
        return segment.text or ""
    parts: list[str] = []
    waiting: list[Element | str] = [segment]
    while waiting:
        item = waiting.pop()
        if isinstance(item, str):
            parts.append(item)
        elif item.tag == "cp":  # XLIFF 2's spelling of a control character
            parts.append(" ")
        elif item.tag in _PLACEHOLDERS + _ENCLOSING:
            parts.append(_stand_in(item, codes))
        elif not _is_deleted(item):
            waiting += [one for child in item[::-1] for one in (child.tail or "", child)]
            waiting.append(item.text or "")
            if item.get("mtype") == "seg":  # XLIFF 1.2's mark of a sentence
                parts.append(" ")
    text = ""
    for run in filter(None, "".join(parts).split(_GAP)):
        parts_words = text and _is_letter(text[-1]) and _is_letter(run[0])
        text += f" {run}" if parts_words else run
    return text


def _stand_in(element: Element, codes: Mapping[str, str]) -> str:
    """A space for a break, the character that a placeholder protects, or else no text."""
    if any(_BREAK_TYPE.fullmatch(element.get(key, "")) for key in ("type", "ctype", "subType")):
        return " "
    is_placeholder = element.tag in _PLACEHOLDERS
    reference = element.get("id" if element.tag == "x" else "dataRef", "")
    forms = [*map(element.get, ("equiv-text", "equiv", "disp")), codes.get(reference)]
    for code in filter(None, [*forms, "".join(element.itertext())]):
        if wrapped := _MEMOQ_CODE.match(code):
            code = html.unescape(wrapped[1])
        plain = html.unescape(code)
        if _BREAK.search(plain):
            return " "
        is_escaped = _ENTITIES.fullmatch(code) and not _ENTITIES.search(plain)
        if is_escaped or (is_placeholder and _SIGN.fullmatch(code)):
            return plain
    return _GAP if is_placeholder else ""


def _is_deleted(element: Element) -> bool:
    """As a tracked change. Trados has the `mtype` x-sdl-deleted, and memoQ the `tctype` del."""
    types = [value for key, value in element.items() if key.endswith("type")]
    return any(kind.rpartition("-")[2] in ("del", "deleted") for kind in [element.tag, *types])


def _is_letter(sign: str) -> bool:
    """Or a digit. Scripts without case are left alone, as many have no spaces."""
    return sign.isdigit() or sign.lower() != sign.upper()
