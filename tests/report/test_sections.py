import csv
from dataclasses import asdict, replace
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from aiayn.base.skipping import DIVERGED, Failure
from aiayn.corpus.demo import SENTENCES, sample_pairs
from aiayn.decoding.ensemble import Ensemble
from aiayn.decoding.sentences import translate_lines
from aiayn.report.appendix import training_section
from aiayn.report.formats import markdown_table, to_csv
from aiayn.report.page import DISAGREEMENT, Page
from aiayn.report.paper_tables import counterpart
from aiayn.report.provenance import bibtex
from aiayn.report.samples import samples_section
from aiayn.report.section import Column, DifferencePanel, DrawnDifference, Section, Table
from aiayn.report.table2 import table2_section
from aiayn.report.table3 import table3_section
from aiayn.report.writer import write_report
from aiayn.results.record import SACREBLEU, TEST
from aiayn.results.store import read_report
from aiayn.studies import grids
from aiayn.studies.report import page_of
from made_up import as_real, made_up_results
from project import LABEL
from small import RECIPE, SHAPE

AWKWARD = r"=a|b _c_ 5% $x$ <b> &amp; *d* [e](f) \g `h` {#~^} é猫"


def scored(change=lambda params: None, **bleu):
    """Each row scores 30 unless it is named, and a little by its seed."""
    return made_up_results(lambda run: bleu.get(run.row, 30) + run.seed % 3 / 10, change=change)


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """With awkward text as its label and as a row's group."""
    folder = tmp_path_factory.mktemp("report")
    results = scored(
        lambda params: params["ablations"]["heads_1"].update(group=AWKWARD), heads_1=27
    )
    results = replace(results, plan=replace(results.plan, label=AWKWARD))
    sections = [table2_section(results), table3_section(results), training_section(results)]
    write_report(Page(results, sections, left_out={}), folder)
    return folder


def rendered(markdown):
    html = MarkdownIt("commonmark").enable("table").render(markdown)
    return ElementTree.fromstring(f"<page>{html}</page>")


def tables_of(path):
    return [
        [["".join(cell.itertext()) for cell in row] for row in table.iter("tr")]
        for table in rendered(path.read_text()).iter("table")
    ]


def test_text_stays_text_in_markdown(report):
    page = rendered((report / "README.md").read_text())
    assert page.find("h1").text.endswith(AWKWARD)
    assert f"({AWKWARD})" in [cell.text for cell in page.iter("td")]
    table = Table("caption", [Column("a"), Column("b")], [[["line\nbreak |", "_x_"]]])
    cells = rendered(markdown_table(table)).iter("td")
    assert [cell.text for cell in cells] == ["line break |", "_x_"]


def test_text_stays_text_in_csv_and_figures(report):
    with (report / "table3.csv").open() as file:
        row = list(csv.DictReader(file))[1]
    assert (row["row"], row["group"], row["label"]) == ("heads_1", f"'{AWKWARD}", f"'{AWKWARD}")
    texts = [element.text for element in ElementTree.parse(report / "variations.svg").iter()]
    assert f"({AWKWARD}) heads_1" in texts


def test_a_blank_in_a_column_of_counts_leaves_the_others_whole():
    lines = [{"flops": 123_456_789, "ppl": 1 / 3}, {"ppl": float("nan")}]
    assert to_csv(lines) == "flops,ppl\n123456789,0.333333\n,\n"


@pytest.mark.parametrize("pattern", ["*.md", "*.csv", "*.tex", "*.svg"])
def test_every_file_says_that_the_data_is_synthetic(report, pattern):
    texts = [path.read_text() for path in report.glob(pattern)]
    assert texts
    assert all("synthetic data, scaled down" in text for text in texts)


def test_our_figures_and_the_papers_share_no_column(report):
    ours, papers = ({row[0]: row for row in table} for table in tables_of(report / "table2.md"))
    assert list(ours)[-2:] == ["Transformer (base)", "Transformer (big)"]
    assert not set(ours) & {"ByteNet", "Transformer (base model)"}
    assert papers["Transformer (big)"][1:3] == ["28.4", "41.8"]


def test_table_3_has_each_rows_difference_from_the_base(report):
    [(titles, _, row, *_)] = tables_of(report / "table3.md")
    shown = dict(zip(titles, row, strict=True))
    assert shown["Our Δ"].startswith("-3.0 ± ")
    assert (shown["Paper BLEU"], shown["Paper Δ"]) == ("24.9", "-0.9")


def test_table_3s_tests_are_corrected_for_the_number_of_rows():
    section = table3_section(scored(heads_1=29))
    lines = {line["row"]: line for line in section.csv["table3"]}
    assert lines["heads_1"]["p_holm"] == pytest.approx(19 * lines["heads_1"]["p_value"])
    assert lines["heads_16"]["p_holm"] == 1
    assert section.findings[0] == "Clearly worse than the base: heads_1."


def test_table_2_has_the_interval_that_a_comparison_has():
    """Here the seeds of `layers_third` tell of far more noise than the base's."""
    results = made_up_results(lambda run: 30 + run.seed % 3 * (run.row == "layers_third"))
    [big] = (line for line in table2_section(results).csv["table2"] if line["system"] == "big")
    compared = results.difference({"big": 1, "base": -1}, SACREBLEU, TEST)
    assert (big["gap_low"], big["gap_high"]) == compared.interval()
    assert big["gap_high"] > 1


