import csv
import shutil
from dataclasses import asdict, replace
from xml.etree import ElementTree

import pandas as pd
import pytest
from markdown_it import MarkdownIt

from aiayn.base.errors import UserError
from aiayn.corpus.demo import SENTENCES, sample_pairs
from aiayn.decoding.ensemble import Ensemble
from aiayn.decoding.sentences import translate_lines
from aiayn.experiment.reading import load_results
from aiayn.experiment.records import read_records
from aiayn.report.citations import bibtex
from aiayn.report.formats import Column, Table, to_markdown
from aiayn.report.parts import Studies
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
    write_report(replace(records, results=results), folder, Studies())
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


@pytest.mark.parametrize("pattern", ["*.md", "*.csv", "*.tex", "*.svg"])
def test_every_file_says_that_the_data_is_synthetic(report, pattern):
    texts = [path.read_text() for path in report.glob(pattern)]
    assert texts
    assert all("synthetic data, scaled down" in text for text in texts)


def tables_of(path):
    return [
        [["".join(cell.itertext()) for cell in row] for row in table.iter("tr")]
        for table in rendered(path.read_text()).iter("table")
    ]


def test_our_figures_and_the_papers_share_no_column(report):
    ours, papers = ({row[0]: row for row in table} for table in tables_of(report / "table2.md"))
    assert list(ours) == ["Model", "Transformer (base)", "Transformer (big)"]
    assert papers["Transformer (big)"][1:3] == ["28.4", "41.8"]


def test_table_3_has_each_rows_difference_from_the_base(report):
    [(titles, *rows)] = tables_of(report / "table3.md")
    shown = dict(zip(titles, rows[1], strict=True))
    scores = pd.read_csv(report / "table3.csv", index_col="row")
    difference = scores["sacrebleu"]["heads_1"] - scores["sacrebleu"]["base"]
    assert scores["gap"]["heads_1"] == pytest.approx(difference, abs=1e-4)
    assert shown["Our Δ"].startswith(f"{difference:+z.1f} ± ")
    assert (shown["Paper BLEU"], shown["Paper Δ"]) == ("24.9", "-0.9")


def test_each_systems_samples_are_its_models_translations(finished, report):
    [(_, *rows)] = tables_of(report / "samples.md")
    sources = [text for name, text in rows if name == "Source"]
    assert sources == list(SENTENCES["en"])
    for system in ("base", "big"):
        model = Ensemble.load([finished.root / f"work/models/{system}-en-de"])
        expected = [output.text for output in translate_lines(model, sources, model.search)]
        assert [text for name, text in rows if name == f"Transformer ({system})"] == expected


@pytest.mark.parametrize(("pair", "count"), [("en-sv", 3), ("fr-ipa", 0), ("sv-en", 0)])
def test_samples_need_a_source_that_we_have_and_a_target_that_is_a_language(pair, count):
    assert len(sample_pairs(pair)) == count


@pytest.mark.parametrize(
    ("dataset", "cited"), [("demo", []), ("multi30k", ["elliott2016"]), ("wmt14", ["bojar2014"])]
)
def test_the_bibliography_has_the_paper_and_the_data(finished, dataset, cited):
    records = read_records(finished.root / "reports" / LABEL / "runs")
    records.configs["work/configs/download/en-de.json"]["settings"]["dataset"] = dataset
    keys = ["vaswani2017", "elliott2016", "bojar2014", "marcus1993"]
    assert [key for key in keys if key in bibtex(records)] == ["vaswani2017", *cited]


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
    assert "ε_ls" in (printed := finished.aiayn("tables", PYTHONIOENCODING="ascii"))
    assert max(map(len, printed.splitlines())) <= 100
    assert finished.run("sh", "-c", "aiayn tables | true") == ""
