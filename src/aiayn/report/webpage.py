"""The report's page as one HTML file, which holds its pictures and the files that it links to."""

import html
import re
from pathlib import Path
from string import Template
from urllib.parse import quote

from markdown_it import MarkdownIt
from markdown_it.token import Token

_TEMPLATE = Path(__file__).parent / "webpage.html"
_TYPES = {".svg": "image/svg+xml", ".pdf": "application/pdf"}


def anchor(heading: str) -> str:
    """As GitHub makes them."""
    return re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")


def webpage(markdown: str, folder: Path) -> str:
    parser = MarkdownIt("commonmark", {"html": False}).enable("table")
    tokens, headings = parser.parse(markdown), []
    for before, token in zip([None, *tokens], tokens, strict=False):
        if before and before.type == "heading_open":
            headings.append("".join(child.content for child in token.children or ()))
            before.attrSet("id", anchor(headings[-1]))
        for child in token.children or ():
            _embed(child, folder)
    body = parser.renderer.render(tokens, parser.options, {})
    template = Template(_TEMPLATE.read_text("utf-8"))
    return template.substitute(title=html.escape(headings[0]), body=body)


def _embed(token: Token, folder: Path) -> None:
    if token.type == "image":
        token.attrSet("src", _address(folder / str(token.attrs["src"])))
    elif token.type == "link_open" and not (target := str(token.attrs["href"])).startswith("#"):
        token.attrs = {}  # A link to a folder cannot travel with the page, and becomes plain text.
        if (folder / target).is_file():
            token.attrs = {"href": _address(folder / target), "download": target}


def _address(path: Path) -> str:
    kind = _TYPES.get(path.suffix, "text/plain;charset=utf-8")
    return f"data:{kind},{quote(path.read_bytes(), safe=' /:;,=()[]{}+*!$@')}"
