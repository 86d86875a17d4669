"""The whole report: from the pipeline's records, from its own, and in a terminal."""

import re
import shutil
import subprocess
import sys
from dataclasses import replace

import pytest

from aiayn.base import paths
from aiayn.base.errors import UserError
from aiayn.base.files import read_json, write_json
from aiayn.base.skipping import DIVERGED, MISSING, Failure
from aiayn.corpus.lines import read_lines
from aiayn.experiment.plan import Tuning, read_plan
from aiayn.experiment.studies import STUDIES
from aiayn.report.page import NO_EVIDENCE
from aiayn.results.record import Measured, StudyRecord
from aiayn.results.store import RecordFolder, current_results, read_report
from aiayn.studies.catalogue import MODULES, measure
from aiayn.studies.report import (
    page_of,
    report_from_records,
    report_on_work,
    summary_text,
    tables_text,
)
from made_up import as_real, curve_of, made_up_results
from project import LABEL, ROOT, Project

REPORT = paths.REPORTS / LABEL
JUDGING = "(?i)claim|verdict|better|worse|supported|contradicted|undecided"


@pytest.fixture
def inside(project, monkeypatch):
    monkeypatch.chdir(project.root)


def content(path):
    """An SVG's clip path is named by a hash of its corners, whose last bits vary by run."""
    return re.sub(rb"(?<=[#\"])p[0-9a-f]{10}\b", b"", path.read_bytes())


def test_the_records_alone_give_the_same_report_and_hold_no_text(finished, tmp_path):
    report = finished.root / REPORT
    runs = shutil.copytree(report / "runs", tmp_path / "alone/runs")
    Project(tmp_path).command("report", "alone", "-o", "out")
    kinds = (".csv", ".tex", ".svg", ".pdf", ".bib", ".md")
    names = [path.name for path in report.glob("[a-z]*") if path.suffix in kinds]
    assert len(names) >= 12
    assert [n for n in names if content(tmp_path / "out" / n) != content(report / n)] == []
    assert "translations/" not in (tmp_path / "out/README.md").read_text()

    assert {path.suffix for path in runs.rglob("*.*")} == {".json", ".npz"}
    text = "".join(path.read_text() for path in runs.rglob("*.json"))
    for path in (finished.root / "work/corpus/en-de").glob("[dt]e*"):
        assert not [line for line in read_lines(path) if line in text]


def change_plan(change):
    plan = read_json(paths.PLAN)
    change(plan)
    write_json(paths.PLAN, plan)


@pytest.mark.usefixtures("inside")
def test_results_of_other_settings_never_reach_a_table():
    change_plan(lambda plan: plan["runs"][-1]["training"]["model"].update(dropout=0.2))
    with pytest.raises(UserError, match=r"heads_1 is stale.*other settings.*repro --force"):
        report_on_work()


@pytest.mark.usefixtures("inside")
def test_the_reports_own_record_does_not_stand_in_for_a_missing_one():
    paths.result("studies", "attention").unlink()
    with pytest.raises(UserError, match=r"attention is missing.*repro --force"):
        report_on_work()


@pytest.mark.usefixtures("inside")
def test_a_run_of_another_precision_is_refused_with_its_own_cure(monkeypatch):
    change_plan(lambda plan: plan["runs"][-1]["training"]["train"].update(precision="auto"))
    plan = read_plan()
    work = RecordFolder(paths.RESULTS)
    work.save(replace(work.record("heads_1", plan), run=plan.by_name["heads_1"]))
    monkeypatch.setattr("aiayn.results.store.settled_precision", lambda: "bf16")
    with pytest.raises(UserError, match=r"heads_1 is stale.*fp32.*set train\.precision"):
        report_on_work()


@pytest.mark.usefixtures("inside")
def test_a_report_from_several_machines_keeps_the_folders_other_records():
    paths.record("big-en-de").unlink()  # Only the report has it.
    shutil.rmtree(paths.translations("big-en-de"))
    shutil.rmtree(REPORT / "translations")
    other = shutil.copy(REPORT / "runs/heads_1.json", REPORT / "runs/other.json")
    report_from_records(current_results(read_plan()))
    assert other.exists()
    assert "Transformer (big) " in (REPORT / "table2.md").read_text().partition("ByteNet")[0]
    assert [path.name for path in REPORT.glob("translations/*")] == ["base.en-de.txt"]


def test_the_tables_print_in_any_locale_and_into_a_closed_pipe(finished):
    printed = finished.aiayn("tables", PYTHONIOENCODING="ascii")
    assert "ε_ls" in printed
    assert max(map(len, printed.splitlines())) <= 100
    assert finished.run("sh", "-c", "aiayn tables | true") == ""


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("claim", "Did you mean claims"),
        ("cost", r"switched off, by studies\.cost"),
        ("table1", "It has no record"),
        ("samples", "The records hold none"),
    ],
)
def test_a_table_that_there_is_not_is_refused_with_the_reason(name, message):
    results = made_up_results(lambda run: 30, change=lambda p: p["studies"].update(cost=False))
    with pytest.raises(UserError, match=message):
        tables_text(results, ["table2", name])


