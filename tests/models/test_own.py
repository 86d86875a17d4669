"""A user's own architecture: training, loading, decoding and trust."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from aiayn import Translator, UserError
from aiayn.base.user_code import UserCode
from aiayn.data.encoded import EncodedSplit
from aiayn.data.vocabulary import BOS, EOS, Vocabulary
from aiayn.decoding.batch import disagreement, require_agreement
from aiayn.decoding.ensemble import Ensemble
from aiayn.export.folder import export_model
from aiayn.models.build import build_model
from aiayn.models.folder import CODE, WEIGHTS, Description, write_tensors
from aiayn.models.protocol import Rerunning
from aiayn.report.attention import NoAttention, attention_maps
from aiayn.training.flops import training_flops
from aiayn.training.job import TrainingJob
from aiayn.training.probe import require_no_leaks
from aiayn.training.ranks import Ranks
from aiayn.training.record import counts_of
from aiayn.training.settings import RunSettings
from aiayn.training.trainer import Trainer
from on_gpu import SHAPES
from project import Project
from small import CPU, RECIPE, SHAPE, VOCAB_SIZE, logits, plain_model, run_job, save_model
from uneven import SOURCES, TARGETS, uneven_split

SOURCE = (Path(__file__).parents[1] / "own_models.py").read_bytes()
OWN = UserCode({"own.py": SOURCE})
SENTENCES = [[5, 9, 30, 7], [8], [*range(40, 52)]]


def shape_of(name, **changes):
    return replace(SHAPE, architecture=f"own.py:{name}", **changes)


def own_model(name, **changes):
    torch.manual_seed(0)
    return build_model(shape_of(name, **changes), VOCAB_SIZE, OWN)


@pytest.fixture
def saved(small_data, tmp_path):
    def save(name, code=OWN):
        Description("en-de", shape_of(name), Vocabulary.load(small_data), code).save(
            tmp_path / name
        )
        write_tensors(tmp_path / name / WEIGHTS, own_model(name).state_dict())
        return tmp_path / name

    return save


@pytest.fixture
def job(small_data, tmp_path):
    def make(name, **changes):
        settings = RunSettings("en-de", shape_of(name, dropout=0.1), replace(RECIPE, **changes))
        return TrainingJob("mine", settings, small_data, tmp_path, CPU, Ranks(), None, OWN)

    return make


@pytest.mark.parametrize("name", ["OnlyForward", "OneMoreNorm", "OneLayerTwice"])
def test_it_trains_and_loads(job, tmp_path, name):
    record = run_job(training := job(name))
    assert record["curve"][-1]["loss"] < record["curve"][0]["loss"] - 0.1
    assert record["params"] == sum(p.numel() for p in own_model(name).parameters())
    save_model(training, record, tmp_path / "model")
    assert all(Translator.load(tmp_path / "model", trust_code=True).translate(["A dog."]))


@pytest.mark.parametrize(
    ("name", "reruns"),
    [
        ("OnlyForward", True),
        ("LooksBack", True),
        ("OneLayerTwice", False),
        ("CosineAttention", False),
    ],
)
def test_search_follows_the_model(saved, capsys, name, reruns):
    [model] = Ensemble.load([saved(name)], trust_code=True).models
    assert disagreement(model, [[*one, EOS] for one in SENTENCES], [9, 4, 15], least=4) is None
    assert isinstance(model.start([[EOS]], 1, 1), Rerunning) == reruns
    assert ("reruns its `forward`" in capsys.readouterr().err) == (name == "LooksBack")


@pytest.mark.parametrize("name", ["WrongStart", "SeesTheFuture"])
def test_a_model_that_search_disagrees_with_is_not_scored(saved, name):
    [model] = Ensemble.load([saved(name)], trust_code=True).models
    with pytest.raises(UserError, match="beam search disagrees with its `forward`"):
        require_agreement("mine", model, SENTENCES)


@pytest.mark.parametrize("name", ["Cooler", "OneMoreNorm", "OnlyForward"])
def test_the_gradient_is_that_of_the_plain_model(two_workers, tmp_path, name):
    plain, trainer = (
        own_model(name),
        Trainer(own_model(name), uneven_split(tmp_path), RECIPE, Ranks()),
    )
    trainer.accumulate(trainer.prepare(np.arange(2)), 1)
    scores = logits(plain, SOURCES, [[BOS, *target[:-1]] for target in TARGETS])
    gold = torch.tensor([token for target in TARGETS for token in target])
    F.cross_entropy(scores, gold, label_smoothing=RECIPE.label_smoothing).backward()
    found, expected = ([p.grad for p in model.parameters()] for model in (trainer.model, plain))
    torch.testing.assert_close(found, expected, atol=1e-5, rtol=0)


@pytest.mark.parametrize(("name", "workers"), [("OnlyForward", 1), ("OneMoreNorm", 2)])
def test_dropout_stays_seeded_with_two_threads(two_workers, small_data, name, workers):
    data = EncodedSplit(small_data, "train", VOCAB_SIZE)
    trainer = Trainer(own_model(name, dropout=0.3), data, RECIPE, Ranks())

    def gradient(step):
        trainer.model.zero_grad()
        trainer.accumulate(trainer.prepare(np.arange(40)), step)
        return torch.cat([part.flatten() for part in trainer.updater.gradients()])

    assert trainer.workers == workers
    assert torch.equal(gradient(1), gradient(1))
    assert not torch.equal(gradient(1), gradient(2))


def test_layers_that_stay_in_fp32_are_recorded(job):
    runtime = run_job(job("OnlyForward", precision="bf16", steps=2))["runtime"]
    assert runtime["precision"] == "bf16"
    assert runtime["fp32_layers"] == ["Conv1d", "LSTM", "MultiheadAttention"]


def test_flops_are_counted_in_torchs_recurrent_and_convolutional_layers():
    d, s, t = SHAPE.d_model, 20, 12
    convolution, lstm = s * 3 * d * d, t * 8 * d * d
    attention = 2 * (s + t) * d * d + 2 * s * t * d
    expected = 6 * (convolution + lstm + attention + t * d * VOCAB_SIZE)
    assert training_flops(own_model("OnlyForward").eval(), counts_of(7, s, t)) == 7 * expected


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("ForgetsItsLogits", r"logits have the shape \(22, 16\)"),
        ("Crashes", r"fails at line \d+: AttributeError: 'Packed' object has no attribute 'words'"),
        ("ExitsWhenBuilt", r"fails at line \d+: it calls exit\(0\)"),
        ("Exits", r"fails at line \d+: it calls exit\(0\)"),
        ("OneMoreNorms", r"no such subclass of nn\.Module\. Did you mean OneMoreNorm\?"),
    ],
)
def test_a_mistake_gets_one_message(job, name, message):
    with pytest.raises(UserError, match=message):
        run_job(job(name))


def test_an_exit_on_import_or_in_beam_search_is_an_error(saved):
    with pytest.raises(UserError, match=r"fails at line 2: it calls exit\(0\)"):
        build_model(
            shape_of("Cooler"), VOCAB_SIZE, UserCode({"own.py": b"import sys\nsys.exit(0)\n"})
        )
    translator = Translator.load(saved("Exits"), trust_code=True)
    with pytest.raises(UserError, match=r"calls exit\(0\)"):
        translator.translate(["A dog."])


@pytest.mark.parametrize(
    ("name", "cure"),
    [
        ("ConvolvesPackedSources", r"encoder lets a sentence read the others.*source\.pad\(x\)"),
        ("ConvolvesPackedTargets", r"decoder lets a sentence read the others.*target\.pad\(x\)"),
        ("ConvolvesPackedOutputs", "decoder lets a sentence read the others"),
        ("ConvolvesBehindAShutGate", "encoder lets a sentence read the others"),
        ("ConvolvesPaddedTargets", "see later target tokens.* on the left only"),
        ("AveragesOverPadding", "differently alone and in a batch.*is_padding"),
    ],
)
def test_a_model_that_leaks_is_refused_before_step_1(job, monkeypatch, name, cure):
    monkeypatch.delattr(Trainer, "update")
    with pytest.raises(UserError, match=rf"model\.architecture, as set for mine, .*{cure}"):
        run_job(job(name))


def test_the_cure_for_a_leak_passes_and_the_check_changes_nothing():
    model = own_model("ConvolvesPaddedSources")
    require_no_leaks(model, VOCAB_SIZE)
    assert model.training
    untouched = own_model("ConvolvesPaddedSources").state_dict()
    torch.testing.assert_close(model.state_dict(), untouched, atol=0, rtol=0)


@pytest.mark.parametrize("shape", SHAPES)
def test_no_variant_or_baseline_leaks(shape):
    require_no_leaks(plain_model(**SHAPES[shape]), VOCAB_SIZE)


def test_amplified_rounding_is_not_taken_for_a_leak():
    require_no_leaks(plain_model(architecture="convolutional", N=30, d_model=128), VOCAB_SIZE)


def test_a_folders_code_runs_only_if_it_is_trusted(saved, tmp_path):
    sign, here = tmp_path / "ran", Project(tmp_path)
    neighbour = f"open({str(sign)!r}, 'w').close()".encode()
    files = {"own.py": SOURCE + b"import parts.sign", "parts/sign.py": neighbour, "other.py": b""}
    folder = saved("Cooler", UserCode(files))
    copied = {path.relative_to(folder).as_posix() for path in folder.rglob("*.py")}
    assert copied == {"architecture.py", "neighbours/parts/sign.py"}
    assert json.loads((folder / "config.json").read_text())["format_version"] == 3
    with pytest.raises(UserError, match=r"and the files in .*neighbours.*trust_code=True"):
        Translator.load(folder)
    with pytest.raises(UserError, match=r"architecture: own\.py:Cooler, which the export"):
        export_model(folder, "transformers", tmp_path / "out")
    assert not sign.exists()
    assert here.command("translate", folder, "--trust-code", stdin="A dog.\n").stdout.strip()
    assert sign.exists()
    (folder / CODE).unlink()
    with pytest.raises(UserError, match=r"architecture\.py is missing"):
        Translator.load(folder, trust_code=True)


def test_its_attention_is_shown_if_it_uses_our_heads(saved):
    def maps(name):
        return attention_maps(Ensemble.load([saved(name)], trust_code=True), "A dog.", "Ein Hund.")

    assert len(maps("CosineAttention").uses) == 3
    with pytest.raises(NoAttention):
        maps("OnlyForward")
