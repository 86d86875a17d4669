"""Writing a report's files: those of each section, and the page as Markdown and as HTML."""

import html
from itertools import pairwise
from pathlib import Path
from string import Template
from urllib.parse import quote

from markdown_it import MarkdownIt
from markdown_it.token import Token

from aiayn.base import paths
from aiayn.base.files import write_bytes, write_json, write_text
from aiayn.report.diagnostics import warnings_about
from aiayn.report.figures import render_all
from aiayn.report.formats import to_csv, to_markdown
from aiayn.report.latex import to_latex
from aiayn.report.page import Page, anchor
from aiayn.report.provenance import bibtex, provenance
from aiayn.report.publishing import TRANSLATIONS
from aiayn.report.section import Picture, Section
from aiayn.results.results import Results

_TEMPLATE = Path(__file__).parent / "webpage.html"
_MEDIA_TYPES = {".svg": "image/svg+xml", ".pdf": "application/pdf"}


def write_report(page: Page, folder: Path) -> None:
    """All but the records and the translations, which are in `folder` already."""
    results = page.results
    for section in page.sections:
        _write_section(section, folder)
    pictures = [picture for section in page.sections for picture in section.pictures]
    if page.summary_picture:
        pictures.append(page.summary_picture)
    _write_pictures(pictures, folder)
    write_text(folder / "references.bib", bibtex(results))
    write_json(folder / "provenance.json", provenance(results))
    write_json(folder / paths.WARNINGS, warnings_about(results))

    has_translations = (folder / TRANSLATIONS).is_dir()
    if has_translations and not may_git_hold_translations(results):
        note = "# A translation can equal its reference, so git is kept from these."
        write_text(folder / TRANSLATIONS / ".gitignore", f"{note}\n*\n")

    markdown = page.markdown(has_translations)
    write_text(folder / "README.md", markdown)
    write_text(folder / paths.WEBPAGE, webpage(markdown, folder))


def may_git_hold_translations(results: Results) -> bool:
    """Only if all the text is synthetic."""
    is_synthetic = all(results.corpus(pair)["synthetic"] for pair in results.pairs)
    is_private = any(results.plan.data(pair).corpus.is_private for pair in results.pairs)
    return is_synthetic and not is_private


def _write_section(section: Section, folder: Path) -> None:
    if section.tables:
        write_text(folder / f"{section.name}.md", to_markdown(section))
        write_text(folder / f"{section.name}.tex", to_latex(section.name, section.tables))
    for name, lines in section.csv.items():
        lines = [
            {**line, "conditions": line.get("conditions", section.conditions)} for line in lines
        ]
        write_text(folder / f"{name}.csv", to_csv(lines))


def _write_pictures(pictures: list[Picture], folder: Path) -> None:
    rendered = render_all([picture.draw for picture in pictures], "svg", "pdf")
    for picture, images in zip(pictures, rendered, strict=True):
        for kind, image in images.items():
            write_bytes(folder / f"{picture.name}.{kind}", image)


def webpage(markdown: str, folder: Path) -> str:
    """One HTML file, which holds its pictures and the files in `folder` that it links to."""
    parser = MarkdownIt("commonmark", {"html": False}).enable("table")
    tokens = parser.parse(markdown)
    headings = []
    for opening, content in pairwise(tokens):
        children = content.children or []
        if opening.type == "heading_open":
            heading = "".join(child.content for child in children)
            opening.attrSet("id", anchor(heading))
            headings.append(heading)
        for child in children:
            _embed(child, folder)
    body = parser.renderer.render(tokens, parser.options, {})
    template = Template(_TEMPLATE.read_text("utf-8"))
    return template.substitute(title=html.escape(headings[0]), body=body)


def _embed(token: Token, folder: Path) -> None:
    if token.type == "image":
        token.attrSet("src", _data_url(folder / str(token.attrs["src"])))
    elif token.type == "link_open":
        target = str(token.attrs["href"])
        if (folder / target).is_file():
            token.attrs = {"href": _data_url(folder / target), "download": target}
        elif not target.startswith("#"):
            token.attrs = {}  # A folder cannot travel with the page, so its link becomes text.


def _data_url(path: Path) -> str:
    kind = _MEDIA_TYPES.get(path.suffix, "text/plain;charset=utf-8")
    return f"data:{kind},{quote(path.read_bytes(), safe=' /:;,=()[]{}+*!$@')}"
