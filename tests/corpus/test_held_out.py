"""Held-out sets are fixed once, whatever happens to the training text or to the project."""

import re
import shutil
from pathlib import Path

import pytest

from aiayn.base import paths
from aiayn.base.errors import UserError
from aiayn.corpus.held_out import read_hashes
from aiayn.corpus.prepare import prepare_corpus, read_split
from aiayn.corpus.settings import EVALUATED
from aiayn.experiment.migration import migrate_params
from aiayn.experiment.resolve import load_plan
from aiayn.project.held_out import fix_held_out
from aiayn.project.init import set_up
from project import INPUTS, Project

# What `aiayn init` and `aiayn repro` of that release left, given near-duplicates.tsv.
STORED = Path(__file__).parents[1] / "stored/48420a1/held-out"
HEADER, *ROWS = (INPUTS / "near-duplicates.tsv").read_text().splitlines(keepends=True)
NEW = [f"Machine output {number}.\tSatz {number}.\n" for number in range(300)]
RETRANSLATED = [row.split("\t")[0] + "\tAnders.\n" for row in ROWS]
INSERTED = [*RETRANSLATED, *ROWS[:50], *NEW, *ROWS[50:]]


def sets_in(root):
    return {
        split: list(read_split(root / "work/corpus/en-de", "en-de", split)) for split in EVALUATED
    }


OLD_SETS = sets_in(STORED)


@pytest.fixture
def stored(tmp_path, monkeypatch):
    project = Project(tmp_path / "mine")
    set_up(project.root)
    shutil.copytree(STORED, project.root, dirs_exist_ok=True)
    monkeypatch.chdir(project.root)
    write_text(ROWS)
    return project


@pytest.fixture
def new(stored):
    for name in ("work", "reports"):
        shutil.rmtree(name)
    Path("dvc.lock").unlink()
    return stored


def write_text(rows, name="text.tsv"):
    Path(name).write_text("".join([HEADER, *rows]))


def prepared():
    """The work of `configure` and `download`."""
    migrate_params(paths.PARAMS)
    plan = load_plan()
    fix_held_out(plan)
    settings = plan.data("en-de").corpus
    fixed = read_hashes("en-de", settings)
    prepare_corpus("en-de", settings, paths.CORPORA / "en-de", Path(), fixed)
    return sets_in(Path())


def set_data(project, **values):
    project.edit(lambda params: params["data"].update(values))


def test_added_text_changes_neither_set(new):
    first = prepared()
    write_text(INSERTED)
    write_text(RETRANSLATED, "more.tsv")
    set_data(new, train_files=["more.tsv", "text.tsv"])
    assert prepared() == first
    train = {source for source, _ in read_split(paths.CORPORA / "en-de", "en-de", "train")}
    assert "Machine output 7." in train
    assert not train & {source for pairs in first.values() for source, _ in pairs}


def test_the_file_holds_hashes_alone(new):
    prepared()
    [file] = paths.HELD_OUT.rglob("*.json")
    assert set(re.findall(r"\w+", re.sub("[0-9a-f]{16}", "", file.read_text()))) == {"dev", "test"}


def test_another_seed_draws_anew_and_the_first_comes_back(new):
    first = prepared()
    write_text(INSERTED)
    set_data(new, split_seed=2)
    assert prepared()["test"] != first["test"]
    set_data(new, split_seed=1)
    assert prepared() == first


def test_naming_a_test_set_or_ceasing_to_leaves_dev_alone(new):
    write_text(NEW[:5], "test.tsv")
    set_data(new, test_files=["test.tsv"])
    dev = prepared()["dev"]
    set_data(new, test_files=[])
    both = prepared()
    assert (both["dev"], set(dev) & set(both["test"])) == (dev, set())
    set_data(new, test_files=["test.tsv"])
    assert prepared()["dev"] == dev


def test_lost_pairs_are_named_and_never_replaced(new, capsys):
    first = prepared()
    write_text([row for row in INSERTED if row.split("\t")[0] != first["test"][0][0]])
    assert prepared() == first | {"test": first["test"][1:]}
    assert re.search(r"Of the 20 test pairs .* has lost 1,", capsys.readouterr().err)
    write_text(NEW)
    with pytest.raises(UserError, match=r"has lost 20\..*data\.split_seed"):
        prepared()


@pytest.mark.parametrize(
    ("removed", "rows"),
    [
        ([], INSERTED),
        (["work"], ROWS),
        (["work"], [*ROWS, *NEW]),
        (["work", "reports"], ROWS),
    ],
)
def test_a_project_of_the_first_release_keeps_its_sets(stored, removed, rows):
    for name in removed:
        shutil.rmtree(name)
    write_text(rows)
    write_text(NEW, "more.tsv")
    set_data(stored, train_files=["more.tsv", "text.tsv"])
    assert prepared() == OLD_SETS


def test_old_sets_that_cannot_be_found_again_are_not_silently_replaced(stored):
    shutil.rmtree("work")
    write_text(INSERTED)
    with pytest.raises(UserError, match="no longer gives the held-out sets of the last report"):
        prepared()
    set_data(stored, split_seed=2)
    assert prepared() != OLD_SETS


@pytest.mark.slow
def test_the_sets_hold_under_dvc_in_an_experiment_and_in_a_clone(stored):
    stored.first_commit()
    write_text(INSERTED)
    stored.repro("download")
    assert sets_in(stored.root) == OLD_SETS
    assert not stored.stale() & {"configure", "download@en-de"}

    for name in (paths.HELD_OUT, "work"):  # Only DVC's cache has the sets now.
        shutil.rmtree(name)
    stored.repro("download")
    assert sets_in(stored.root) == OLD_SETS

    write_text([row.replace("Machine", "More") for row in NEW], "more.tsv")
    stored.commit()
    more = "data.train_files=[more.tsv,text.tsv]"
    stored.dvc("exp", "run", "--temp", "--name", "more", "-S", more, "download")
    stored.dvc("exp", "branch", "more", "with-more")
    stored.run("git", "checkout", "with-more", "--", "dvc.lock", "params.yaml")
    stored.dvc("checkout", "--force", "download@en-de")
    assert "More output 7." in Path("work/corpus/en-de/train.en").read_text()
    assert sets_in(stored.root) == OLD_SETS

    stored.commit()
    clone = Project(stored.root.with_name("clone"))
    stored.run("git", "clone", ".", str(clone.root))
    assert list((clone.root / paths.HELD_OUT).rglob("*.json"))
    clone.aiayn("repro", "download")
    assert sets_in(clone.root) == OLD_SETS
