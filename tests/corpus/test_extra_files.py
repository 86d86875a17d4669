"""Further text for training alone."""

from dataclasses import replace

import pytest

from aiayn.base.errors import UserError
from aiayn.corpus.prepare import prepare_corpus, read_split
from aiayn.corpus.settings import SPLITS, CorpusSettings
from aiayn.experiment.presets import preset_values
from aiayn.experiment.resolve import resolve
from aiayn.project.configure import named_files
from aiayn.project.estimate import estimate
from project import tiny_params
from readers import write_table

MORE = [(f"One more sentence, number {n}.", f"Noch ein Satz, Nummer {n}.") for n in range(300)]


def prepared(settings, folder):
    record = prepare_corpus("en-de", settings, folder, folder)
    return {split: list(read_split(folder, "en-de", split)) for split in SPLITS}, record


@pytest.mark.parametrize("dataset", ["demo", "files"])
def test_they_are_trained_on_past_the_limit_and_give_no_other_set_away(
    tmp_path, small_corpus, dataset
):
    text = write_table(tmp_path / "text.tsv", read_split(small_corpus, "en-de", "train"))
    settings = CorpusSettings(dataset, 100, 30, train_files=text if dataset == "files" else ())
    plain, plain_record = prepared(settings, tmp_path / "plain")
    source, _ = plain["dev"][0]
    reference = max((target for _, target in plain["test"]), key=len)
    leaks = [(source.upper(), "Etwas anderes."), ("A back-translation.", f"{reference}!")]
    extra = write_table(tmp_path / "extra.tsv", [*MORE, *leaks])
    found, record = prepared(replace(settings, extra_files=extra), tmp_path / "more")
    assert found == plain | {"train": plain["train"] + MORE}
    assert record["extra_pairs"] == len(MORE)
    assert record["dropped"]["with a dev or test target"] == 1
    assert (record["title"] == plain_record["title"]) == (dataset == "files")


def test_a_short_target_gives_nothing_away_and_filters_see_both_texts(tmp_path):
    settings = CorpusSettings(
        "files",
        train_files=write_table(tmp_path / "text.tsv", MORE[:5]),
        dev_files=write_table(tmp_path / "dev.tsv", [("Yes.", "Ja.")]),
        test_files=write_table(tmp_path / "test.tsv", [("No.", "Nein.")]),
        extra_files=write_table(tmp_path / "extra.tsv", [*MORE[3:7], ("Indeed.", "Ja.")]),
        filters=("duplicates",),
    )
    assert prepared(settings, tmp_path / "out")[0]["train"] == [*MORE[:7], ("Indeed.", "Ja.")]


def test_files_that_add_nothing_are_refused(tmp_path):
    extra = write_table(tmp_path / "extra.tsv", [("en", "de"), ("alone", ""), ("too", "")])
    with pytest.raises(UserError, match=r"extra\.tsv: no usable pair, 2 dropped \(blank target"):
        prepared(CorpusSettings("demo", 10, 10, extra_files=extra), tmp_path / "out")


def test_they_are_watched_and_checked_as_the_training_files_are(tmp_path):
    params = preset_values("demo")
    params["data"].update(extra_files=write_table(tmp_path / "a.tsv", MORE))
    with pytest.raises(UserError, match=r"data\.extra_files gives en-de and en-fr the same text"):
        resolve(params)
    params["pairs"] = ["en-de"]
    params["overrides"] = {}
    before = resolve(params)
    assert named_files(before) == [str(tmp_path / "a.tsv")]
    write_table(tmp_path / "a.tsv", MORE[1:])
    assert resolve(params).base.data != before.base.data
    (tmp_path / "a.tsv").unlink()
    with pytest.raises(UserError, match=r"data\.extra_files is wrong: .*a\.tsv does not exist"):
        resolve(params)


@pytest.mark.slow
@pytest.mark.parametrize("dataset", ["demo", "multi30k"])
def test_the_plan_counts_them(tmp_path, dataset):
    params = tiny_params() | {"big": None, "ablations": {}}
    params["data"].update(dataset=dataset)
    plain = estimate(resolve(params))
    params["data"].update(extra_files=write_table(tmp_path / "a.tsv", 4 * MORE))
    assert estimate(resolve(params)).runs[0].epochs < plain.runs[0].epochs / 2
