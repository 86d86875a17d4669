"""A report from its records alone, and records from several machines."""

import json
import re
import shutil

import pandas as pd
import pytest

from aiayn.base.errors import UserError
from aiayn.corpus.lines import read_lines
from aiayn.decoding.ensemble import Ensemble
from aiayn.decoding.sentences import translate_lines
from aiayn.experiment.records import read_records
from aiayn.report.health import without_scores
from project import LABEL, Project, add_studies

REPORT = f"reports/{LABEL}"


@pytest.fixture
def runs(finished, tmp_path):
    return shutil.copytree(finished.root / REPORT / "runs", tmp_path / "alone/runs")


def edit(path, change):
    change(record := json.loads(path.read_text()))
    path.write_text(json.dumps(record))


def content(path):
    """An SVG's clip path is named by a hash of its corners, whose last bits vary by run."""
    return re.sub(rb"(?<=[#\"])p[0-9a-f]{10}\b", b"", path.read_bytes())


def same_files(ours, theirs):
    kinds = (".csv", ".tex", ".svg", ".pdf", ".bib")
    names = [path.name for path in theirs.iterdir() if path.suffix in kinds]
    names += [path.name for path in theirs.glob("[a-z]*.md")]
    assert len(names) >= 12
    assert [n for n in names if content(ours / n) != content(theirs / n)] == []


def test_the_records_alone_give_the_same_report_and_hold_no_text(finished, runs, tmp_path):
    Project(tmp_path).command("report", "alone", "-o", "out")
    same_files(tmp_path / "out", finished.root / REPORT)
    assert "translations/" not in (tmp_path / "out/README.md").read_text()
    assert {path.suffix for path in runs.rglob("*.*")} == {".json", ".npz"}
    text = "".join(path.read_text() for path in runs.rglob("*.json"))
    for path in (finished.root / "work/corpus/en-de").glob("[dt]e*"):
        assert not [line for line in read_lines(path) if line in text]


def add_seed(runs, change=lambda record: None):
    """As another machine's params.yaml would have it."""

    def as_seed(record):
        record["planned"].update(name="more", seed=2)
        record["training"]["settings"]["train"]["seed"] = 2
        change(record)

    shutil.copy(runs / "heads_1.npz", runs / "more.npz")
    edit(shutil.copy(runs / "heads_1.json", runs / "more.json"), as_seed)


def test_a_further_seed_joins_and_a_missing_run_is_named(runs):
    add_seed(runs)
    (runs / "big-en-de.json").unlink()
    results = read_records(runs).results
    assert [run.seed for run in results.rows["heads_1"]] == [1, 2]
    assert [(run["name"], why.outcome) for run, why in results.setbacks] == [
        ("big-en-de", "missing")
    ]
    assert without_scores(results) == ["big-en-de has no score. It has no record."]


def test_missing_runs_share_one_warning(runs):
    for name in ("big-en-de", "heads_1"):
        (runs / f"{name}.json").unlink()
    assert without_scores(read_records(runs).results) == [
        "Each of big-en-de and heads_1 has no score. It has no record."
    ]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda r: r["training"]["settings"]["train"].update(steps=9),
            "differ in their seed alone",
        ),
        (lambda r: r["training"]["settings"]["train"].update(seed=1), "differ in their seed alone"),
        (lambda r: r["training"]["data_sha256"].update(x="1"), "its encoded data is not"),
        (lambda r: r["corpus"]["sha256"].update({"test.de": "1"}), "its en-de text is not"),
        (lambda r: r.update(basis="1"), "another base model"),
        (lambda r: r["evaluation"]["evaluations"]["test"]["scores"].update(sacrebleu=9), "counts"),
        (lambda r: r.pop("training"), r"more\.json, or its \.npz, is damaged"),
        (lambda r: r.update(format_version=2), "Upgrade"),
    ],
)
def test_a_record_that_does_not_belong_is_refused(runs, change, message):
    add_seed(runs, change)
    with pytest.raises(UserError, match=message):
        read_records(runs)


