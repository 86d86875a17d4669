"""The recurrent and convolutional baselines, against plain computations on one sentence."""

from dataclasses import replace

import pytest
import torch
from torch.nn import functional as F

from aiayn import Translator
from aiayn.base.digests import code_digests
from aiayn.base.errors import SettingError, UserError
from aiayn.decoding.batch import disagreement, require_agreement
from aiayn.decoding.ensemble import Ensemble
from aiayn.experiment.presets import preset_values
from aiayn.experiment.resolve import resolve
from aiayn.kernels.accelerate import accelerate
from aiayn.models.build import build_model
from aiayn.models.settings import BASELINES
from aiayn.report.attention import attention_maps
from aiayn.training.flops import model_to_count, training_flops
from aiayn.training.job import TrainingJob
from aiayn.training.ranks import Ranks
from aiayn.training.record import counts_of
from aiayn.training.settings import RunSettings
from project import PAPERS_PRESETS, ROOT
from small import CPU, RECIPE, SHAPE, logits, run_job, save_model

SOURCES, TARGETS = [[5, 9, 7, 4, 2], [2], [8, 2]], [[1, 6], [1, 7, 7, 3, 9, 4], [1]]


def baseline(name):
    torch.manual_seed(0)
    shape = replace(SHAPE, architecture=name, N=3, d_hidden=13 if name == "recurrent" else None)
    return accelerate(build_model(shape, 30)).eval()


def lstm(layer, x):
    h = c = torch.zeros(layer.lstm.hidden_size)
    W, U, b, e = layer.lstm.all_weights[0]
    outputs = []
    for token in x:
        i, f, g, o = (W @ token + U @ h + b + e).chunk(4)
        c = f.sigmoid() * c + i.sigmoid() * g.tanh()
        outputs.append(h := o.sigmoid() * c.tanh())
    return torch.stack(outputs)


def plain_recurrent(m, source, target):
    x, y = (m.embedding[side] * SHAPE.d_model**0.5 for side in (source, target))
    x = torch.cat([lstm(m.forwards, x), lstm(m.backwards, x.flip(0)).flip(0)], dim=1)
    for layer in m.encoder:
        x = x + lstm(layer, x)
    y = lstm(m.bottom, y)
    context = ((m.W_Q(y)[:, None] + m.W_K(x)).tanh() @ m.attention.v[0]).softmax(1) @ x
    for layer in m.decoder:
        y = y + lstm(layer, torch.cat([y, context], dim=1))
    return m.norm(m.output(torch.cat([y, context], dim=1)))


def plain_convolutional(m, source, target):
    def gated(block, x, padding):
        kernel = block.W.weight.unflatten(1, (3, -1)).mT
        return F.glu(F.conv1d(F.pad(x.T, padding), kernel, block.W.bias).T)

    d, half = SHAPE.d_model, 0.5**0.5
    e, g = (m.embedding[s] * d**0.5 + m.positions.table[: len(s)] for s in (source, target))
    x, y = e, g
    for layer in m.encoder:
        x = (x + gated(layer, x, (1, 1))) * half
    z = m.to_keys(x)
    for layer in m.decoder:
        h = gated(layer.convolution, y, (2, 0))
        weights = ((layer.W_Q(h) + g) * half @ z.T / d**0.5).softmax(1)
        y = ((h + layer.W_O(weights @ (z + e) * half)) * half + y) * half
    return m.output(y)


@pytest.mark.parametrize("name", BASELINES)
def test_outputs_and_gradients_are_the_plain_ones(name):
    model, plain = baseline(name), globals()[f"plain_{name}"]
    ours = logits(model, SOURCES, TARGETS)
    theirs = torch.cat([plain(model, *pair) for pair in zip(SOURCES, TARGETS, strict=True)])
    theirs = theirs @ model.embedding.T
    torch.testing.assert_close(ours, theirs, atol=1e-5, rtol=0)
    probe = torch.randn_like(ours)
    gradients = [torch.autograd.grad(out, [*model.parameters()], probe) for out in (ours, theirs)]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("name", BASELINES)
def test_cached_search_follows_the_model(name):
    assert disagreement(baseline(name), SOURCES, [4, 12, 8], least=4) is None


@pytest.mark.parametrize("name", BASELINES)
def test_rounding_alone_does_not_keep_a_model_from_being_scored(name):
    model, sentences = baseline(name), [[5, 9, 7, 4], [8]]
    # Search does not call `forward`. The sum keeps only whole numbers in fp32.
    model.register_forward_hook(lambda _model, _inputs, y: y + 1e7 - 1e7)
    assert disagreement(model, [[*one, 2] for one in sentences], [8, 5])
    require_agreement(name, model, sentences)
    assert {parameter.dtype for parameter in model.parameters()} == {torch.float32}

    model.register_forward_hook(lambda _model, _inputs, y: y + 1)
    with pytest.raises(UserError, match="beam search disagrees"):
        require_agreement(name, model, sentences)


@pytest.mark.parametrize("name", BASELINES)
def test_it_resumes_exactly_translates_and_shows_its_attention(small_data, tmp_path, name):
    def stop(curve):
        if curve[-1]["step"] == 6:
            raise KeyboardInterrupt

    shape = replace(SHAPE, architecture=name, dropout=0.1)
    settings = RunSettings("en-de", shape, replace(RECIPE, clip_norm=0.1))
    whole, broken = (
        TrainingJob(name, settings, small_data, tmp_path / n, CPU, Ranks()) for n in "ab"
    )
    with pytest.raises(KeyboardInterrupt):
        run_job(broken, stop)
    record = run_job(whole)
    assert run_job(broken)["weights_sha256"] == record["weights_sha256"]
    save_model(whole, record, tmp_path / "model")
    assert all(Translator.load(tmp_path / "model").translate(["A dog."]))
    [use] = attention_maps(Ensemble.load([tmp_path / "model"]), "A dog.", "Ein Hund.").uses
    assert use.weights.sum(axis=3) == pytest.approx(1)


@pytest.mark.parametrize("preset", PAPERS_PRESETS)
def test_in_every_preset_and_pair_they_cost_what_the_base_does(preset):
    plan = resolve(preset_values(preset))
    length = {"demo": 7, "europarl": 40, "multi30k": 16, "paper": 30}[preset]

    def cost(system, pair):
        run = plan.by_name[f"{system}-{pair}"].training
        model = model_to_count(run.model, plan.data(pair).subwords.vocab_size)
        pairs = run.train.steps * run.train.batch_tokens // length
        flops = training_flops(model, counts_of(pairs, length, length))
        return sum(p.numel() for p in model.parameters()), flops

    for pair in plan.pairs:
        base = cost("base", pair)
        assert [cost(name, pair) for name in BASELINES] == [pytest.approx(base, rel=0.12)] * 2


def test_a_baselines_code_counts_only_for_its_own_runs():
    shared = code_digests(ROOT / "stages/train.py")
    assert not [file for file in shared if any(name in file for name in BASELINES)]
    runs = resolve(preset_values("demo")).by_name
    assert len({runs[f"{name}-en-de"].training.code_digest for name in ("base", *BASELINES)}) == 3


def test_the_transformers_variants_are_not_passed_on_and_cannot_be_asked_for():
    params = preset_values("demo")
    params["model"]["norm"] = "pre"
    assert resolve(params).by_name["recurrent-en-fr"].settings["norm"] == "post"
    params["baselines"]["recurrent"]["window"] = 3
    with pytest.raises(SettingError, match=r"baselines\.recurrent\.window is 3, which the"):
        resolve(params)
