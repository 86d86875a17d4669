"""A report replaces its own files, as a whole, and no others."""

import shutil

import pytest

from aiayn.base.errors import UserError
from aiayn.report.publishing import LIST, own_files, replacing_report
from aiayn.studies.report import rebuild
from project import LABEL, ROOT, Project


def contents(folder):
    return {
        p.relative_to(folder).as_posix(): p.read_bytes() for p in folder.rglob("*") if p.is_file()
    }


def publish(folder, **files):
    with replacing_report(folder) as draft:
        for name, text in files.items():
            (draft / name).write_text(text)


@pytest.fixture
def report(finished, tmp_path):
    return shutil.copytree(finished.root / "reports" / LABEL, tmp_path / "report")


def test_a_papers_folder_is_refused_and_left_as_it_was(report, tmp_path):
    (paper := tmp_path / "paper").mkdir()
    for name in ("references.bib", "claims.tex", "README.md"):
        (paper / name).write_text("mine")
    before = contents(paper)
    said = Project(tmp_path).command("report", "report", "-o", "paper", status=2).stderr
    assert ("paper is neither empty nor a report" in said, contents(paper)) == (True, before)


def test_another_report_is_not_replaced(report, tmp_path):
    demo = shutil.copytree(ROOT / "reports/demo", tmp_path / "demo")
    with pytest.raises(UserError, match="holds the report demo"):
        rebuild(report, demo)


def test_outdated_files_go_and_the_users_stay(tmp_path):
    publish(tmp_path, old="1", kept="1")
    (tmp_path / "notes").write_text("mine")
    publish(tmp_path, kept="2", new="2")
    assert contents(tmp_path) | {LIST: b""} == {
        "notes": b"mine",
        "kept": b"2",
        "new": b"2",
        LIST: b"",
    }


def test_a_users_file_under_a_name_that_the_report_now_needs_stops_it(tmp_path):
    publish(tmp_path, page="1")
    (tmp_path / "claims").write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(UserError, match="claims is not from a report"):
        publish(tmp_path, page="2", claims="2")
    assert contents(tmp_path) == before


def test_a_report_that_fails_half_way_leaves_the_old_one_whole(report, monkeypatch):
    def fail(*_):
        raise OSError("No space left on device")

    (report / "table2.csv").write_text("from an earlier run")
    before = contents(report)
    monkeypatch.setattr("aiayn.report.writer.webpage", fail)
    with pytest.raises(OSError, match="No space"):
        rebuild(report, report)
    assert contents(report) == before


@pytest.mark.parametrize("label", ["demo", "multi30k"])
def test_a_report_without_a_list_is_told_from_the_users_files(tmp_path, label):
    folder = shutil.copytree(ROOT / "reports" / label, tmp_path / label)
    (folder / LIST).unlink(missing_ok=True)
    ours = {name for name in contents(folder) if not name.endswith(".gitignore")}
    for name in ("NOTES.md", "mine.tex", "runs/notes.json"):
        (folder / name).write_text("{}")
    assert own_files(folder) == ours
