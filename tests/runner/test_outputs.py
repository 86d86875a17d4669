"""No file of the user's goes when DVC clears a stage's outputs."""

from pathlib import Path

import pytest

from aiayn.base.errors import UserError
from aiayn.experiment.plan import read_plan
from aiayn.runner.outputs import cleared_folders, refuse_strangers
from project import Project

PAIRS = "".join(f"the dog number {n}\tder Hund Nummer {n}\n" for n in range(60))


def put(project, name, text=PAIRS):
    (path := project.root / name).parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def test_the_list_has_every_folder_that_dvc_clears(finished, monkeypatch):
    from dvc.repo import Repo

    monkeypatch.chdir(finished.root)
    with Repo(finished.root) as repo:
        outputs = {Path(out.def_path) for out in repo.index.outs if not out.persist}
    folders = {path for path in outputs if (finished.root / path).is_dir()}
    assert set(cleared_folders(read_plan())) == folders


def test_a_named_corpus_among_the_outputs_is_refused_even_through_a_link(project):
    corpus = put(project, "work/corpus/en-de/train.txt")
    (project.root / "link.tsv").symlink_to(corpus)
    project.edit(lambda params: params["data"].update(dataset="files", train_files=["link.tsv"]))
    assert "link.tsv lies in work/corpus/en-de" in project.aiayn("repro", status=2)
    assert corpus.read_text() == PAIRS


def test_a_file_that_nothing_names_is_refused_by_plain_dvc_too(project):
    name = "work/models/base-en-de/backup/config.json"
    path = put(project, name)
    assert f"{name} is not from this pipeline" in project.dvc("repro", status=255)
    assert f"{name} is not from this pipeline" in project.aiayn("repro", status=2)
    path.rename(project.root / "work/models/moved")
    assert "Everything is up to date" in project.aiayn("repro")


def test_a_file_that_configure_cannot_see_is_refused_before_its_stage(project):
    path = put(project, "work/corpus/en-de/train.sv")
    assert "train.sv is not from this pipeline" in project.aiayn("repro", status=2)
    assert path.read_text() == PAIRS


def test_files_with_names_like_ours_are_refused(project, monkeypatch):
    monkeypatch.chdir(project.root)
    folders = cleared_folders(read_plan())
    for name in (
        "work/corpus/en-de/test.hyp",
        "work/corpus/en-de/test-mine.de",
        "work/results/translations/base-en-de/test-postedited.txt",
    ):
        path = put(project, name)
        with pytest.raises(UserError, match=f"{name} is not from this pipeline"):
            refuse_strangers(folders)
        path.unlink()
    refuse_strangers(folders)


def test_before_the_first_run_text_is_the_users_whatever_its_name(tmp_path):
    (project := Project(tmp_path)).create()
    corpus = put(project, "work/corpus/en-de/train.en")
    assert "train.en is not from this pipeline" in project.dvc("repro", status=255)
    assert corpus.read_text() == PAIRS


def test_init_refuses_such_a_corpus_before_it_writes(tmp_path):
    here = Project(tmp_path)
    corpus = put(here, "new/work/corpus/en-de/mine.tsv")
    done = here.command("init", "new", "--pair", "en-de", "--train", corpus, status=2)
    assert "lies in work/corpus/en-de" in done.stderr
    assert [path.name for path in (tmp_path / "new").iterdir()] == ["work"]


def test_a_removed_row_takes_only_its_own_files_along(project):
    names = ["results/translations/heads_1/notes.txt", "results/translations/rival/test.txt"]
    names += ["results/comet.json", "configs/train/mine.json"]
    mine = [put(project, f"work/{name}", f'{{"of": "{name}"}}') for name in names]
    project.edit(lambda params: params.update(ablations={}))
    project.aiayn("repro", "configure")
    assert all(path.exists() for path in mine)
    assert not (project.root / "work/results/heads_1.json").exists()
    assert not (project.root / "work/configs/train/heads_1.json").exists()
