"""What an edit makes stale, through real DVC."""

import shutil

import pytest

from edits import append, check_edits
from project import LABEL, Project, stages_run

STRAYS = (".DS_Store", "._x.yaml", ".ipynb_checkpoints/a-checkpoint.py", ".layers.py.swp", "a.py~")


def test_the_cache_follows_meaning(project):
    check_edits(project, lambda: None, project.root / "src/aiayn")


def test_stray_files_change_nothing(project):
    for cache in list(project.root.rglob("__pycache__")):
        shutil.rmtree(cache)
    folders = ("src/aiayn/models", "src/aiayn/corpus/datasets", "stages", "work/data/en-de")
    for path in (project.root / folder / name for folder in folders for name in STRAYS):
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(b"\0\xff")
    assert project.repro() == set()
    assert "Everything is up to date" in project.aiayn("repro")


def lose_an_edit(project):
    """As if it had been saved after `configure` read the file, and before DVC hashed it."""
    project.edit(lambda params: params["decode"].update(beam_size=2))
    project.dvc("commit", "--force", "configure")


def test_an_edit_that_configure_missed_is_an_error_and_then_applies(project):
    lose_an_edit(project)
    assert project.stale() == {"ablation-table"}
    assert "not those of params.yaml as it is now" in project.dvc("repro", status=255)
    assert stages_run(project.dvc("repro", "configure")) == {"configure"}
    assert project.read("work/configs/average/heads_1.json")["decode"]["beam_size"] == 2


@pytest.mark.slow
def test_aiayn_repro_applies_such_edits_at_once(project):
    lose_an_edit(project)
    assert "is stale" in project.command("tables").stderr
    project.aiayn("repro")
    assert "Beam 2," in (project.root / "reports" / LABEL / "README.md").read_text()
    assert (project.stale(), project.command("tables").stderr) == (set(), "")

    append(project.root / "src/aiayn/decoding/search.py", "BLOCK = 16\n")
    project.dvc("commit", "--force", "configure")
    project.aiayn("repro", "configure")
    assert "evaluate@base-en-de" in project.stale()


def test_code_that_is_edited_after_configure_is_not_filed_under_the_old(project):
    append(project.root / "src/aiayn/decoding/search.py", "BLOCK = 16\n")
    output = project.dvc("repro", "--single-item", "--force", "evaluate@base-en-de", status=255)
    assert "decoding/search.py was edited after `configure`" in output


def test_without_dvcs_cache_nothing_retrains(project):
    shutil.rmtree(project.root / ".dvc/cache")
    assert "Everything is up to date" in project.aiayn("repro")
    assert project.stale() == set()
    shutil.rmtree(project.root / ".dvc/cache")
    assert project.repro() == {"configure"}


def change_and_change_back(project):
    """The stages that run when a setting that all runs share comes back."""
    project.edit(lambda params: params["train"].update(seed=2))
    project.aiayn("repro", "evaluate@base-en-de")
    project.edit(lambda params: params["train"].update(seed=1))
    return project.repro("evaluate@base-en-de")


def test_after_garbage_collection_an_earlier_setting_comes_from_the_cache(project):
    project.dvc("gc", "--workspace", "--force")
    assert change_and_change_back(project) == {"configure"}
    assert "curves" not in project.run("git", "status", "--short")


@pytest.mark.slow
def test_after_a_pull_an_earlier_setting_comes_from_the_cache(project, tmp_path):
    project.dvc("remote", "add", "--default", "shared", str(tmp_path / "remote"))
    project.dvc("push")
    project.commit()
    project.run("git", "clone", ".", str(tmp_path / "clone"))
    clone = Project(tmp_path / "clone")
    clone.dvc("pull")
    assert clone.stale() == set()
    assert change_and_change_back(clone) == {"configure"}
