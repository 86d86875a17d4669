"""From a user's own files to one model and its report."""

import json
import re
import shutil
from itertools import chain

import pandas as pd
import pytest
import torch

from aiayn.base import paths
from aiayn.base.errors import UserError
from aiayn.base.files import write_json, write_text
from aiayn.base.terminal import without_controls
from aiayn.corpus.prepare import read_split
from aiayn.experiment.resolve import resolve
from aiayn.experiment.tasks import task_files
from aiayn.models.folder import WEIGHTS, checkpoint_path, read_tensors, write_tensors
from aiayn.project.init import set_up
from aiayn.training.averaging import average_checkpoints
from aiayn.training.settings import AveragingSettings
from project import LABEL, ROOT, STORED_MODEL, Project, stages_run, tiny_params
from readers import write_table

RUN = "base-en-de"


@pytest.fixture
def own(tmp_path, small_corpus):
    """What `init` sets up, cut to a tiny size."""
    rows = [
        ("English", "German"),
        *read_split(small_corpus, "en-de", "train"),
        *[("alone", "")] * 9,
    ]
    (tmp_path / "text.tsv").write_text("".join(f"{b}\t{a}\n" for a, b in rows))
    said = Project(tmp_path).aiayn("init", "mine", "--pair", "en-de", "--train", "text.tsv")
    assert "en is column 'English'" in said
    assert re.search(r"about \d+ epochs\nExpected time: about \d", said)

    def shrink(params):
        params["model"].update(N=1, d_model=16, d_ff=64)
        params["train"].update(steps=8, validate_every=2, checkpoint_every=2, keep_checkpoints=2)
        params["train"].update(
            warmup_steps=20, precision="fp32", batch_tokens=500, loss="cross_entropy"
        )
        params["average"].update(last_checkpoints=2)
        params["decode"].update(extra_length=3)

    (project := Project(tmp_path / "mine")).edit(shrink)
    return project


def require_dev_samples(project, *printed):
    """The first dev sentences, as the run's model translates them: in MLflow, and in `printed`."""
    [run] = project.mlflow_runs(RUN)
    logged = project.mlflow().load_table(
        run.info.experiment_id, "translations.json", [run.info.run_id]
    )
    files = {
        "source": "work/corpus/en-de/dev.en",
        "reference": "work/corpus/en-de/dev.de",
        "translation": f"work/results/translations/{RUN}/dev.txt",
    }
    for column, path in files.items():
        lines = (project.root / path).read_text().split("\n")[:-1]
        assert list(logged[column]) == lines[:20]
        for text in printed:  # A terminal's lines are wrapped.
            assert "".join(without_controls(lines[2]).split())[:200] in "".join(text.split())


def tracked_among(project, sentences):
    """Those that are in a file that git would commit, also as JSON spells them."""
    project.run("git", "add", "--all")
    names = project.run("git", "ls-files", "-z").split("\0")
    files = [project.root / name for name in names]
    tracked = b"".join(path.read_bytes() for path in files if path.is_file())
    spellings = {one: (one.encode(), json.dumps(one)[1:-1].encode()) for one in sentences}
    return [one for one, forms in spellings.items() if any(form in tracked for form in forms)]


def test_two_commands_give_one_model_and_a_short_report(own):
    said = own.aiayn("repro")
    assert "8 stage(s) to bring up to date" in said
    without_samples = re.sub("(?s)The first dev sentences.*Test scores", "", said)
    assert not re.search("big|study|Table", without_samples)
    assert [run.info.run_name for run in own.mlflow_runs(RUN)] == [RUN]
    report = own.root / "reports/en-de"
    page = (report / "README.md").read_text()
    assert not re.search("paper|WMT|Table|left out", page)
    assert all((report / link).exists() for link in re.findall(r"\]\(([^#].*?)\)", page))
    assert re.search(rf"{RUN} had not converged.*Raise train\.steps", page)
    assert re.search(r'5\.\d% of the en-de training pairs were dropped.*9 as "blank target"', page)
    assert list(pd.read_csv(report / "table2.csv")["system"]) == ["base"]
    given = own.command("translate", f"work/models/{RUN}", "work/corpus/en-de/test.en").stdout
    assert given == (own.root / f"work/results/translations/{RUN}/test.txt").read_text()
    assert not own.stale()
    require_dev_samples(own, said, own.aiayn("tables", "samples"))
    own.commit()
    score = own.read(f"metrics/{RUN}.json")["dev"]["sacrebleu"]
    assert re.search(rf"workspace +{RUN} +{score:g}", own.aiayn("experiments"))

    own.edit(lambda params: params["train"].update(steps=10))
    own.edit(lambda params: params["ablations"].update(deeper={"N": 2}))
    assert "taking the finished training of 8 steps, to go on to 10" in own.aiayn("repro")
    assert re.search(r"\| deeper +\| N 2 ", (report / "README.md").read_text())
    assert "deeper minus base" in own.aiayn("compare", "deeper")


