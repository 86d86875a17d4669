"""Users' own files: aligned text, held-out sets, `aiayn corpus`, and DVC watching them."""

from pathlib import Path

import pytest

from aiayn.base.errors import UserError
from aiayn.corpus.held_out import Overlap
from aiayn.corpus.prepare import prepare_corpus, read_split, splits_to_test
from aiayn.corpus.settings import SPLITS, CorpusSettings
from aiayn.experiment.presets import preset_values
from aiayn.experiment.resolve import resolve
from project import INPUTS, LABEL, Project, stages_run
from readers import write_table

PAIRS = [(f"source {number % 400}", f"target {number}") for number in range(500)]


def splits(folder, pairs=PAIRS, **settings):
    files = write_table(folder / "all.tsv", pairs)
    record = prepare_corpus(
        "en-de", CorpusSettings("files", train_files=files, **settings), folder, folder
    )
    return {split: list(read_split(folder, "en-de", split)) for split in SPLITS}, record


def test_held_out_sets_follow_the_seed_and_share_no_source(tmp_path):
    found, record = splits(tmp_path, held_out=20)
    train, dev, test = ({source for source, _ in found[split]} for split in SPLITS)
    assert (len(train), len(dev), len(test), len(train | dev | test)) == (360, 20, 20, 400)
    assert sum(record["pairs"].values()) + sum(record["dropped"].values()) == len(PAIRS)
    assert splits(tmp_path, held_out=20)[0] == found
    assert {source for source, _ in splits(tmp_path, PAIRS[::-1], held_out=20)[0]["dev"]} == dev
    assert splits(tmp_path, held_out=20, split_seed=2)[0]["dev"] != found["dev"]


def test_no_source_of_a_named_set_is_trained_on(tmp_path):
    dev = [*PAIRS[100:103], ("new", "neu")]
    files = {
        "dev_files": write_table(tmp_path / "dev.tsv", [*dev, ("no reference", "")]),
        "test_files": write_table(tmp_path / "test.tsv", [("“SOURCE 103!”", "other")]),
        "test_sets": {"news": write_table(tmp_path / "news.tsv", [("Source-104 .", "other")])},
    }
    found, record = splits(tmp_path, **files)
    assert (found["dev"], found["train"]) == (dev, PAIRS[:100] + PAIRS[105:])
    assert record["dropped"] == {"with a dev or test source": 5}


def test_near_duplicates_of_held_out_pairs_leave_the_training_text(tmp_path):
    settings = CorpusSettings("files", train_files=(str(INPUTS / "near-duplicates.tsv"),))
    record = prepare_corpus("en-de", settings, tmp_path, tmp_path)
    train, dev, test = (
        {source.rstrip(".") for source, _ in read_split(tmp_path, "en-de", s)} for s in SPLITS
    )
    assert not train & (dev | test)
    assert record["dropped"] == {"with a dev or test source": 160 - 2 * len(train)}


def test_a_test_set_that_is_all_the_training_text_is_refused(tmp_path):
    files = write_table(tmp_path / "test.tsv", PAIRS)
    with pytest.raises(UserError, match="every source is also in a dev or test set"):
        splits(tmp_path, dev_files=files, test_files=files)


def test_overlap_is_counted_with_case_and_punctuation_ignored():
    overlap = Overlap({"test": [("A dog.", "Ein Hund."), ("İki", "Zwei"), ("?", "?")]})
    train = [("a dog", "ein Hund!"), ("iki", "Beide"), ("A dog's", "Hunde"), ("!", "!")]
    assert list(overlap.counting(train)) == train
    assert (overlap.pairs["test"], len(overlap.sources["test"]), overlap.copies) == (1, 1, 1)


def test_too_little_text_is_refused(tmp_path):
    with pytest.raises(UserError, match="too few to hold any out"):
        splits(tmp_path, PAIRS[:2])


