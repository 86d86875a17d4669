"""`aiayn repro --skip-recorded`, and records from several machines."""

import json
import shutil

import pandas as pd
import pytest

from aiayn.corpus.lines import read_lines
from aiayn.decoding.ensemble import Ensemble
from aiayn.decoding.sentences import translate_lines
from project import LABEL, Project, add_studies

REPORT = f"reports/{LABEL}"


def clone_of(project, folder):
    """It has the report's records, and nothing in work/."""
    project.run("git", "clone", ".", folder)
    return Project(folder)


def test_a_moved_row_gets_its_new_place_without_training(finished, tmp_path):
    clone = clone_of(finished, tmp_path / "clone")
    clone.edit(lambda params: params["ablations"]["heads_1"].update(group="Z"))
    assert "The report is" in clone.aiayn("repro", "--skip-recorded")
    table = pd.read_csv(clone.root / REPORT / "table3.csv", index_col="row")
    assert table["group"]["heads_1"] == "Z"

    clone.edit(lambda params: params["ablations"]["heads_1"].update(study="variants"))
    clone.edit(lambda params: params["studies"].update(variants=True))
    clone.aiayn("repro", "--skip-recorded")
    assert list(pd.read_csv(clone.root / REPORT / "table3.csv")["row"]) == ["base", "big"]
    assert not list(clone.root.glob("work/checkpoints/*/"))


def test_another_machines_record_spares_its_run_and_settles_the_precision(project, tmp_path):
    project.edit(lambda params: params["train"].update(precision="auto"))
    project.aiayn("repro", "heads_1")  # The report is not made, and its record is exported anyway.
    (project.root / "precision.json").unlink(missing_ok=True)
    project.commit()
    clone = clone_of(project, tmp_path / "clone")
    output = clone.aiayn("repro", "--skip-recorded", "base", "heads_1")
    assert output.index("now settles `precision: auto`") < output.index("stage(s) to bring")
    trained = project.read("work/results/training/heads_1.json")["runtime"]
    assert clone.read("precision.json") == {"auto": trained["precision"]}
    assert [path.name for path in clone.root.glob("work/checkpoints/*/")] == ["base-en-de"]


@pytest.mark.slow
def test_two_machines_share_the_runs_baselines_and_studies(project, tmp_path):
    def change(params):
        add_studies(params)
        params["baselines"] = {
            name: {"architecture": name} for name in ("recurrent", "convolutional")
        }
        params["seeds"]["recurrent_2"] = {"row": "recurrent", "pair": "en-de", "seed": 2}

    project.edit(change)
    project.commit()
    other = clone_of(project, tmp_path / "other")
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
    both = Ensemble.load([project.root / "work/models" / run for run in runs])
    sources = read_lines(project.root / "work/corpus/en-de/test.en")
    scored = project.root / "work/results/ensembles/en-de/recurrent-ensemble-en-de/test.txt"
    outputs = translate_lines(both, sources, both.search)
    assert "".join(f"{output.text}\n" for output in outputs) == scored.read_text()

    project.repro()
    assert project.stale() == set()
    again = pd.read_csv(project.root / REPORT / "table2.csv", index_col="system")
    assert again["sacrebleu"].equals(table["sacrebleu"])
    assert len(project.mlflow_runs("convolutional-en-de")) == 1


@pytest.mark.slow
def test_the_machine_that_has_a_systems_seeds_makes_their_ensemble(project):
    def change(params):
        params["baselines"] = {"recurrent": {"architecture": "recurrent"}}
        params["seeds"] = {
            name: {"row": "recurrent", "pair": "en-de", "seed": seed}
            for name, seed in [("again", 2), ("once_more", 3)]
        }
        params["ablations"]["not_asked_for"] = {"dropout": 0.3}

    project.edit(change)
    record = project.root / REPORT / "runs/ensembles/recurrent-ensemble-en-de.json"
    project.aiayn("repro", "--skip-recorded", "recurrent-en-de")
    assert not record.exists()
    project.aiayn("repro", "--skip-recorded", "recurrent")
    assert len(json.loads(record.read_text())["members"]) == 3
    assert not (project.root / "work/models/not_asked_for").exists()

    # A record of other seeds than the present ones is replaced.
    project.edit(lambda params: params["seeds"].pop("once_more"))
    project.aiayn("repro", "--skip-recorded", "recurrent")
    assert len(json.loads(record.read_text())["members"]) == 2

    # With a model gone, no run is trained again for it.
    record.unlink()
    shutil.rmtree(project.root / "work/results/ensembles/en-de")
    shutil.rmtree(project.root / "work/models/again")
    assert "Everything is up to date" in project.aiayn("repro", "--skip-recorded", "recurrent")
    assert not record.exists()
