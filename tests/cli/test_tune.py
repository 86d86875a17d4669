"""`aiayn tune`, with real trials."""

import json
import re

import pytest
from ruamel.yaml import YAML

from project import LABEL, ROOT, Project, kill, wait_for


def trials_in_mlflow(project):
    """By their rate."""
    runs = [run for run in project.mlflow_runs() if "trial" in run.data.tags]
    by_rate = {json.loads(run.data.tags["trial"])["lr_scale"]: run for run in runs}
    assert len(by_rate) == len(runs)
    return by_rate


def curve(project, run):
    history = project.mlflow().get_metric_history(run.info.run_id, "dev_ppl")
    return sorted((point.step, point.value) for point in history)


@pytest.mark.slow
def test_a_row_is_tuned_through_a_kill_and_is_not_trained_again(project):
    def found(pattern):
        return list(project.root.glob(pattern))

    def params():
        return YAML(typ="safe").load(project.root / "params.yaml")

    def start_tuning(*options):
        command = ("aiayn", "tune", "heads_1", "--jobs", "2", *options)
        return project.start(*command, PYTHONPATH=str(project.root / "src"))

    recipe = {"steps": 200, "lr_scale": 1.0, "checkpoint_every": 10, "validate_every": 50}
    project.edit(lambda p: p["ablations"]["heads_1"].update(recipe))
    project.aiayn("repro", "heads_1")
    tables = project.command("tables").stdout
    untuned = project.read("work/results/training/heads_1.json")
    project.commit()

    process = start_tuning()
    wait_for(lambda: found(".resume/heads_1_trial_*/step-*.safetensors"), process)
    assert "Tuning takes 3 to 10 trials" in kill(process)
    assert len(params()["seeds"]) == 3
    assert project.command("tables").stdout == tables

    process = start_tuning()
    wait_for(lambda: found("metrics/heads_1_trial_*.json"), process)
    translated = {path.name for path in found("work/results/translations/*_trial_*/*.txt")}
    assert translated == {"dev_last.txt"}
    output = process.communicate()[0]
    assert process.returncode == 0, output
    logs = "".join(log.read_text() for log in found("work/logs/train-seed@*.log"))
    assert re.search(r"from step \d+1\n", logs)
    trials = trials_in_mlflow(project)
    scores = {rate: run.data.metrics for rate, run in trials.items()}
    by_bleu = max(own["dev_last/sacrebleu"] for own in scores.values()) >= 5
    best = params()["ablations"]["heads_1"]["lr_scale"]
    for rate in (best / 2, best * 2):
        if by_bleu:
            assert scores[rate]["dev_last/sacrebleu"] < scores[best]["dev_last/sacrebleu"]
        else:
            assert scores[rate]["dev_last/ppl"] > scores[best]["dev_last/ppl"]
    assert best != 1
    assert re.search(rf"^{best} .* best$", output, re.MULTILINE)
    assert not any(run.data.tags["table"] for run in trials.values())
    assert not any(key.startswith("test") for own in scores.values() for key in own)
    assert trials[1].data.metrics["seconds"] == untuned["seconds"]  # It took the row's training.
    assert project.run("git", "status", "--short").split() == ["M", "dvc.lock", "M", "params.yaml"]
    assert "_trial_" not in project.run("git", "diff")
    assert not found("work/[!lc]*/**/*_trial_*") + found("work/checkpoints/*_trial_*")

    output = start_tuning("--vary", f"lr_scale={best / 2},{best},1e15").communicate()[0]
    assert re.search(r" diverged$", output, re.MULTILINE), output
    assert trials_in_mlflow(project).keys() == {*trials, 1e15}  # The others came from DVC's cache.
    assert len(params()["tuned"]["heads_1-en-de"]["trials"]) == len(trials) + 1

    project.aiayn("repro")
    assert not project.stale()
    assert not found(f"reports/{LABEL}/runs/*_trial_*")
    training = project.read("work/results/training/heads_1.json")
    assert training["seconds"] == scores[best]["seconds"]
    [row] = (run for run in project.mlflow_runs("heads_1") if run.info.run_name == "heads_1")
    assert row.data.tags["table"] == "3"
    assert row.data.metrics["dev_last/ppl"] == scores[best]["dev_last/ppl"]
    assert curve(project, row) == curve(project, trials[best])

    project.edit(lambda p: p["ablations"]["heads_1"].update(steps=210))
    assert "taking the finished training of 200 steps" in project.aiayn("repro", "heads_1")


@pytest.mark.slow
def test_a_new_project_on_a_users_text_can_begin_with_tuning(tmp_path):
    """Its first `configure` fixes the held-out pairs, which must not pass for an edit."""
    text = ROOT / "tests/release/pairs.tsv"
    Project(tmp_path).aiayn("init", "own", "--pair", "en-de", "--train", str(text))
    project = Project(tmp_path / "own")
    project.edit(lambda p: p["model"].update(N=1, d_model=16, d_ff=16))
    project.edit(lambda p: p["train"].update(steps=10, validate_every=2, checkpoint_every=2))
    done = project.command("tune", "base", "--trials", "1")
    assert "train.lr_scale:" in done.stdout
    assert "so it does not count as tuned" in done.stderr
