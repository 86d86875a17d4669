"""TMX and XLIFF, the XML files of translators' tools, as records."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, XMLPullParser

from aiayn.base.errors import UserError
from aiayn.corpus.encodings import Decoding, text_blocks
from aiayn.corpus.formats.records import Record
from aiayn.corpus.streams import open_bytes

_XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
# These stand for the original document's markup: on its own, or around some text.
_PLACEHOLDERS, _ENCLOSING = ("ph", "x"), ("bpt", "ept", "it", "ut", "bx", "ex", "sc", "ec")
_BREAK = re.compile(r"(?i)</?(br|p|li|td|div)\b|\\(n|t|par|line|tab)\b|\A\s+\Z")
_UNTRANSLATED = ("new", "needs-translation")


def tmx_records(path: Path, decoding: Decoding) -> Iterator[Record]:
    """A unit's segments, by language."""
    for number, (unit, _) in enumerate(_units(path, decoding, "tmx", ("tu",)), start=1):
        segments: dict[str, str] = {}
        for variant in unit.findall("tuv"):
            language = variant.get(_XML_LANG) or variant.get("lang", "")
            segments.setdefault(language, "".join(map(_text, variant.findall("seg")[:1])))
        yield f"unit {number}", segments


def xliff_records(path: Path, decoding: Decoding) -> Iterator[Record]:
    """Of versions 1.2 and 2. A target that is marked as yet to be translated is blank."""
    units = _units(path, decoding, "xliff", ("trans-unit", "segment"))
    for number, (unit, parents) in enumerate(units, start=1):
        around = {key: value for one in (*parents, unit) for key, value in one.items()}
        targets = [one for one in unit.findall("target") if one.get("state") not in _UNTRANSLATED]
        record = {
            "source": "".join(map(_text, unit.findall("source"))),
            "target": "" if around.get("translate") == "no" else "".join(map(_text, targets)),
            "source_lang": around.get("source-language")
            or around.get("srcLang")
            or _language(unit, "source"),
            "target_lang": around.get("target-language")
            or around.get("trgLang")
            or _language(unit, "target"),
        }
        yield f"unit {number}", record


def as_declared(path: Path, decoding: Decoding) -> Decoding:
    """Editors leave a declaration of Unicode behind when they convert, so only others count."""
    with open_bytes(path) as file:
        start = file.read(512).lower()
    found = re.search(rb"<\?xml[^>]*encoding=.(iso-8859-\d+|windows-125\d|koi8-r)", start)
    return replace(decoding, encoding=decoding.encoding or (found[1].decode() if found else None))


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


def _text(segment: Element) -> str:
    """Without its codes. A break parts words, and so does a placeholder between two letters."""
    if not len(segment):
        return segment.text or ""
    parts: list[str] = []
    waiting: list[Element | str] = [segment]
    while waiting:
        item = waiting.pop()
        if isinstance(item, str):
            parts.append(item)
        elif item.tag in _PLACEHOLDERS + _ENCLOSING:
            marked = {"lb", "xlf:lb"} & {item.get(key) for key in ("type", "ctype", "subType")}
            is_break = marked or _BREAK.search("".join(item.itertext()))
            parts.append(" " if is_break else "\0" * (item.tag in _PLACEHOLDERS))
        else:
            waiting += [one for child in item[::-1] for one in (child.tail or "", child)]
            waiting.append(item.text or "")
            parts.append(" " * (item.get("mtype") == "seg"))  # XLIFF 1.2's mark of a sentence
    first, *others = [*filter(None, "".join(parts).split("\0"))] or [""]
    for other in others:
        first += " " * (_is_letter(first[-1]) and _is_letter(other[0])) + other
    return first


def _is_letter(sign: str) -> bool:
    """Or a digit. Scripts without case are left alone, as many have no spaces."""
    return sign.isdigit() or sign.lower() != sign.upper()
