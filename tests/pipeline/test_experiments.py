import json
from contextlib import chdir

import pytest

from aiayn.project.experiments import _revisions
from aiayn.project.revisions import Score, difference, seed_noise
from project import Project, stages_run

TARGET = "evaluate@base-en-de"
BASE_ONLY = {"configure", "train-base@en-de", "average-checkpoints@base-en-de", TARGET}


def test_one_command_trains_and_scores_base_alone(project, finished):
    output = project.dvc("exp", "run", "--name", "steep", "-S", "train.lr_scale=2", TARGET)
    assert stages_run(output) == BASE_ONLY
    assert "base-en-de: sacreBLEU dev " in output
    assert "train.lr_scale" in project.dvc("params", "diff")
    assert "metrics/base-en-de.json  dev.ppl" in project.dvc("metrics", "diff")

    project.dvc("plots", "diff")
    page = (project.root / "dvc_plots/index.html").read_text()
    assert all(word in page for word in ("Training loss", "dev_ppl", '"HEAD"', '"workspace"'))

    shown = [line.split() for line in project.aiayn("experiments").splitlines()]
    run, bleu, gap, _, _, ppl, test, changes = next(s[1:] for s in shown if s[:1] == ["steep"])
    new, old = project.read("metrics/base-en-de.json"), finished.read("metrics/base-en-de.json")
    expected = [new["dev"]["sacrebleu"], new["dev"]["ppl"], new["test"]["sacrebleu"]]
    assert [float(score) for score in (bleu, ppl, test)] == expected
    assert (run, changes) == ("base-en-de", "train.lr_scale=2")
    assert float(gap) == pytest.approx(expected[0] - old["dev"]["sacrebleu"], abs=0.016)


@pytest.mark.slow
def test_a_new_row_is_set_against_the_base_as_compare_does(project):
    project.aiayn("seeds", "2", "base")
    project.aiayn("repro", "base")
    project.commit()
    row = "+ablations.steep={lr_scale:x4}"
    project.dvc("exp", "run", "--name", "row", "-S", row, "evaluate-ablation@steep")
    compared = json.loads(project.command("compare", "steep", "--json").stdout)["sacrebleu"]
    shown = project.aiayn("experiments")
    expected = f"{compared['gap']:+z.2f} ± {compared['high'] - compared['gap']:.2f}"
    lines = [line for line in shown.splitlines() if line.split()[:1] == ["steep"]]
    assert all(line.endswith(" lr_scale=x4") for line in lines)
    assert [expected in line for line in lines] == [True, True]  # the workspace, and the experiment
    assert max(map(len, shown.splitlines())) <= 100


@pytest.mark.slow
def test_a_change_of_decoding_has_no_noise_between_seeds(project):
    project.aiayn("seeds", "2", "base")
    project.aiayn("repro", "base")
    project.commit()
    project.dvc("exp", "run", "--name", "greedy", "-S", "decode.beam_size=1", TARGET)
    with chdir(project.root):
        workspace, commit, _ = _revisions([], "base-en-de")
        noise = seed_noise(commit, "en-de")
        gaps = [
            difference(Score(*ours, "dev_last"), Score(commit, "base-en-de", "dev_last"), noise)
            for ours in ((workspace, "base-en-de"), (commit, "base_seed2"))
        ]
    assert (noise.degrees, [gap.runs_factor for gap in gaps]) == (1, [0, 2])


@pytest.mark.slow
def test_a_temporary_experiment_runs_its_own_code_and_logs_to_the_checkout(project):
    with (project.root / "src/aiayn/training/loop.py").open("a") as file:
        file.write('print("loop from", __file__)\n')

    def run(name, epsilon, **options):
        setting = f"train.adam_epsilon={epsilon}"
        return project.dvc(
            "exp", "run", "--temp", "-n", name, "-S", setting, "train-base", **options
        )

    output = run("first", "1e-8")
    assert f"loop from {project.root}/.dvc/tmp/exps/" in output
    [newest] = project.mlflow_runs("base-en-de (first: adam_epsilon 1e-08)")
    assert newest.data.tags["dvc_experiment"] == "first"
    assert newest.data.params["train.adam_epsilon"] == "1e-08"
    assert newest.data.tags["commit"] == project.run("git", "rev-parse", "HEAD").strip()

    assert "Stage 'train-base@en-de' is cached" in run("second", "0.00000001")
    refusal = run("third", "abc", status=255)
    assert "train.adam_epsilon is 'abc'" in refusal
    assert stages_run(refusal) == {"configure"}


@pytest.mark.slow
def test_the_docs_way_round_a_path_that_dvc_cannot_encode(project, tmp_path):
    project = Project(project.root.rename(tmp_path / "josé"))
    (link := tmp_path / "cache").symlink_to(project.root / ".dvc/cache")
    project.dvc("cache", "dir", "--local", link)
    output = project.dvc("exp", "run", "--temp", "-S", "train.lr_scale=2", TARGET)
    assert stages_run(output) == BASE_ONLY
    assert len(project.mlflow_runs("base-en-de")) == 2


@pytest.mark.slow
def test_queued_experiments(project):
    project.dvc("exp", "run", "--queue", "-S", "model.dropout=0.0,0.3", TARGET)
    try:
        project.dvc("exp", "run", "--run-all", "--jobs", "2")
    finally:
        project.dvc("queue", "stop")
    assert project.dvc("queue", "status").count("Success") == 2
    assert "model.dropout=0.3" in project.aiayn("experiments")
    runs = project.mlflow_runs("base-en-de")
    assert sorted(run.data.params["model.dropout"] for run in runs) == ["0.0", "0.1", "0.3"]
    assert len({run.data.metrics["dev/ppl"] for run in runs}) == 3
    assert len({run.info.run_name for run in runs}) == 3