def test_a_planned_run_with_other_settings_is_refused(runs):
    edit(runs / "heads_1.json", lambda r: r["evaluation"]["search"].update(beam_size=2))
    with pytest.raises(UserError, match="its settings are not those in"):
        read_records(runs)


@pytest.mark.slow
def test_two_machines_share_the_runs_baselines_and_studies(project, tmp_path):
    def change(params):
        add_studies(params)
        params["baselines"] = {
            name: {"architecture": name} for name in ("recurrent", "convolutional")
        }
        params["seeds"] = {"recurrent_2": {"system": "recurrent", "pair": "en-de", "seed": 2}}

    project.edit(change)
    project.commit()
    project.run("git", "clone", ".", tmp_path / "other")
    other = Project(tmp_path / "other")
    other.aiayn("repro", "--skip-recorded", "convolutional")
    assert [path.name for path in other.root.glob("work/models/*/")] == ["convolutional-en-de"]
    for path in (other.root / REPORT / "runs").glob("convolutional*"):
        shutil.copy(path, project.root / REPORT / "runs")

    assert "The report is" in project.aiayn("repro", "--skip-recorded", "--jobs", "2")
    assert not (project.root / "work/models/convolutional-en-de").exists()
    table = pd.read_csv(project.root / REPORT / "table2.csv", index_col="system")
    seeds = {"base": 2, "big": 1, "recurrent": 2, "convolutional": 1}
    assert table["seeds"].to_dict() == seeds | {"base-ensemble": 2, "recurrent-ensemble": 2}
    assert len(pd.read_csv(project.root / REPORT / "headline.csv")) == 8
    assert "Everything is up to date" in project.aiayn("repro", "--skip-recorded")

    runs = ("recurrent-en-de", "recurrent_2")
    both = Ensemble.load([project.root / "work/averaged" / run for run in runs])
    sources = read_lines(project.root / "work/corpus/en-de/test.en")
    scored = project.root / "work/results/ensembles/en-de/recurrent-ensemble-en-de/test.txt"
    outputs = translate_lines(both, sources, both.search)
    assert "".join(f"{output.text}\n" for output in outputs) == scored.read_text()

    project.repro()
    assert project.stale() == set()
    project.aiayn("report", REPORT, "-o", "again")
    same_files(project.root / "again", project.root / REPORT)
    assert len(project.mlflow_runs("convolutional-en-de")) == 1


@pytest.mark.slow
def test_the_machine_that_has_a_systems_seeds_makes_their_ensemble(project):
    def change(params):
        params["baselines"] = {"recurrent": {"architecture": "recurrent"}}
        params["seeds"] = {
            name: {"system": "recurrent", "pair": "en-de", "seed": seed}
            for name, seed in [("again", 2), ("once_more", 3)]
        }
        params["ablations"]["not_asked_for"] = {"dropout": 0.3}

    project.edit(change)
    record = project.root / REPORT / "runs/ensembles/recurrent-ensemble-en-de.json"
    project.aiayn("repro", "--skip-recorded", "recurrent-en-de")
    assert not record.exists()
    project.aiayn("repro", "--skip-recorded", "recurrent")
    whole = record.read_text()
    assert len(json.loads(whole)["members"]) == 3
    assert not (project.root / "work/models/not_asked_for").exists()

    edit(record, lambda r: r["members"].pop())  # It is not of the recorded seeds.
    project.aiayn("repro", "--skip-recorded", "recurrent")
    assert record.read_text() == whole

    record.unlink()  # With a model gone, no run is trained again for it.
    shutil.rmtree(project.root / "work/averaged/again")
    assert "Everything is up to date" in project.aiayn("repro", "--skip-recorded", "recurrent")
    project.run("python", "stages/ensembles.py", "en-de")  # Nor do the other two stand in.
    assert record.stem not in (project.root / "work/results/ensembles/en-de/list.json").read_text()
    assert not record.exists()
