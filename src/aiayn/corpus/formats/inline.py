"""The text of a segment in TMX or XLIFF, without its inline codes and its deleted words."""

import html
import re
from collections.abc import Mapping
from xml.etree.ElementTree import Element

# These stand for the original document's markup: on its own, or around some text.
_PLACEHOLDERS, _ENCLOSING = ("ph", "x"), ("bpt", "ept", "it", "ut", "bx", "ex", "sc", "ec")
_BREAK = re.compile(r"(?i)</?(w:)?(br|p|li|td|div|tab)\b|\\(n|t|par|line|tab)\b|\A\s+\Z")
_ENTITIES = re.compile(r"(&#?\w+;)+")
_SIGN = re.compile(r"[&'\"<>]|[^\0-\x7f]")  # that a tool protects, though it is text
_MEMOQ_CODE = re.compile(r'<mq:[^>]*?\bval="([^"]*)"')
_BREAK_TYPE = re.compile(r"(?i)(.*[-:])?(lb|br)")
_GAP = "\0"  # where a placeholder stood


def text_of(segment: Element | None, codes: Mapping[str, str]) -> str:
    """A break parts words, and so does a placeholder between two letters.

    `codes` has the markup that the file keeps elsewhere, by its id.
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
            parts.append(" " * (item.get("mtype") == "seg"))  # XLIFF 1.2's mark of a sentence
    first, *others = [*filter(None, "".join(parts).split(_GAP))] or [""]
    for other in others:
        first += " " * (_is_letter(first[-1]) and _is_letter(other[0])) + other
    return first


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
