"""Every study through real DVC and MLflow, at a tiny size. Then switched off again."""

import re
import shutil
import textwrap

import pandas as pd
import pytest

from aiayn.base.files import file_sha256
from aiayn.experiment.studies import STUDIES
from aiayn.results.store import read_report
from aiayn.studies.catalogue import measure_all
from project import LABEL, ROOT, add_studies


def trainings(project):
    return sum(log.read_text().count(" steps in ") for log in project.root.glob("work/logs/*.log"))


def weights_of(project, run):
    return file_sha256(project.root / f"work/models/{run}/model.safetensors")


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
    assert "6. Learned and" not in project.aiayn("repro", "--jobs", "2")  # The text is synthetic.
    assert project.repro() == set()

    for twin, first in (("greedy", "base-en-de"), ("both", "heads_1")):
        assert weights_of(project, twin) == weights_of(project, first)
        assert len(project.mlflow_runs(first)) == 1
    assert trainings(project) == 8  # again, window_2, unscaled, lstm, and the four on other data

    page = (report / "README.md").read_text()
    for study, measured in measure_all(read_report(report)).items():
        assert (report / f"{study}.md").read_text() in page
        for suffix in ("md", "csv", "svg", "tex"):
            mark = "random input" if study == "table1" else "synthetic data, scaled down"
            assert mark in (report / f"{study}.{suffix}").read_text()
        [logged] = project.mlflow_runs(f"study {study}")
        assert logged.data.metrics == measured.metrics
    rows = pd.read_csv(report / "table3.csv", index_col="row")
    assert rows["seeds"].to_dict() == {"base": 2, "heads_1": 1, "big": 1}
    cells = pd.read_csv(report / "grids.csv", index_col="row")
    assert cells["ppl"]["both"] == cells["ppl"]["heads_1"] == rows["ppl"]["heads_1"]
    assert cells["ppl"]["greedy"] == cells["ppl"]["base"] != rows["ppl"]["base"]  # the shared seed
    assert set(pd.read_csv(report / "extrapolation.csv")["trained"]) == {True, False}
    assert "claims 1a, 1b, 2, 3a, 3b, 4, 5a and 6 are undecided" in project.aiayn(
        "tables", "claims"
    )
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
def test_a_study_without_a_model_or_without_enough_text_is_left_out(project):
    def change(params):
        params["studies"].update(extrapolation=True, table4=True, short_length=1)
        params["parser"].update(lr_scale=1e18, steps=200)

    project.edit(change)
    project.aiayn("repro", "--jobs", "2")
    page = (project.root / "reports" / LABEL / "README.md").read_text()
    assert "No dev pair has at most 1 tokens. Raise studies.short_length." in page
    assert "**Table 4.** This study was left out. parser has no model." in page
    assert project.stale() == set()


@pytest.mark.slow
def test_of_two_runs_with_identical_settings_the_one_that_goes_first_trains_for_both(project):
    project.edit(lambda params: params["ablations"].update(a={"N": 2}, b={"N": "x2"}))
    assert "a: 12 steps in" in project.dvc("repro", "average-ablation@b")
    assert "a has the settings of b" in project.dvc("repro", "evaluate-ablation@a")
    assert len(project.mlflow_runs("a")) == 1
    assert weights_of(project, "a") == weights_of(project, "b")


@pytest.mark.slow
def test_a_new_study_is_added_as_the_docs_say(project):
    source = project.root / "src/aiayn"
    docs = (ROOT / "docs/extending.md").read_text()
    settings, module = map(textwrap.dedent, re.findall(r"```python\n(.*?) *```", docs, re.DOTALL))
    (source / "studies/sizes.py").write_text(module)
    switches = source / "experiment/studies.py"
    checks = "    def __post_init__"
    fields = textwrap.indent(settings, "    ")
    switches.write_text(switches.read_text().replace(checks, fields + checks))
    with (source / "studies/catalogue.py").open("a") as catalogue:
        catalogue.write("from aiayn.studies import sizes\nMODULES['sizes'] = sizes\n")

    project.edit(lambda params: params["studies"].update(least_params=20_000))
    project.aiayn("repro", PYTHONPATH=str(source.parent))
    shown = project.aiayn("tables", "sizes", PYTHONPATH=str(source.parent))
    assert ("\nbig " in shown, "\nbase " in shown) == (True, False)
    assert (project.root / "reports" / LABEL / "sizes.svg").exists()
    assert len(project.mlflow_runs("study sizes")) == 1
