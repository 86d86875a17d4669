"""Every study through real DVC and MLflow, at a tiny size. Then switched off again."""

import shutil

import pandas as pd
import pytest

from aiayn.base.files import file_sha256
from project import LABEL, STUDIES, add_studies


def trainings(project):
    return sum(log.read_text().count(" steps in ") for log in project.root.glob("work/logs/*.log"))


def test_a_study_that_is_off_trains_nothing_and_the_report_says_so(finished):
    page = (finished.root / "reports" / LABEL / "README.md").read_text()
    assert all(f"switched off, by studies.{study}." in page for study in STUDIES)
    assert not list(finished.root.glob("work/models/*r*/*.safetensors"))


@pytest.mark.slow
def test_all_studies(project):
    report = project.root / "reports" / LABEL
    project.edit(add_studies)
    project.edit(lambda params: params["baselines"].update(lstm={"architecture": "recurrent"}))
    shutil.rmtree(project.root / "work/logs")
    assert "undecided     6. Learned and" in project.aiayn("repro", "--jobs", "2")
    assert project.repro() == set()

    for twin, first in (("greedy", "base-en-de"), ("both", "heads_1")):
        weights = file_sha256(project.root / f"work/models/{twin}/model.safetensors")
        assert weights == project.read(f"work/results/training/{first}.json")["weights_sha256"]
        assert len(project.mlflow_runs(first)) == 1
    assert trainings(project) == 8  # again, window_2, unscaled, lstm, and the four on other data

    page = (report / "README.md").read_text()
    for study in STUDIES:
        assert (report / f"{study}.md").read_text() in page
        for suffix in ("md", "csv", "svg", "tex"):
            mark = "random input" if study == "table1" else "synthetic data, scaled down"
            assert mark in (report / f"{study}.{suffix}").read_text()
        [logged] = project.mlflow_runs(f"study {study}")
        assert logged.data.metrics == project.read(f"work/results/studies/{study}.json")["metrics"]
    rows = pd.read_csv(report / "table3.csv", index_col="row")
    assert rows["seeds"].to_dict() == {"base": 2, "heads_1": 1, "big": 1}
    cells = pd.read_csv(report / "grids.csv", index_col="row")
    assert cells["ppl"]["both"] == cells["ppl"]["heads_1"] == rows["ppl"]["heads_1"]
    assert cells["ppl"]["greedy"] == cells["ppl"]["base"] != rows["ppl"]["base"]  # the shared seed
    assert set(pd.read_csv(report / "extrapolation.csv")["trained"]) == {True, False}
    assert "claims 1, 2, 3, 4, 5 and 6 are undecided" in project.aiayn("tables", "claims")
    [variant] = pd.read_csv(report / "variants.csv").to_dict("records")
    assert (variant["against"], variant["changes"]) == ("heads_1", "attention dot")

    project.edit(lambda params: params["studies"].update(dict.fromkeys(STUDIES, False)))
    shutil.rmtree(project.root / "work/logs")
    project.aiayn("repro", "--jobs", "2")
    assert trainings(project) == 0
    assert not [path for study in (*STUDIES, "summary") for path in report.glob(f"{study}.*")]
    assert pd.read_csv(report / "table3.csv")["seeds"].tolist() == [1, 1, 1]
    assert project.stale() == set()


@pytest.mark.slow
def test_a_twin_that_goes_first_trains_for_both(project):
    def change(params):
        params["ablations"].update(a={"N": 2}, b={"N": "x2"})

    project.edit(change)
    assert "a: 12 steps in" in project.dvc("repro", "train-ablation@b")
    assert "a: taking the finished training" in project.dvc("repro", "train-ablation@a")
    assert (
        len({file_sha256(project.root / f"work/models/{r}/model.safetensors") for r in "ab"}) == 1
    )