def test_one_text_cannot_pass_for_two_pairs(tmp_path):
    params = preset_values("demo")
    params["data"].update(dataset="files", train_files=write_table(tmp_path / "a.tsv", PAIRS))
    with pytest.raises(UserError, match="gives en-de and en-fr the same text"):
        resolve(params)
    (tmp_path / "a.tsv").write_text("en\tde\tfr\none\teins\tun\n")
    assert resolve(params)


def test_the_command_prints_pairs_and_counts_apart(tmp_path):
    (tmp_path / "a.en").write_text("one\n\nthree\tand\n")
    (tmp_path / "a.de").write_bytes("eins\r\nzwei\r\ndrei für".encode("utf-16"))
    for files in (["a.en", "a.de"], ["a.de", "a.en"]):
        done = Project(tmp_path).command("corpus", *files, "--pair", "en-de")
        assert done.stdout == "one\teins\nthree and\tdrei für\n"
        assert done.stderr.splitlines() == [
            "Reading a.en and a.de: aligned text, in UTF-8 and UTF-16",
            "  en is a.en, starting with 'one'",
            "  de is a.de, starting with 'eins'",
            "2 pairs kept, 1 dropped (blank source)",
        ]
    refused = Project(tmp_path).command("corpus", "a.en", "a.de", "--pair", "en-fr", status=2)
    assert "are named as en and de, but the pair is en-fr" in refused.stderr


@pytest.fixture
def own(project, small_corpus):
    """The project, turned to a table outside git and a pair of its own."""
    (project.root / ".git/info/exclude").write_text("*.tsv\n")
    write_table(project.root / "my text.tsv", read_split(small_corpus, "en-de", "train"))

    def change(params):
        params.update(pairs=["nb_NO-xx"])
        params["data"].update(dataset="files", train_files=["my text.tsv"])

    project.edit(change)
    return project


def test_dvc_notices_when_a_file_changes_or_goes(own):
    path = own.root / "my text.tsv"
    assert own.repro("download") == {"configure", "download@nb_NO-xx"}
    assert not own.stale() & {"configure", "download@nb_NO-xx"}
    own.dvc("commit", "--force", "configure")
    path.write_text(text := path.read_text() + "one more\tnoch eins\n")
    assert "configure" in own.stale()
    assert own.repro("download") == {"configure", "download@nb_NO-xx"}
    assert path.read_text() == text
    assert "one more\n" in (own.root / "work/corpus/nb_NO-xx/train.nb_NO").read_text()
    path.rename(own.root / "renamed.tsv")
    assert "my text.tsv does not exist" in own.aiayn("repro", status=2)
    own.edit(lambda params: params["data"].update(train_files=["renamed.tsv"]))
    assert "configure" in own.repro("download")


@pytest.mark.slow
def test_own_text_reaches_the_report_also_in_a_temporary_experiment(own):
    own.aiayn("repro", "--jobs", "2")
    assert "held-out test" in (own.root / f"reports/{LABEL}/table2.md").read_text()
    own.commit()
    text = (own.root / "my text.tsv").read_text()
    output = own.dvc("exp", "run", "--temp", "-S", "data.split_seed=2", "bpe")
    assert stages_run(output) == {"configure", "download@nb_NO-xx", "bpe@nb_NO-xx"}
    own.dvc("checkout", "--force")
    assert (own.root / "my text.tsv").read_text() == text


def test_named_test_sets_are_kept_apart(tmp_path):
    files = {}
    for name, count in {"train": 30, "news": 2, "talks": 3}.items():
        files[name] = (str(tmp_path / f"{name}.tsv"),)
        Path(*files[name]).write_text(
            "en\tde\n" + "".join(f"{name} {n}\tZahl {n}\n" for n in range(count))
        )
    settings = CorpusSettings("files", train_files=files.pop("train"), test_sets=files)
    record = prepare_corpus("en-de", settings, tmp_path / "out", tmp_path)
    splits = splits_to_test(tmp_path / "out", "en-de")
    found = {record["names"][split]: record["pairs"][split] for split in splits}
    assert found == {"held-out test": 3, "news": 2, "talks": 3}
