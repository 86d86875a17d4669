import csv
import shutil
import subprocess
from dataclasses import asdict, replace
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from aiayn.base.errors import UserError
from aiayn.experiment.reading import load_results
from aiayn.experiment.records import read_records
from aiayn.report.formats import Column, Table, to_markdown
from aiayn.report.printed import counterpart
from aiayn.report.write import write_report
from project import LABEL
from small import RECIPE, SHAPE

AWKWARD = r"=a|b _c_ 5% $x$ <b> &amp; *d* [e](f) \g `h` {#~^} é猫"


@pytest.fixture(scope="module")
def report(finished, tmp_path_factory):
    """The tiny project's report, with awkward text as its label and as a row's group."""
    folder = tmp_path_factory.mktemp("report")
    records = read_records(
        shutil.copytree(finished.root / "reports" / LABEL / "runs", folder / "runs")
    )
    results = records.results
    runs = [run if run.system else replace(run, group=AWKWARD) for run in results.runs]
    results = replace(results, plan=results.plan | {"label": AWKWARD}, runs=runs)
    write_report(replace(records, results=results), folder, studies="")
    return folder


def rendered(markdown):
    html = MarkdownIt("commonmark").enable("table").render(markdown)
    return ElementTree.fromstring(f"<page>{html}</page>")


def test_text_stays_text_in_markdown(report):
    page = rendered((report / "README.md").read_text())
    assert page.find("h1").text.endswith(AWKWARD)
    assert f"({AWKWARD})" in [cell.text for cell in page.iter("td")]
    table = Table("caption", [Column("a"), Column("b")], [[["line\nbreak |", "_x_"]]])
    assert [cell.text for cell in rendered(to_markdown(table)).iter("td")] == [
        "line break |",
        "_x_",
    ]


def test_text_stays_text_in_csv_and_figures(report):
    with (report / "table3.csv").open() as file:
        row = list(csv.DictReader(file))[1]
    assert (row["row"], row["group"], row["label"]) == ("heads_1", f"'{AWKWARD}", f"'{AWKWARD}")
    texts = [element.text for element in ElementTree.parse(report / "variations.svg").iter()]
    assert f"({AWKWARD}) heads_1" in texts


def test_every_link_leads_somewhere(report):
    page = rendered((report / "README.md").read_text())
    targets = [a.get("href") for a in page.iter("a")] + [i.get("src") for i in page.iter("img")]
    assert len(targets) >= 9
    assert all((report / target).exists() for target in targets)


@pytest.mark.parametrize("pattern", ["*.md", "*.csv", "*.tex", "*.svg"])
def test_every_file_says_that_the_data_is_synthetic(report, pattern):
    texts = [path.read_text() for path in report.glob(pattern)]
    assert texts
    assert all("synthetic data, scaled down" in text for text in texts)


def test_the_papers_figures_are_marked_as_its_own(report):
    rows = [
        ["".join(cell.itertext()) for cell in row]
        for row in rendered((report / "table2.md").read_text()).iter("tr")
    ]
    by_model = {row[0]: row for row in rows}
    assert by_model["Transformer (big)"][1:6] == ["the paper: WMT14", "28.4", "41.8", "", ""]
    assert by_model["Our Transformer (big)"][1] == "this run: synthetic data, scaled down"


@pytest.mark.parametrize(
    ("base", "row", "shown"),
    [
        ({}, {"dropout": 0.2}, True),
        ({}, {"dropout": 0.3}, False),
        ({}, {"dropout": 0.2, "steps": 9}, False),
        ({"dropout": 0.0}, {}, False),
    ],
)
def test_the_papers_figures_stand_only_beside_the_same_variation(base, row, shown):
    base = asdict(SHAPE) | asdict(RECIPE) | {"dropout": 0.1} | base
    assert bool(counterpart("dropout_double", base | row, base)) == shown


def test_results_of_other_settings_never_reach_a_table(project, monkeypatch):
    monkeypatch.chdir(project.root)
    config = project.root / "work/configs/train/heads_1.json"
    config.chmod(0o644)
    config.write_text(config.read_text().replace('"dropout": 0.1', '"dropout": 0.2'))
    with pytest.raises(UserError, match="heads_1 come from other settings"):
        load_results()


def test_the_tables_print_in_any_locale_and_into_a_closed_pipe(finished):
    assert "ε_ls" in finished.aiayn("tables", PYTHONIOENCODING="ascii")
    assert finished.run("sh", "-c", "aiayn tables | true") == ""


@pytest.mark.slow
def test_the_latex_compiles_alone_and_inside_a_document(report, tmp_path):
    assert shutil.which("pdflatex"), "This test needs pdflatex on the PATH."
    folder = shutil.copytree(report, tmp_path / "report")
    (folder / "paper.tex").write_text(
        r"\documentclass{article}\begin{document}\input{table2}\input{table3}\end{document}"
    )
    for name in ("table2", "table3", "paper"):
        command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", name]
        compiled = subprocess.run(command, cwd=folder, capture_output=True)
        assert compiled.returncode == 0, compiled.stdout[-2000:]
        assert (folder / f"{name}.pdf").exists()
