"""The tutorial and docs/ideas.md, through real DVC."""

import json
import os
import re
import shutil

import pandas as pd
import pytest
from ruamel.yaml import YAML

from edits import append
from project import LABEL, ROOT, Project, stages_run, tiny_params


def blocks(page):
    text = (ROOT / "docs" / page).read_text()
    return re.findall(r"^```(\w+)\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def add_the_row(project):
    shutil.copyfile(ROOT / "examples/my_model.py", project.root / "my_model.py")
    row = {"mine": {"architecture": "my_model.py:MyModel"}}
    project.edit(lambda params: params["ablations"].update(row))


def trained(project):
    logs = project.root / "work/logs"
    found = {log.stem.partition("@")[2] for log in logs.glob("train-*.log")}
    shutil.rmtree(logs)
    return found


@pytest.mark.parametrize(
    ("page", "file"), [("ideas.md", "my_model.py"), ("tutorial.md", "signum.py")]
)
def test_the_example_is_the_shipped_one(page, file):
    assert ("python", (ROOT / "examples" / file).read_text()) in blocks(page)


def typed_in(changes):
    def change(params):
        for key, value in YAML().load(changes).items():
            if isinstance(value, dict):
                params[key].update(value)
            else:
                params[key] = value

    return change


def shrink(params):
    """Without the public test data, the synthetic text stands in for Multi30k."""
    dataset = "multi30k" if "AIAYN_TEST_DATA" in os.environ else "demo"
    params["data"].update(dataset=dataset, train_limit=300, eval_limit=8)
    params["bpe"].update(vocab_size=500)
    params["model"].update(d_model=32, N=3)
    params["train"].update(tiny_params()["train"], steps=20, warmup_steps=5, lr_scale=0.2)
    params["decode"].update(extra_length=3)


@pytest.mark.slow
def test_the_tutorial_leads_to_a_table(tmp_path):
    project = Project(tmp_path)
    project.create()
    mirror = {"AIAYN_MIRROR": f"{os.environ.get('AIAYN_TEST_DATA')}/mirror"}
    output = ""
    for language, text in blocks("tutorial.md"):
        if language == "sh":
            output += project.run("bash", "-ec", text, **mirror)
        elif language == "python":
            (project.root / "signum.py").write_text(text)
        elif language == "yaml":
            project.edit(typed_in(text))
            project.edit(shrink)
    compared = output[output.index("signum minus base\n(en-de, dev set, last checkpoint") :]
    assert max(map(len, compared.splitlines())) <= 100
    signum = pd.read_csv(project.root / "paper/comparison.csv").set_index("row").loc["signum"]
    assert (signum["seeds"], signum["tuning_trials"] >= 3) == (3, True)
    assert "options.beta 0.9" in signum["changes"]
    Project(project.root / "paper").run("pdflatex", "-halt-on-error", "comparison.tex")


@pytest.mark.slow
def test_a_new_option_or_an_edit_retrains_its_own_rows_alone(project):
    functions = [text for language, text in blocks("ideas.md") if language == "python"]
    (project.root / "ideas").mkdir()
    (project.root / "ideas/parts.py").write_text("\n".join(functions))
    (project.root / "ideas/mine.py").write_text("from parts import *\n")
    (project.root / "ideas/model.py").write_text("from parts import MyModel\n")
    add_the_row(project)

    def add(name, **changes):
        project.edit(lambda params: params["ablations"].update({name: changes}))

    loss = {"loss": "ideas/mine.py:with_z_loss", "schedule": "ideas/mine.py:constant_then_tenth"}
    add("z_small", **loss, options={"z": 0.001})
    add("imported", architecture="ideas/model.py:MyModel", optimizer="muon")
    trained(project)
    project.aiayn("repro")
    assert trained(project) == {"mine", "z_small", "imported"}
    assert project.mlflow_runs("z_small")[0].data.params["train.options.z"] == "0.001"
    assert "options.z 0.001" in (project.root / "reports" / LABEL / "table3.csv").read_text()
    translated = project.command("translate", "imported", "--trust-code", stdin="A dog.\n")
    assert "step-12.safetensors" in translated.stderr

    add("z_large", **loss, options={"z": 0.1})
    append(project.root / "ideas/parts.py", "# A comment.\n")
    project.aiayn("repro")
    assert trained(project) == {"z_large"}

    append(project.root / "ideas/parts.py", "CHANGED = True\n")
    refusal = project.command("compare", "z_small", status=2).stderr
    assert "other code. Run `aiayn repro z_small`" in refusal
    project.repro("configure")
    stale = {stage.partition("@")[2] for stage in project.stale() if stage.startswith("train")}
    assert stale == {"z_small", "z_large", "imported"}


def test_a_comparison_is_of_sacrebleus_own_scores(finished):
    found = json.loads(finished.command("compare", "heads_1", "big", "--set=test", "--json").stdout)
    command = ["work/corpus/en-de/test.de", "-m", "bleu", "chrf", "-b", "-w", "6", "-i"]
    ours, theirs = (
        json.loads(finished.run("sacrebleu", *command, f"work/results/translations/{run}/test.txt"))
        for run in ("heads_1", "big-en-de")
    )
    for metric, a, b in zip(("sacrebleu", "chrf"), ours, theirs, strict=True):
        assert found[metric]["gap"] == pytest.approx(a - b, abs=1e-5)
    assert {"gap", "low", "high", "verdict"} < set(found["ppl"])


@pytest.mark.slow
def test_seeds_on_another_pair_and_an_own_base_model_under_plain_dvc(project):
    (project.root / "own.py").write_bytes((ROOT / "tests/own_models.py").read_bytes())
    project.edit(lambda params: params["model"].update(architecture="own.py:OnlyForward"))
    project.edit(lambda params: params.update(pairs=["en-de", "en-fr"]))
    project.edit(lambda params: params["studies"].update(cost=True))
    project.aiayn("repro")
    assert "## Attention" not in (project.root / "reports" / LABEL / "README.md").read_text()
    project.aiayn("seeds", "2", "big-en-fr")
    assert "has not been trained" in project.aiayn("compare", "big-en-fr", status=2)
    ran = {stage for stage in project.repro() if "-seed@" in stage or "train" in stage}
    assert ran == {f"{step}-seed@big-en-fr_seed2" for step in ("train", "average", "evaluate")}
    assert re.search(r"seeds +2 +1", project.aiayn("compare", "big-en-fr"))

    append(project.root / "work/checkpoints/heads_1/architecture.py", "raise SystemExit(9)\n")
    refusal = project.run("python", "stages/evaluate.py", "heads_1", status=2)
    assert "so it is not run" in refusal


@pytest.mark.slow
def test_a_temporary_experiment_takes_an_own_model(project):
    add_the_row(project)
    output = project.dvc("exp", "run", "--temp", "evaluate-ablation@mine")
    steps = ("train", "average", "evaluate")
    assert stages_run(output) == {"configure", *(f"{step}-ablation@mine" for step in steps)}
