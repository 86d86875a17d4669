"""A real model, which has seen only captions of one sentence, on text of other kinds."""

import re
from dataclasses import replace

import pytest

from aiayn import Translator
from aiayn.corpus.prepare import write_split
from aiayn.data.prepare import prepare_data
from aiayn.data.settings import SubwordSettings
from aiayn.models.folder import load_description
from aiayn.training.job import TrainingJob
from aiayn.training.ranks import Ranks
from aiayn.training.settings import RunSettings
from project import INPUTS
from small import CPU, RECIPE, run_job, save_model


@pytest.fixture(scope="module")
def folder(test_data):
    return test_data / "models/multi30k-base-en-de"


@pytest.fixture(scope="module")
def translate(folder):
    translator = Translator.load(folder)
    return lambda name: translator.translate((INPUTS / name).read_text("utf-8").splitlines())


def test_a_document_keeps_its_form(translate):
    found = translate("document.en")
    expected = [
        *(r"# Ein Tag.*", "", r".*Hunden\. Zwei Kinder.*\. Eine Frau.*", ".*Buch.", ""),
        *(r"  - Der Mann.* 4711\.", r"  - Eine Frau.*\$12\.50.*250.*14.*2024.*", ""),
        r"Ein Junge.* https://example\.org/photos\?id=42 .*Computer\.",
        *(r"Ein Mädchen schreibt.* anna@example\.org\.", "https://example.org/a_b", "2024"),
        *(r"Ein Mann hält einen <b>roten</b> Ball.* \{name\}\.", r"EIN MANN FÄHRT.*FAHRRAD\."),
    ]
    assert [a for a, b in zip(found, expected, strict=True) if not re.fullmatch(b, a)] == []


def test_three_sentences_in_quotes_stay_three(translate):
    assert re.fullmatch(
        r'"Ein Mann[^.]*\. Ein Hund[^.]*\. Zwei Mädchen[^.]*\."', *translate("quoted.en")
    )


def test_capitals_soft_hyphens_and_emoji_change_no_meaning(translate):
    plain, in_capitals = translate("caps.en")
    assert in_capitals == plain.upper()
    plain, hyphenated, other, with_emoji = translate("unseen.en")
    assert (hyphenated, with_emoji) == (plain, other.replace("Hund", "Hund 🐕"))


def test_numbers_stay_and_do_not_run_away(translate):
    found = translate("numbers.en") + translate("runaway.en")
    assert [re.findall(r"\d+", line) for line in found] == [["58"], ["1987"], [], ["100000000000"]]


@pytest.mark.slow
def test_a_script_that_fine_tuning_taught_it_in_bytes_is_not_cut(folder, tmp_path):
    _, *pairs = (row.split("\t") for row in (INPUTS / "new-script.tsv").read_text().splitlines())
    about = load_description(folder)
    for split in ("train", "dev"):
        write_split(pairs, tmp_path, "en-ru", split)
    data = tmp_path / "data"
    prepare_data("en-ru", SubwordSettings(max_length=127), tmp_path, data, (), about.vocabulary)
    recipe = replace(RECIPE, steps=400, batch_tokens=500, lr_scale=0.25, init_from=str(folder))
    recipe = replace(recipe, warmup_steps=100, validate_every=400, checkpoint_every=400)
    config = RunSettings("en-ru", replace(about.settings, dropout=0.0), recipe)
    job = TrainingJob("tuned", config, data, tmp_path / "resume", CPU, Ranks())
    save_model(job, run_job(job), tmp_path / "model")
    sources, targets = zip(*pairs, strict=True)
    assert Translator.load(tmp_path / "model").translate(sources) == list(targets)
