"""The rules by which `init` sizes a model and its training, on machines of given speeds."""

import argparse
import math
import shutil
from itertools import pairwise

import pytest

from aiayn.base.errors import UserError
from aiayn.cli.arguments import seconds
from aiayn.corpus.prepare import read_split
from aiayn.corpus.settings import CorpusSettings
from aiayn.data.prepare import Survey
from aiayn.experiment.resolve import load_plan, resolve
from aiayn.models.folder import load_description
from aiayn.project.init import set_up_one_model
from aiayn.project.sizing import SHAPES, Workload, size_training
from aiayn.project.suggested_settings import Suggester
from aiayn.project.timing import Speed
from project import STORED_MODEL
from small import CPU


def laptop(training):
    work = training.shape.work
    return Speed(seconds_a_token=work * 3e-11, seconds_a_step=0.01 + work * 3e-9, fill=0.9)


def gpu(training):
    """Its host takes as long for a small model as for a large one."""
    work = training.shape.work
    return Speed(max(work * 5e-14, 0.02 / training.batch_tokens), seconds_a_step=0.005, fill=0.9)


def sized(corpus_tokens, time, machine=laptop):
    return size_training(Workload(corpus_tokens, 20, other_tokens=1e5), time, machine)


@pytest.mark.parametrize("machine", [laptop, gpu])
@pytest.mark.parametrize("corpus_tokens", [2e4, 5e5, 2e7, 1e9])
def test_the_time_is_used_and_kept_and_more_of_it_never_buys_less(corpus_tokens, machine):
    times = [60, 600, 3_600, 86_400]
    trainings = []
    for time in times:
        training, speed = sized(corpus_tokens, time, machine)
        truth = machine(training)
        tokens = training.steps(speed) * training.batch_tokens * truth.fill + 1e5
        taken = 20 + tokens * truth.seconds_a_token + training.steps(speed) * truth.seconds_a_step
        assert taken < 1.2 * time
        assert taken > 0.8 * time or training.is_enough
        trainings.append(training)
    for less, more in pairwise(trainings):
        assert less.shape.work <= more.shape.work
        assert less.shape.work * less.tokens <= more.shape.work * more.tokens


def test_a_small_corpus_gets_a_small_model_and_dropout_however_long_the_time():
    small, _ = sized(2e4, math.inf, gpu)
    large, _ = sized(1e9, math.inf, gpu)
    assert small.is_enough
    assert small.shape.d_model <= 128 < large.shape.d_model == SHAPES[-1].d_model
    assert small.dropout > 0.2
    assert sized(1e9, 3_600)[0].dropout == 0


def suggest(sample, pairs, time=None):
    surveys = {"train": Survey(pairs, sample)}
    return Suggester("en-de", CorpusSettings(), surveys, CPU).suggest(time)


def test_a_cpu_gets_an_hour_and_advice_and_keeps_its_long_pairs(small_corpus, at_a_fixed_speed):
    sample = [*read_split(small_corpus, "en-de", "train"), *[("ab " * 300, "cd " * 400)] * 5]
    small = suggest(sample, 205)
    large = suggest(sample, 10**7)
    assert "More time would buy next to nothing" in small.summary
    assert "Expected time: about 59." in large.summary
    assert "More time would give a better model. `--time 2" in large.summary
    assert small.params["bpe"]["max_length"] > 400 < small.params["model"]["max_positions"]
    assert small.params["decode"]["extra_length"] >= 100
    [run] = resolve(large.params).runs
    assert (run.name, run.training.train.optimizer) == ("base-en-de", "muon")
    with pytest.raises(UserError, match="5 s is too short for this text"):
        suggest(sample, 205, 5)


def test_a_model_to_fine_tune_is_copied_and_keeps_its_shape(
    tmp_path, monkeypatch, small_corpus, at_a_fixed_speed, capsys
):
    model = shutil.copytree(STORED_MODEL, tmp_path / "other/work/models/base [1]")
    files = tuple(str(small_corpus / f"train.{language}") for language in ("en", "de"))
    corpus = CorpusSettings("files", train_files=files)
    with pytest.raises(UserError, match=r"has no config\.json"):
        set_up_one_model(tmp_path / "mine", "en-de", corpus, 60, tmp_path / "other")
    assert not (tmp_path / "mine").exists()

    set_up_one_model(tmp_path / "mine", "en-de", corpus, 60, model)
    shutil.rmtree(tmp_path / "other")
    monkeypatch.chdir(tmp_path / "mine")
    [run] = load_plan().runs
    theirs = load_description(STORED_MODEL).settings
    assert run.training.train.init_from == "pretrained/base [1]"
    assert (run.training.model.d_model, run.training.model.norm) == (theirs.d_model, "post")
    assert "warning" not in capsys.readouterr().err
    assert r"/pretrained/base\ \[1\]" in (tmp_path / "mine/.gitignore").read_text().splitlines()


@pytest.mark.parametrize(
    ("text", "expected"), [("90s", 90), ("30m", 1_800), ("1.5h", 5_400), ("1h 30min", 5_400)]
)
def test_a_time_has_a_unit(text, expected):
    assert seconds(text) == expected


@pytest.mark.parametrize("text", ["30", "0m", "-5m", "m", "1h30", "10ms", "1,5h", ""])
def test_any_other_time_is_refused(text):
    with pytest.raises(argparse.ArgumentTypeError, match="such as 90s"):
        seconds(text)


def test_a_model_to_fine_tune_limits_the_length(at_a_fixed_speed):
    start = load_description(STORED_MODEL)
    surveys = {"train": Survey(1_000, [("ab " * 300, "cd " * 400)] * 5)}
    params, _ = Suggester("en-de", CorpusSettings(), surveys, CPU, start).suggest(None)
    assert resolve(params).base.data.subwords.max_length == start.settings.max_positions - 1