def test_a_row_that_diverged_keeps_its_line_in_table_3_alone():
    results = scored()
    records = [record for record in results.records if record.name != "heads_4"]
    results = replace(results, records=records, failures={"heads_4": Failure(DIVERGED, "No.")})
    section = table3_section(results)
    assert section.tables[0].rows[-1][:4] == ["(A)", "heads_4", "diverged", ""]
    assert section.csv["table3"][-1]["outcome"] == "diverged"
    assert section.findings[-1].endswith("heads_4 (diverged).")
    assert "heads_4" not in " ".join(table2_section(results).findings)


@pytest.mark.parametrize(
    ("steps", "caption"), [([100], "Single checkpoints on"), ([50, 100], "Averaged checkpoints on")]
)
def test_a_users_own_model_is_called_an_average_only_if_it_is_one(steps, caption):
    results = scored(lambda params: params["studies"].update(claims=False, cost=False))
    run = replace(results.plan.base, paper_method=False)
    base = replace(results.base, run=run, averaged_steps=steps)
    results = replace(results, plan=replace(results.plan, runs=[run]), records=[base])
    page = page_of(results).markdown(has_translations=False)
    assert page.startswith("# Translation model")
    assert caption in page
    assert ("checkpoint of step 100, and not an average" in page) == (steps == [100])
    assert not [words for words in ("Table 2", "## Variations", "switched off") if words in page]


@pytest.mark.parametrize("synthetic", [True, False])
def test_only_real_data_can_disagree_with_the_paper(synthetic):
    results = scored() if synthetic else as_real(scored())
    panel = DifferencePanel("sacreBLEU", "a set", [DrawnDifference("a", verdict="contradicted")])
    page = Page(results, [Section("claims", "Claims", claims=[panel])], left_out={})
    assert (DISAGREEMENT in page.markdown(has_translations=False)) != synthetic


def test_each_systems_samples_are_its_models_translations(finished):
    [table] = samples_section(read_report(finished.root / "reports" / LABEL)).tables
    sources = [text for name, text in table.rows if name == "Source"]
    assert sources == list(SENTENCES["en"])
    for system in ("base", "big"):
        model = Ensemble.load([finished.root / f"work/models/{system}-en-de"])
        expected = [output.text for output in translate_lines(model, sources, model.search)]
        assert [text for name, text in table.rows if name == f"Transformer ({system})"] == expected


@pytest.mark.parametrize(("pair", "count"), [("en-sv", 3), ("fr-ipa", 0), ("sv-en", 0)])
def test_samples_need_a_source_that_we_have_and_a_target_that_is_a_language(pair, count):
    assert len(sample_pairs(pair, "demo")) == count


@pytest.mark.parametrize(
    ("dataset", "cited"),
    [
        ("demo", []),
        ("multi30k", ["elliott2016"]),
        ("wmt14", ["bojar2014"]),
        ("europarl", ["koehn2005", "bojar2014"]),
    ],
)
def test_the_bibliography_has_the_paper_and_the_data(dataset, cited):
    def change(params):
        params["data"].update(dataset=dataset)
        params.update(pairs=["en-fr"])

    text = bibtex(scored(change))
    keys = ["vaswani2017", "elliott2016", "koehn2005", "bojar2014", "marcus1993"]
    assert [key for key in keys if key in text] == ["vaswani2017", *cited]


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


def test_without_a_second_seed_table_3_decides_nothing():
    def findings(change):
        results = made_up_results(lambda run: 10 if run.row == "heads_1" else 30, change=change)
        return " ".join(table3_section(results).findings)

    assert "Clearly worse than the base: heads_1." in findings(lambda params: None)
    alone = findings(lambda params: params.update(seeds={}))
    assert "Clearly" not in alone
    assert "no row has a second seed" in alone


def test_a_recipe_and_a_users_options_show_in_table_3_the_appendix_and_a_grid(
    tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "idea.py").write_text("def flat(step, settings):\n    return 1.0\n")
    own = {"schedule": "idea.py:flat", "options": {"betas": [0.9, 1], "by": {"a": True}}}

    def change(params):
        params["train"].update(optimizer="muon")
        params["ablations"].update(mine=own, both=own | {"dropout": 0}, shallow={"decoder_N": 1})
        plain = own | {"options": own["options"] | {"betas": []}}
        params["ablations"].update(plain=plain, plain_none=plain | {"dropout": 0})
        rows = [["plain", "plain_none"], ["mine", "both"]]
        params["grids"] = {"own": {"cross": ["options.betas", "dropout"], "rows": rows}}

    results = made_up_results(lambda run: 30, change=change)
    table3 = table3_section(results)
    changes = {row[1]: row[2] for row in table3.tables[0].rows}
    assert changes["base"].endswith(", optimizer muon")
    assert changes["shallow"] == "decoder_N 1"
    assert (
        changes["mine"] == 'schedule idea.py:flat, options.betas [0.9, 1], options.by {"a": true}'
    )
    lines = {
        line["row"]: line for line in csv.DictReader(to_csv(table3.csv["table3"]).splitlines())
    }
    assert [lines[row]["options.betas"] for row in ("base", "mine")] == ["", "[0.9, 1]"]
    assert (lines["mine"]["optimizer"], lines["heads_1"]["paper_bleu"]) == ("muon", "24.9")
    assert "trained with optimizer muon." in training_section(results).findings[1]
    crossed = grids.section(grids.measure(results), results)
    assert "For options.betas [0.9, 1] with dropout 0" in crossed.findings[1]
