import json
import math
import re
import shutil

import pytest

from aiayn.experiment.resolve import resolve
from aiayn.project.experiments import Revision, revisions_text
from aiayn.results.results import Results
from made_up import made_up_record
from project import Project, stages_run, tiny_params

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


def lines_of(shown, run):
    """Its line in each revision that shows it, without the revision's name."""
    return [
        line[line.index(f" {run} ") :].split() for line in shown.splitlines() if f" {run} " in line
    ]


def compared(project, row):
    """As `experiments` would write it."""
    found = json.loads(project.command("compare", row, "--json").stdout)["sacrebleu"]
    return [f"{found['gap']:+z.2f}", "±", f"{found['high'] - found['gap']:.2f}"]


@pytest.mark.slow
def test_a_new_row_is_set_against_the_base_as_compare_does(project, tmp_path):
    project.aiayn("seeds", "2", "base")
    project.aiayn("repro", "base")
    project.commit()
    row = "+ablations.steep={lr_scale:x4}"
    project.dvc("exp", "run", "--name", "row", "-S", row, "evaluate-ablation@steep")
    shown = project.aiayn("experiments")
    in_workspace, in_experiment = lines_of(shown, "steep")
    assert in_workspace == in_experiment
    assert in_experiment[2:5] == compared(project, "steep")
    assert in_experiment[-1] == "lr_scale=x4"
    assert max(map(len, shown.splitlines())) <= 100

    # Without its records, an experiment keeps its scores.
    shutil.rmtree(project.root / ".dvc/cache")
    shown = project.aiayn(
        "experiments", "--hide-workspace", DVC_SITE_CACHE_DIR=str(tmp_path / "new")
    )
    [without] = lines_of(shown, "steep")
    assert without == [*in_experiment[:2], "-", *in_experiment[5:]]


@pytest.mark.slow
def test_new_settings_never_stand_beside_an_old_score(project):
    project.edit(lambda params: params["model"].update(dropout=0.3))
    for _ in ("edited", "and configured"):
        lines = project.command("experiments").stdout.splitlines()
        [workspace] = [line.split() for line in lines if line.startswith("workspace")]
        assert workspace[1:] == ["base-en-de", "-", "-", "-", "-", "model.dropout=0.3"]
        project.repro("configure")


def test_the_noise_is_an_experiments_own_or_else_the_commits():
    def revision(name, bleu, change=lambda params: None):
        params = tiny_params()
        params["seeds"] = {"again": {"row": "base", "pair": "first", "seed": 2}}
        change(params)
        plan = resolve(params)
        runs = [plan.by_name[run] for run in bleu]
        records = [made_up_record(run, bleu[run.name], weights=str(run.training)) for run in runs]
        scores = {record.name: record.metrics() for record in records}
        return Revision(name, name == "main", params, scores, Results(plan, records))

    def change(section, **values):
        return lambda params: params[section].update(values)

    revisions = [
        revision("main", {"base-en-de": 30, "again": 31}),
        revision("alone", {"base-en-de": 30, "heads_1": 20}),
        revision("seeds", {"base-en-de": 30, "again": 34, "heads_1": 20}),
        revision("wet", {"base-en-de": 25}, change("model", dropout=0.5)),
        revision("greedy", {"base-en-de": 28}, change("decode", beam_size=1)),
    ]
    shown = revisions_text(revisions)
    t = 14.1236  # Student's, with one degree of freedom, for a 95.5% interval
    alone, seeds = (" ".join(line[2:5]) for line in lines_of(shown, "heads_1"))
    assert alone == f"-10.00 ± {t * math.sqrt(2 * 0.5):.2f}"
    assert seeds == f"-12.00 ± {t * math.sqrt(1.5 * 8):.2f}"
    wet, greedy = (" ".join(line[2:5]) for line in lines_of(shown, "base-en-de")[-2:])
    assert wet == f"-5.00 ± {t * math.sqrt(2 * 0.5):.2f}"
    assert greedy == "-2.00 ± 0.00"  # It shares its training, so the seed's luck cancels.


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
    for order, expected in (("asc", ["0.0", "0.3"]), ("desc", ["0.3", "0.0"])):
        shown = project.aiayn("experiments", "--sort-by", "model.dropout", "--sort-order", order)
        assert re.findall(r"model.dropout=(\S+)", shown) == expected
    runs = project.mlflow_runs("base-en-de")
    assert sorted(run.data.params["model.dropout"] for run in runs) == ["0.0", "0.1", "0.3"]
    assert len({run.data.metrics["dev/ppl"] for run in runs}) == 3
    assert len({run.info.run_name for run in runs}) == 3
