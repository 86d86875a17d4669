"""The report fits a screen, a terminal and a page, and none of its links is dead."""

import re
import shutil
import subprocess
from urllib.parse import unquote_to_bytes

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from rich.cells import cell_len

from aiayn.base.terminal import table_text
from aiayn.report.formats import to_markdown, to_terminal
from aiayn.report.latex import to_latex
from aiayn.report.section import Column, Section, Table
from aiayn.report.writer import webpage
from aiayn.results.store import read_report
from aiayn.studies.report import page_of
from project import LABEL, ROOT, browser_page

DEMO = ROOT / "reports/demo"
AWKWARD = r"=a|b _c_ 5% $x$ <b> &amp; *d* [e](f) \g `h` {#~^} é猫 -1"
WORDS = st.text("ab猫,", min_size=1, max_size=130)


@pytest.fixture(params=["tiny", "demo"])
def report(request):
    return DEMO if request.param == "demo" else request.getfixturevalue("tiny")


@pytest.fixture
def tiny(finished):
    return finished.root / "reports" / LABEL


def html_of(path):
    return MarkdownIt().enable("table").render(path.read_text())


def test_every_link_leads_somewhere(report):
    page, web = html_of(report / "README.md"), (report / "index.html").read_text()
    headings = re.findall(r"<h2>(.*)</h2>", page)
    anchors = ["#" + re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
    targets = re.findall(r'(?:href|src)="(.*?)"', page)
    within = [target for target in targets if target.startswith("#")]
    assert within[-len(anchors) :] == anchors  # The opening may name a few before the contents.
    assert all((report / target).exists() for target in targets if target not in anchors)
    assert [f"#{name}" for name in re.findall(r'<h2 id="(.*?)"', web)] == anchors


def test_the_web_page_holds_its_pictures_and_files(report):
    web = (report / "index.html").read_text()
    assert all(target[:5] == "data:" for target in re.findall(r'(?:href|src)="([^#].*?)"', web))
    files = re.findall(r'href="data:[^,]*,([^"]*)" download="(.*?)"', web)
    assert {"table3.csv", "table3.tex", "variations.pdf"} <= {name for _, name in files}
    assert all(unquote_to_bytes(data) == (report / name).read_bytes() for data, name in files)


def test_markup_in_a_users_text_stays_text_on_the_web_page(tiny, tmp_path):
    assert "<title>The pipeline on synthetic data: =a|b_c 5% $x$ &lt;b&gt;</title>" in (
        (tiny / "index.html").read_text()
    )
    assert "<script" not in webpage("# a\n\n<script>1</script>", tmp_path)


def test_every_table_is_narrow_and_is_also_latex_and_every_figure_a_pdf(report):
    tables = 0
    for path in report.glob("[a-z]*.md"):
        headers = re.findall(r"<thead>.*?</thead>", html_of(path), re.DOTALL)
        assert all(header.count("</th>") <= 10 for header in headers)
        assert path.with_suffix(".tex").read_text().count(r"\label{") == len(headers)
        tables += len(headers)
    assert tables == html_of(report / "README.md").count("<table>")
    assert all(svg.with_suffix(".pdf").read_bytes()[:4] == b"%PDF" for svg in report.glob("*.svg"))


@given(st.lists(st.lists(WORDS, max_size=4).map(" ".join), min_size=3, max_size=3))
def test_a_terminal_table_fits_and_loses_nothing(cells):
    lines = table_text(["x", "y", "z"], [cells], [False] * 3).splitlines()
    assert max(map(cell_len, lines)) <= 100
    assert sorted("".join("".join(lines[2:]).split())) == sorted("".join("".join(cells).split()))


def test_every_table_fits_a_terminal_with_its_figures_and_names_whole():
    for section in page_of(read_report(DEMO)).sections:
        text = to_terminal(section)
        assert all(cell_len(line) <= 100 for line in text.splitlines())
        cells = [cell for table in section.tables for row in table.rows for cell in row]
        assert set(" ".join(cells).split()) <= set(text.split())


def section_with(text):
    return Section("a", "A", tables=[Table(text, [Column("a", numeric=False)], [[[text]]])])


def test_text_stays_text_in_a_terminal():
    assert to_terminal(section_with(AWKWARD)).count(AWKWARD) == 2


@pytest.mark.parametrize("show", [to_markdown, to_terminal])
def test_a_models_control_characters_reach_neither_a_page_nor_a_terminal(show):
    text = show(section_with("a\x00\x1b[2Jb"))
    assert "a\ufffd\ufffd" in text
    assert text.replace("\n", "").isprintable()


def compiled(folder, *command):
    assert shutil.which(command[0]), f"This test needs {command[0]} on the PATH."
    done = subprocess.run(command, cwd=folder, capture_output=True, errors="replace")
    assert done.returncode == 0, done.stdout[-2000:]
    return done.stdout


@pytest.mark.slow
@pytest.mark.parametrize("packages", ["graphicx,booktabs", "graphicx"])
def test_the_latex_fits_an_11_point_article(report, tmp_path, packages):
    folder = shutil.copytree(report, tmp_path / "report")
    columns = [Column(AWKWARD, AWKWARD[:5], numeric=False), Column("W" * 70), Column("b")]
    awkward = Table(AWKWARD, columns, [[["mW_" * 40, "1.0e20", AWKWARD]]])
    (folder / "awkward.tex").write_text(to_latex("awkward", [awkward]))
    tables = [path.stem for path in folder.glob("*.tex")]
    body = [rf"\input{{{name}}}Table~\ref{{tab:{name}}}\clearpage" for name in tables]
    body += [
        rf"\noindent\includegraphics[width=\linewidth]{{{path.name}}}\clearpage"
        for path in folder.glob("*.pdf")
    ]
    (folder / "paper.tex").write_text(
        rf"\documentclass[11pt]{{article}}\usepackage{{{packages}}}\begin{{document}}"
        + "\n".join(body)
        + r"\nocite{*}\bibliographystyle{plain}\bibliography{references}\end{document}"
    )
    latex = ("pdflatex", "-interaction=nonstopmode", "-halt-on-error")
    compiled(folder, *latex, "table3")
    compiled(folder, *latex, "paper")
    assert "Warning" not in compiled(folder, "bibtex", "paper")
    log = compiled(folder, *latex, "paper")
    assert not re.findall(r"Overfull \\hbox.*\n.*|Float too large.*|Reference .* undefined", log)


@pytest.mark.slow
@pytest.mark.parametrize(("label", "start"), [("demo", "What ran"), ("multi30k", "Baselines:")])
def test_a_laptops_first_screen_has_the_findings_and_no_table_is_cut(tmp_path, label, start):
    address = shutil.copy(ROOT / "reports" / label / "index.html", tmp_path / "alone.html").as_uri()
    with browser_page(address) as page:
        page.set_viewport_size({"width": 1280, "height": 800})
        page.goto(address)
        figure = page.locator("img").first.bounding_box()
        assert page.get_by_text(start).first.bounding_box()["y"] < figure["y"]
        shown = figure["height"] / 2 if label == "demo" else figure["height"]
        assert figure["y"] + shown <= 800
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        widths = page.evaluate("[...document.querySelectorAll('table')].map(t => t.scrollWidth)")
        assert max(widths) <= 900
