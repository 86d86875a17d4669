"""docs/ideas.md through real DVC: a user's own model, seeds and a comparison."""

import json
import re
import shutil

import pytest

from edits import append
from project import LABEL, ROOT, stages_run

PAGE = (ROOT / "docs/ideas.md").read_text()


def block(language):
    return re.search(rf"^```{language}\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL)[1]


def add_the_row(project):
    from ruamel.yaml import YAML

    (project.root / "my_model.py").write_text(block("python"))
    project.edit(lambda params: params["ablations"].update(YAML().load(block("yaml"))))


def trained(project):
    logs = project.root / "work/logs"
    found = {log.stem.partition("@")[2] for log in logs.glob("train-*.log")}
    shutil.rmtree(logs)
    return found


def test_the_example_is_the_shipped_one_and_is_short():
    assert block("python") == (ROOT / "examples/my_model.py").read_text()
    assert len(block("python").splitlines()) < 50


@pytest.mark.slow
def test_the_page_leads_to_a_verdict_and_an_edit_retrains_that_row_alone(project):
    trained(project)
    add_the_row(project)
    output = project.run("bash", "-ec", block("sh"))
    assert trained(project) == {"mine", *(f"{r}_seed{n}" for r in ("mine", "base") for n in (2, 3))}
    assert "mine minus base\n(en-de, dev set, last checkpoint, synthetic data" in output
    assert re.search(r"By perplexity, (it is undecided|mine is|mine equals)", output)
    assert max(map(len, output.splitlines())) <= 100

    append(project.root / "my_model.py", "# A comment.\n")
    assert "Everything is up to date" in project.aiayn("repro", "mine", "base")
    append(project.root / "my_model.py", "CHANGED = True\n")
    refusal = project.command("compare", "mine", status=2).stderr
    assert "other code. Run `aiayn repro mine mine_seed2 mine_seed3`" in refusal
    project.aiayn("repro", "configure")
    stale = {stage for stage in project.stale() if stage.startswith("train")}
    assert stale == {"train-ablation@mine", "train-seed@mine_seed2", "train-seed@mine_seed3"}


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
