"""The real DAG, through real DVC, at a tiny size."""

import shutil
import signal

import pandas as pd
import pytest

from aiayn.base.files import file_sha256
from aiayn.corpus.lines import read_lines
from aiayn.decoding.ensemble import Ensemble
from aiayn.decoding.sentences import translate_lines
from project import LABEL, Project, kill, stages_run, wait_for

REPORT = f"reports/{LABEL}"


def test_a_model_folder_stands_alone_and_gives_the_reported_output(finished, tmp_path):
    folder = shutil.copytree(finished.root / "work/models/base-en-de", tmp_path / "model")
    names = {path.name for path in folder.iterdir()}
    assert names == {"config.json", "model.safetensors", "sentencepiece.model"}
    sources = read_lines(finished.root / "work/corpus/en-de/test.en")
    reported = (finished.root / REPORT / "translations/base.en-de.txt").read_text().split("\n")
    model = Ensemble.load([folder])
    outputs = translate_lines(model, sources, model.search)
    assert [output.text for output in outputs] == reported[:-1]
    scored = finished.read("work/results/base-en-de.json")["evaluations"]["test"]
    assert scored["cut"] == sum(output.cut for output in outputs)
    for kind in ("models", "checkpoints"):
        assert Ensemble.load([finished.root / "work" / kind / "heads_1"]).search.extra_length == 3


def test_table_2_is_averaged_on_test_and_table_3_is_the_last_checkpoint_on_dev(finished):
    scored = finished.read("work/results/base-en-de.json")["evaluations"]
    last = file_sha256(finished.root / "work/checkpoints/base-en-de/step-12.safetensors")
    averaged = file_sha256(finished.root / "work/models/base-en-de/model.safetensors")
    assert scored["dev_last"]["weights_sha256"] == last != averaged
    run = finished.read(f"{REPORT}/provenance.json")["runs"]["base-en-de"]
    assert (run["weights_sha256"], run["averaged_steps"]) == (averaged, [8, 12])
    files = {
        "table2.csv": ("test.de", "base-en-de/test.txt"),
        "table3.csv": ("dev.de", "base-en-de/dev_last.txt"),
    }
    for table, (reference, output) in files.items():
        command = [f"work/corpus/en-de/{reference}", "-i", f"work/results/translations/{output}"]
        printed = finished.run("sacrebleu", *command, "-m", "chrf", "-b", "-w", "4")
        first = pd.read_csv(finished.root / REPORT / table).iloc[0]
        assert 0 < float(printed) == pytest.approx(first["chrf"], abs=1e-3)
    curve = finished.read("work/results/training/base-en-de.json")["curve"]
    assert first["ppl"] == pytest.approx(curve[-1]["dev_ppl"], rel=1e-4)


def test_a_new_beam_size_retrains_nothing(project):
    project.edit(lambda params: params["decode"].update(beam_size=2))
    project.repro("configure")
    stale = {stage.partition("@")[0] for stage in project.stale()}
    averaging = {"average-checkpoints", "average-ablation"}
    assert stale == {*averaging, "evaluate", "evaluate-ablation", "attention", "ablation-table"}


@pytest.mark.slow
def test_changing_a_row_and_adding_a_seed_trains_only_those_two(project):
    def change(params):
        params["ablations"]["heads_1"]["h"] = 2
        params["seeds"]["again"] = {"row": "base", "pair": "first", "seed": 2}

    project.edit(change)
    runs = ("ablation@heads_1", "seed@again")
    expected = {f"{step}-{run}" for step in ("train", "average", "evaluate") for run in runs}
    assert project.repro() == expected | {"configure", "ensembles@en-de", "ablation-table"}
    table = pd.read_csv(project.root / REPORT / "table3.csv", index_col="row")
    assert table["seeds"].to_dict() == {"base": 2, "heads_1": 1, "big": 1}
    both = [
        project.read(f"metrics/{run}.json")["dev_last"]["ppl"] for run in ("base-en-de", "again")
    ]
    assert table["ppl"]["base"] == pytest.approx(sum(both) / 2, rel=1e-4)
    assert table["paper_bleu"].isna().tolist() == [False, True, False]  # No longer the paper's row.

    # Going back takes all from the cache, and the extra run's leftovers stay out of the table.
    project.run("git", "checkout", "params.yaml")
    assert project.repro() == {"configure", "ablation-table"}
    assert project.run("git", "diff", "--name-only", "--", "*.csv") == ""
    assert not list(project.root.glob("work/results/**/again*"))


def test_a_misspelt_key_is_refused_before_any_slow_import(project):
    project.edit(lambda params: params["train"].update(warmup_step=5))
    output = project.aiayn("repro", status=2, PYTHONPROFILEIMPORTTIME="1")
    assert "params.yaml: train.warmup_step is unknown. Did you mean warmup_steps?" in output
    imported = {line.rpartition("|")[2].strip() for line in output.splitlines()}
    assert not imported & {"dvc", "torch", "pandas"}
    assert "aiayn.experiment.schema" in imported
    assert stages_run(project.dvc("repro", status=255)) == {"configure"}


def test_an_interrupted_run_goes_on_and_a_changed_one_starts_afresh(project):
    project.edit(lambda p: p["train"].update(steps=200, validate_every=50))
    process = project.start("dvc", "repro", "train-base")
    wait_for(lambda: any(project.root.glob(".resume/*/step-*")), process)
    kill(process, signal.SIGINT)
    assert process.returncode != 0
    assert project.mlflow_runs("base-en-de")[0].info.status == "KILLED"
    assert "train-base@en-de" in project.stale()

    project.edit(lambda params: params["model"].update(dropout=0.2))
    output = project.dvc("repro", "train-base")
    assert "200 steps in" in output
    assert "resuming" not in output

    project.edit(lambda params: params["model"].update(dropout=0.1))
    with (project.root / "src/aiayn/training/loop.py").open("a") as file:
        file.write("# A comment restarts nothing.\n")
    assert "resuming from the checkpoint" in project.dvc("repro", "train-base")
    runs = [
        run for run in project.mlflow_runs("base-en-de") if run.data.params["train.steps"] == "200"
    ]
    assert [run.info.status for run in runs] == ["FINISHED", "FINISHED"]
    curve = project.read("work/results/training/base-en-de.json")["curve"]
    logged = project.mlflow().get_metric_history(runs[-1].info.run_id, "loss")
    assert sorted((m.step, m.value) for m in logged) == [(p["step"], p["loss"]) for p in curve]


@pytest.mark.slow
def test_code_that_is_edited_during_a_training_voids_it_but_loses_nothing(project):
    project.edit(lambda params: params["train"].update(steps=100, validate_every=100))
    source = project.root / "src/aiayn/models/transformer.py"
    text, process = source.read_text(), project.start("dvc", "repro", "train-base")
    wait_for(lambda: any(project.root.glob(".resume/*/step-*")), process)
    source.write_text(f"{text}EDITED = True\n")
    assert "transformer.py was edited while this stage ran" in process.communicate()[0]
    source.write_text(text)
    assert "taking the finished training" in project.dvc("repro", "train-base")


def test_a_clone_pulls_everything_and_trains_nothing(project, tmp_path):
    project.dvc("remote", "add", "--default", "folder", str(tmp_path / "remote"))
    project.commit()
    project.dvc("push")
    project.run("git", "clone", ".", str(tmp_path / "clone"))
    clone = Project(tmp_path / "clone")
    clone.dvc("pull")
    assert clone.repro() == set()
    assert (clone.root / "work/models/big-en-de/model.safetensors").exists()