def test_without_the_base_there_is_no_table():
    results = made_up_results(lambda run: 30)
    failures = {"base-en-de": Failure(MISSING, "It has no record.")}
    with pytest.raises(UserError, match="rests on base-en-de"):
        tables_text(replace(results, records=results.records[1:], failures=failures))


def with_clear_differences():
    scores = {"big": 34, "recurrent": 50, "dropout_none": 20}
    return made_up_results(lambda run: scores.get(run.row, 30))


def test_the_summary_has_the_scores_the_verdicts_and_what_has_no_score():
    results = as_real(with_clear_differences())
    records = [record for record in results.records if record.name != "heads_4"]
    failures = {"heads_4": Failure(DIVERGED, "Its loss was not finite.")}
    text = summary_text(replace(results, records=records, failures=failures))
    lines = [" ".join(line.split()) for line in text.splitlines()]
    assert "base-en-de, the mean of 3 seeds 30.0 30.0 to 30.0" in lines
    assert "big-en-de 34.0 34.0 to 34.0" in lines
    assert "supported negligible 4. Dropout helps" in lines
    assert "heads_4 Its loss was not finite." in lines
    assert "The report is reports/demo/index.html" in lines
    assert "Neither side was tuned" in text
    first_screen = page_of(results).markdown(has_translations=False).partition("\n## ")[0]
    assert "Neither side was tuned" in first_screen
    assert "withheld" not in text


def test_the_summary_says_what_was_tuned_and_why_a_verdict_is_withheld():
    results = as_real(with_clear_differences())
    falling = {"curve": curve_of({50: 9.0, 80: 7.0, 100: 5.0})}
    records = [
        replace(one, training=one.training | falling) if one.row == "dropout_none" else one
        for one in results.records
    ]
    plan = replace(results.plan, tuned={"base-en-de": Tuning(["lr_scale"], 5)})
    text = " ".join(summary_text(replace(results, plan=plan, records=records)).split())
    assert "undecided undecided 4. Dropout helps" in text
    assert "where a run has not converged. That leaves claim 4 undecided." in text
    assert "covered base (5 trials of lr_scale)" in text
    assert "dropout_none had not converged" in text


@pytest.mark.parametrize("is_checkout", [True, False])
def test_a_summary_on_synthetic_text_judges_nothing_and_names_only_files_that_exist(
    is_checkout, tmp_path, monkeypatch
):
    monkeypatch.chdir(ROOT if is_checkout else tmp_path)
    text = summary_text(with_clear_differences())
    assert not re.search(JUDGING, text)
    assert ("reports/multi30k/index.html" in text) == is_checkout
    assert ("docs/tutorial.md" in text) == is_checkout
    assert ("aiayn preset multi30k" in text) != is_checkout


@pytest.mark.parametrize("is_real", [True, False])
def test_only_a_page_on_real_text_opens_with_verdicts(is_real):
    results = with_clear_differences()
    page = page_of(as_real(results) if is_real else results)
    first_screen, *sections = page.markdown(has_translations=False).split("\n## ")
    without_contents = re.sub(r"(?m)^\[\w.* · .*", "", first_screen)
    assert bool(re.search(JUDGING, without_contents)) == is_real
    assert ("summary.svg" in first_screen) == is_real
    assert ("reports/multi30k" in first_screen) != is_real
    judged = [section for section in sections if re.search("supported|contradicted", section)]
    assert {NO_EVIDENCE in section for section in judged} == {not is_real}


def test_every_figure_of_the_first_screen_says_what_it_is_of_and_stands_in_a_table():
    page = page_of(read_report(ROOT / "reports/multi30k"))
    first_screen, _, below = page.markdown(has_translations=False).partition("\n## ")
    cells = " ".join(line for line in below.splitlines() if line.startswith("|"))
    bullets = [line for line in first_screen.splitlines() if line.startswith("- ")]
    figures = {bullet: re.findall(r"[+-]?\d+\.\d+(?: ± [\d.]+)?", bullet) for bullet in bullets}
    assert sum(map(len, figures.values())) >= 6
    for bullet, own in figures.items():
        assert all(f" {figure} " in cells for figure in own)
        assert not own or ("sacreBLEU on the" in bullet and "test 2016" in bullet)
    drawn = [line for section in page.sections for one in section.claims for line in one.lines]
    assert all(line.name.split(" (")[0] in cells.replace("\\", "") for line in drawn)
    assert f"Of {len(drawn)} claims" in first_screen
    assert "train.patience" in below
    assert "train.patience" not in first_screen


def test_the_terminal_needs_no_slow_library():
    script = """
import sys, pathlib
from aiayn.studies.report import read_report, summary_text, tables_text
results = read_report(pathlib.Path("reports/demo"))
tables_text(results, ["table2", "table3", "table1", "extrapolation", "table4"])
summary_text(results)
print(*{"torch", "matplotlib", "pandas"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], cwd=ROOT).strip() == b""


def test_every_switch_has_its_study():
    assert list(MODULES) == STUDIES


def test_a_recorded_table_cannot_be_written_outside_the_report():
    results = made_up_results(lambda run: 30)
    inputs = results.plan.study_inputs("table1")
    record = StudyRecord("table1", inputs, "", Measured({"../table1": []}), {})
    with pytest.raises(UserError, match="whose name is no file's"):
        measure("table1", replace(results, studies={"table1": record}))