def test_git_gets_no_text_and_no_path_and_a_clone_still_runs(own, tmp_path):
    text = (tmp_path / "text.tsv").read_text()
    own.aiayn("repro", HOME=str(tmp_path))
    own.first_commit()
    outputs = (own.root / f"work/results/translations/{RUN}/test.txt").read_text()
    private = {cell for cell in re.split("[\t\n]", text + outputs) if len(cell) > 15}
    tracked = own.run("git", "show", "--text", "--format=", "HEAD", ":!*.pdf", ":!*.npz")
    page = (own.root / "reports/en-de" / paths.WEBPAGE).read_text()
    for written in (tracked, page):
        assert [one for one in (*private, str(tmp_path), str(ROOT)) if one in written] == []
    assert not list((own.root / "reports/en-de").glob("attention.*"))  # Its labels are a source.

    own.run("git", "clone", "--quiet", ".", "../clone")
    clone = Project(tmp_path / "clone")
    assert "text/text.tsv" in clone.aiayn("repro", "download", status=2)
    (clone.root / "text").mkdir()
    (clone.root / "text/text.tsv").write_text(text)
    clone.dvc("repro", "download")
    assert clone.read("work/results/corpus/en-de.json") == own.read(
        "work/results/corpus/en-de.json"
    )


@pytest.mark.slow
@pytest.mark.parametrize("dataset", ["files", "demo"])
def test_no_sentence_is_in_a_tracked_file_where_the_demo_has_run_before(project, dataset):
    """Git then tracks the report's translations, and the records have had samples."""
    pairs = [(f"The quokka {n} naps today.", f"Das Quokka {n} döst heute.") for n in range(300)]
    (project.root / "text").mkdir()
    write_table(project.root / "text/own.tsv", pairs)
    key = "train_files" if dataset == "files" else "extra_files"

    def change(params):
        params.update(big=None, ablations={})
        params["data"].update({key: ["text/own.tsv"]}, dataset=dataset, filters=["duplicates"])
        params["bpe"].update(vocab_size=350)

    project.edit(change)
    said = project.aiayn("repro")
    outputs = (project.root / f"work/results/translations/{RUN}/test.txt").read_text()
    private = {*chain(*pairs), *(line for line in outputs.split("\n") if len(line) > 15)}
    assert tracked_among(project, private) == []
    assert project.run("git", "ls-files", "reports/*/translations/*") == ""
    assert project.read(f"reports/{LABEL}/runs/{RUN}.json")["samples"] == []
    assert "stay out of git" in said
    assert "duplicates dropped" in (project.root / f"reports/{LABEL}/README.md").read_text()
    shutil.rmtree(project.root / "work")
    assert "`aiayn repro` has run in this folder" in project.aiayn("tables", "samples", status=2)


@pytest.mark.slow
@pytest.mark.parametrize("options", [[], ["--temp"]])
def test_an_experiment_commits_no_text_weights_or_links_and_can_be_applied(own, options):
    own.aiayn("repro")
    own.first_commit()
    own.dvc("exp", "run", *options, "--name", "trial", "-S", "train.seed=2", f"evaluate@{RUN}")
    reference = own.run("git", "for-each-ref", "--format=%(refname)", "refs/exps/*/*/trial").strip()
    changes = own.run("git", "diff", "--name-status", "HEAD", reference).splitlines()
    assert "M\tdvc.lock" in changes
    assert [change for change in changes if change.startswith("A")] == []
    own.dvc("exp", "apply", "trial")
    assert "train-base" not in own.aiayn("repro")


@pytest.mark.slow
def test_plain_dvc_fine_tunes_a_folder_and_notices_when_it_changes(own):
    folder = shutil.copytree(STORED_MODEL, own.root.parent / "trained (1)")
    own.edit(lambda params: params["train"].update(init_from=f"{folder}/", lr_scale=0.01))
    own.repro()
    assert own.read(f"metrics/{RUN}.json")["dev"]["ppl"] < 10
    assert (
        own.read("work/results/bpe/en-de.json")["encoding"]["vocab_size"]
        == own.read(f"work/results/training/{RUN}.json")["vocab_size"]
    )
    assert [run.info.status for run in own.mlflow_runs(RUN)] == ["FINISHED"]
    own.dvc("plots", "show")
    own.first_commit()
    ran = stages_run(own.dvc("exp", "run", "-S", "decode.beam_size=2", f"evaluate@{RUN}"))
    assert ran == {"configure", f"average-checkpoints@{RUN}", f"evaluate@{RUN}"}
    shutil.copyfile(own.root / f"work/models/{RUN}/model.safetensors", folder / "model.safetensors")
    assert own.repro("train-base") == {"configure", "train-base@en-de"}


@pytest.mark.parametrize(("offsets", "steps"), [((2, 0), [900]), ((1, -1), [800, 900])])
def test_the_model_is_the_better_of_the_average_and_the_last_checkpoint(
    tmp_path, monkeypatch, offsets, steps
):
    """The dev references are a stored model's outputs. Either candidate is that model in turn."""
    stored = ROOT / "tests/stored/7645001"
    monkeypatch.chdir(tmp_path)
    set_up(tmp_path)
    params = tiny_params() | {"big": None, "ablations": {}}
    text = shutil.copy(stored / "translations.tsv", ".")
    params["data"].update(dataset="files", train_files=[text], columns=[1, 2])
    params["decode"].update(extra_length=50)
    write_json(
        paths.config("average", RUN), task_files(resolve(params))[paths.config("average", RUN)]
    )
    write_json(paths.result("training", RUN), {"curve": []})
    pairs = [line.split("\t") for line in (stored / "translations.tsv").read_text().splitlines()]
    for language, lines in zip(("en", "de"), zip(*pairs, strict=True), strict=True):
        write_text(paths.CORPORA / f"en-de/dev.{language}", "\n".join(lines) + "\n")
    checkpoints = shutil.copytree(stored / "checkpoints", paths.CHECKPOINTS / RUN)
    average_checkpoints(checkpoints, AveragingSettings(2), tmp_path / "good")
    good = read_tensors(tmp_path / "good" / WEIGHTS)
    for step, offset in zip((800, 900), offsets, strict=True):
        spoilt = {name: weight + offset * weight.flip(0) for name, weight in good.items()}
        write_tensors(checkpoint_path(checkpoints, step), spoilt)

    project = Project(tmp_path)
    project.run("python", "stages/average.py", RUN)
    assert project.read(paths.result("averaging", RUN))["steps"] == steps
    torch.testing.assert_close(read_tensors(paths.MODELS / RUN / WEIGHTS), good)


def test_init_writes_nothing_if_a_file_cannot_be_read(tmp_path):
    (tmp_path / "a.csv").write_text("en,fr\none,un\n")
    command = ["init", "mine", "--train", "a.csv"]
    assert "give both --pair and --train" in Project(tmp_path).aiayn(*command, status=2)
    assert "data.columns" in Project(tmp_path).aiayn(*command, "--pair", "en-de", status=2)
    assert not (tmp_path / "mine").exists()


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (
            {"init_from": str(STORED_MODEL), "N": 7},
            r"ablations\.tuned\.N is 7, but the run starts from",
        ),
        ({"init_from": "nowhere"}, r"ablations\.tuned\.init_from must name a model folder"),
        ({"init_from": "work/models/old"}, "which this pipeline rewrites"),
    ],
)
def test_a_folder_that_cannot_be_fine_tuned_is_refused(tmp_path, monkeypatch, row, message):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(STORED_MODEL, "work/models/old")
    with pytest.raises(UserError, match=message):
        resolve(tiny_params() | {"ablations": {"tuned": row}})


def test_a_row_from_random_weights_keeps_the_formulas_of_its_shape():
    params = tiny_params() | {"big": None, "ablations": {"new": {"init_from": None, "h": 1}}}
    params["train"].update(init_from=str(STORED_MODEL))
    base, row = (run.training.model for run in resolve(params).runs)
    assert base.d_k < row.d_k == row.d_model == base.d_model
