"""Optimizers, schedules and losses, ours and a user's, each against an independent computation."""

import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn import functional as F
from torch.optim.lr_scheduler import CosineAnnealingLR, LinearLR

from aiayn.base.errors import UserError
from aiayn.base.user_code import NO_CODE, UserCode
from aiayn.data.vocabulary import BOS
from aiayn.experiment.resolve import resolve
from aiayn.kernels.dropout import seeded_draws
from aiayn.project.estimate import estimate
from aiayn.training.flops import loss_factor
from aiayn.training.loss import LOSSES, pack_pairs, r_drop
from aiayn.training.muon import hidden_matrices, orthogonalised
from aiayn.training.optimizer import OPTIMIZERS, Updater
from aiayn.training.ranks import Ranks
from aiayn.training.schedule import SCHEDULES, build_schedule
from aiayn.training.settings import CHOICES
from aiayn.training.trainer import Trainer
from on_gpu import SHAPES, distance
from project import tiny_params
from small import (
    CPU,
    IDEAS,
    RECIPE,
    SHAPE,
    VOCAB_SIZE,
    logits,
    plain_model,
    run_job,
    side,
    small_job,
)
from uneven import SOURCES, TARGETS, plain_gradients, uneven_split

CODE = UserCode.read(IDEAS)
CONSTANT = replace(RECIPE, schedule=f"{IDEAS}:halving", learning_rate=0.05, lr_scale=0.2)


def own(**names):
    return {key: f"{IDEAS}:{name}" for key, name in names.items()}


def test_every_choice_has_its_function():
    functions = {"optimizer": OPTIMIZERS, "schedule": SCHEDULES, "loss": ["cross_entropy", *LOSSES]}
    assert {key: tuple(names) for key, names in functions.items()} == CHOICES


def moves(settings, references, **shape):
    """By name, how five steps move each weight: under our optimizer, and under `references`."""
    start = plain_model(**shape)
    ours, theirs = copy.deepcopy(start), copy.deepcopy(start)
    updater = Updater(ours, settings, CODE)
    references = references(dict(theirs.named_parameters()))
    for step in range(1, 6):
        for a, b in zip(ours.parameters(), theirs.parameters(), strict=True):
            b.grad = torch.randn_like(b)
            a.grad = b.grad.clone()
        updater.step(step)
        for reference in references:
            reference.step()
    before = start.state_dict()
    return ({k: v - before[k] for k, v in model.state_dict().items()} for model in (ours, theirs))


def torchs_adamw(parameters, decay):
    matrices = {"params": [p for p in parameters if p.ndim == 2], "weight_decay": decay}
    vectors = {"params": [p for p in parameters if p.ndim == 1], "weight_decay": 0}
    return torch.optim.AdamW([matrices, vectors], 0.01, (0.9, 0.98), 1e-9)


def test_weight_decay_is_adamws_and_spares_norms_and_biases():
    settings = replace(CONSTANT, weight_decay=0.5)
    ours, theirs = moves(settings, lambda named: [torchs_adamw(list(named.values()), 0.5)])
    torch.testing.assert_close(ours, theirs)


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_muon_is_torchs_on_the_layers_and_adamw_on_the_rest(precision):
    def references(named):
        matrices = [p for name, p in named.items() if ".W_" in name and p.ndim == 2]
        rest = [p for name, p in named.items() if not (".W_" in name and p.ndim == 2)]
        muon = torch.optim.Muon(matrices, 0.01, weight_decay=0.5, adjust_lr_fn="match_rms_adamw")
        return [muon, torchs_adamw(rest, 0.5)]

    settings = replace(CONSTANT, optimizer="muon", weight_decay=0.5, precision=precision)
    ours, theirs = moves(settings, references, positions="learned")
    for name in ours:  # Torch's iterates in bf16.
        assert distance(ours[name], theirs[name]) < (0.05 if ".W_" in name else 1e-5), name


@pytest.mark.parametrize("shape", [(3, 5, 9), (2, 9, 5)])
def test_the_iteration_is_a_polynomial_of_the_singular_values(shape):
    G = torch.randn(shape, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    U, S, Vh = torch.linalg.svd(G, full_matrices=False)
    S = S / S.norm(dim=1, keepdim=True)
    for _ in range(5):
        S = 3.4445 * S - 4.7750 * S**3 + 2.0315 * S**5
    torch.testing.assert_close(orthogonalised(G, 5), U @ S.diag_embed() @ Vh)


@pytest.mark.parametrize(("dtype", "margin"), [(torch.float64, 0.29), (torch.bfloat16, 0.4)])
@pytest.mark.parametrize("shape", [(64, 96), (96, 64)])
@pytest.mark.parametrize("smallest", [0.02, 0.5])
def test_three_iterations_keep_the_directions_and_even_their_sizes(shape, smallest, dtype, margin):
    G = torch.randn(shape, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    U, _, Vh = torch.linalg.svd(G, full_matrices=False)
    S = smallest ** torch.linspace(0, 1, 64, dtype=torch.float64)
    found = orthogonalised((1e-3 * U * S @ Vh)[None].to(dtype), 3)[0].double()
    assert torch.linalg.matrix_norm(U.T @ found @ Vh.T - torch.eye(64), 2) < margin


@pytest.mark.parametrize("iterations", [3, 5])
def test_a_matrix_without_a_gradient_gets_no_update(iterations):
    assert not orthogonalised(torch.zeros(1, 4, 6), iterations).any()


def test_adams_share_of_muon_has_a_rate_of_its_own():
    settings = replace(CONSTANT, optimizer="muon")
    ours, theirs = moves(
        replace(settings, adam_lr_scale=3.0), lambda named: [torchs_adamw([*named.values()], 0)]
    )
    torch.testing.assert_close(ours["embedding"], 3 * theirs["embedding"])
    assert (
        Updater(plain_model(), replace(settings, adam_lr_scale=3.0), CODE).rates(9)[0]
        == (Updater(plain_model(), settings, CODE).rates(9)[0])
    )


@pytest.mark.parametrize("shape", ["learned", "recurrent", "convolutional", "own"])
def test_muon_leaves_only_tables_to_adam(shape):
    model = plain_model(**SHAPES[shape])
    matrices = set(hidden_matrices(model))
    tables = [p for p in model.parameters() if p.ndim > 1 and p not in matrices]
    assert {len(table) for table in tables} - {1} <= {VOCAB_SIZE, SHAPE.max_positions}
    assert any(len(table) == VOCAB_SIZE for table in tables)


def test_muon_leaves_a_users_output_layer_to_adam():
    source = b"""from torch import nn
from aiayn.models.parts import Transformer
class Untied(Transformer):
    def __init__(self, settings, vocab_size):
        super().__init__(settings, vocab_size)
        self.head = nn.Linear(settings.d_model, vocab_size)
    def logits(self, y):
        return self.head(y)"""
    model = plain_model(code=UserCode({"own.py": source}), architecture="own.py:Untied")
    layers = [p for name, p in model.named_parameters() if ".W_" in name and p.ndim == 2]
    assert set(hidden_matrices(model)) == set(layers)


@pytest.mark.parametrize(
    ("schedule", "decay"),
    [
        ("linear", lambda optimizer: LinearLR(optimizer, 1, 0, total_iters=26)),
        ("cosine", lambda optimizer: CosineAnnealingLR(optimizer, T_max=26)),
    ],
)
def test_a_schedule_warms_up_and_then_is_torchs(schedule, decay):
    optimizer = torch.optim.SGD([torch.zeros(1)], lr=1)
    scheduler = decay(optimizer)
    expected = [0.2, 0.4, 0.6, 0.8, 1]
    for _ in range(25):
        optimizer.step()
        scheduler.step()
        expected += scheduler.get_last_lr()
    ours = build_schedule(replace(RECIPE, schedule=schedule, steps=30, warmup_steps=5), 16, NO_CODE)
    assert [ours(step) for step in range(1, 31)] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("changes", "peak"),
    [
        ({}, 0.2 / (16 * 20) ** 0.5),
        ({"learning_rate": 0.03}, 0.2 * 0.03),
        (own(optimizer="adam"), 0.2 / (16 * 20) ** 0.5),
        (own(optimizer="sgd"), 0.2 * 0.5),
    ],
)
def test_lr_scale_multiplies_every_kind_of_rate(changes, peak):
    assert Updater(plain_model(), replace(RECIPE, **changes), CODE).rates(20) == [
        pytest.approx(peak)
    ]


def test_r_drop_is_half_of_the_authors_loss():
    model = plain_model(dropout=0.3).train()
    batch = pack_pairs(side(*SOURCES), side(*TARGETS), model)
    with seeded_draws([1], CPU):
        ours = r_drop(model, batch, replace(RECIPE, r_drop_weight=3.0))
    with seeded_draws([1], CPU):
        passes = [logits(model, SOURCES, [[BOS, *t[:-1]] for t in TARGETS]) for _ in range(2)]
    smoothed = sum(
        F.cross_entropy(one, batch.gold, label_smoothing=0.1, reduction="sum") for one in passes
    )
    p, q = (torch.distributions.Categorical(logits=one) for one in passes)
    divergence = (
        torch.distributions.kl_divergence(p, q) + torch.distributions.kl_divergence(q, p)
    ).sum()
    assert divergence > 1
    expected = (smoothed + 3.0 / 2 * divergence) / 2
    torch.testing.assert_close(ours, expected)
    found, wanted = (torch.autograd.grad(loss, model.parameters()) for loss in (ours, expected))
    torch.testing.assert_close(found, wanted, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("changes", [{"loss": "r_drop"}, own(loss="plain")])
@pytest.mark.parametrize(("precision", "error"), [("fp32", 1e-5), ("bf16", 0.05), ("fp16", 0.05)])
def test_a_loss_is_accumulated_over_tokens_in_each_precision(tmp_path, changes, precision, error):
    """Without dropout, R-Drop's passes agree."""
    settings = replace(RECIPE, micro_batch_tokens=1, precision=precision, **changes)
    trainer = Trainer(plain_model(), uneven_split(tmp_path), settings, Ranks(), CODE)
    trainer.accumulate(trainer.prepare(np.arange(2)), step=1)
    found = torch.cat([part.flatten() for part in trainer.updater.gradients()])
    expected = torch.cat([part.flatten() for part in plain_gradients()])
    assert distance(found / trainer.updater.scaler.get_scale(), expected) < error


def test_the_papers_recipe_as_a_users_functions_trains_as_ours(small_data, tmp_path):
    ours = run_job(small_job(small_data, tmp_path))
    theirs = run_job(small_job(small_data, tmp_path, **own(optimizer="adam", loss="plain")))
    for key in ("loss", "dev_ppl", "learning_rate"):
        assert theirs["curve"][-1][key] == pytest.approx(ours["curve"][-1][key], rel=1e-4)
    assert theirs["flops"] == ours["flops"]


@pytest.mark.parametrize(
    "changes",
    [
        {"optimizer": "muon", "schedule": "cosine", "loss": "r_drop", "weight_decay": 0.1},
        {"optimizer": "muon", "muon_iterations": 3, "precision": "bf16", "micro_batch_tokens": 100},
        own(optimizer="Noisy", schedule="halfway", loss="distilled") | {"micro_batch_tokens": 100},
        own(optimizer="sgd") | {"options": {"momentum": 0.5}},
        own(optimizer="Both"),
    ],
    ids=["ours", "bf16", "random draws", "an option that is popped", "a wrapper"],
)
@pytest.mark.parametrize("threads", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_it_resumes_bit_for_bit(request, small_data, tmp_path, changes, threads):
    if threads == 2:
        request.getfixturevalue("two_workers")

    def stop(curve):
        if curve[-1]["step"] == 7:
            raise KeyboardInterrupt

    whole, broken = (
        small_job(small_data, tmp_path / name, warmup_steps=3, **changes) for name in "ab"
    )
    with pytest.raises(KeyboardInterrupt):
        run_job(broken, stop)
    found, expected = run_job(broken), run_job(whole)
    assert (found["weights_sha256"], found["flops"]) == (
        expected["weights_sha256"],
        expected["flops"],
    )
    assert found["curve"][-1]["dev_ppl"] < found["curve"][5]["dev_ppl"]
    assert found["settings"]["train"]["options"] == changes.get("options", {})


@pytest.mark.parametrize(
    ("loss", "forward_passes"),
    [("r_drop", 6), (f"{IDEAS}:distilled", 4), (f"{IDEAS}:twice_from_halfway", 4.5)],
)
def test_a_losss_flops_are_those_of_all_its_passes(loss, forward_passes):
    """A backward pass costs two forward ones."""
    sentences = side(*SOURCES), side(*TARGETS)
    factor = loss_factor(SHAPE, replace(RECIPE, loss=loss), VOCAB_SIZE, CODE, sentences)
    assert factor == pytest.approx(forward_passes / 3)


def test_a_loss_cannot_leave_dropout_off(tmp_path):
    settings = replace(RECIPE, **own(loss="twice_from_halfway"))
    trainer = Trainer(plain_model(), uneven_split(tmp_path), settings, Ranks(), CODE)
    trainer.update(trainer.prepare(np.arange(2)), 1)
    assert all(module.training for module in trainer.model.modules())


def test_the_plan_estimates_their_flops():
    values = tiny_params()
    values["ablations"] = {
        "twice": {"loss": "r_drop"},
        "muon": {"optimizer": "muon"},
        "mine": own(optimizer="sgd", loss="distilled"),
    }
    flops = {run.run: run.flops for run in estimate(resolve(values)).runs}
    base = flops["base-en-de"]
    assert (flops["twice"], flops["mine"]) == pytest.approx((2 * base, 4 / 3 * base))
    assert flops["muon"] - base == 12 * 5 * 2 * 16**3 * (12 * 3 + 4 * 9)


def test_muons_iterations_are_among_a_runs_flops(small_data, tmp_path):
    adam, muon = (
        run_job(small_job(small_data, tmp_path, optimizer=one)) for one in ("adam", "muon")
    )
    square, oblong = SHAPE.N * 3 * 4, SHAPE.N * 2 * 2  # matrices of 16 by 16, and of 16 by 32
    iteration = 2 * 16**3 * (square * 3 + oblong * 5)
    assert muon["flops"] - adam["flops"] == RECIPE.steps * 5 * iteration


def test_an_optimizers_occasional_work_counts_as_often_as_it_comes():
    model = torch.nn.Linear(1, 1)
    model.settings = SHAPE
    updater = Updater(model, replace(RECIPE, **own(optimizer="Noisy")), CODE)
    for step in range(1, 372):
        model(torch.ones(1)).sum().backward()
        updater.step(step)
    assert updater.flops(371) == 37 * 2 * 30 * 40 * 50


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (
            {"optimizer": "Forgetful"},
            "could not resume. Keep what it remembers",
        ),
        ({"optimizer": "keeps_a_function"}, "which a checkpoint cannot save"),
        ({"optimizer": "returns_nothing"}, "returns NoneType. Return a torch.optim.Optimizer"),
        ({"optimizer": "needs_a_closure"}, "fails: TypeError: .*closure"),
        ({"optimizer": "needs_an_option"}, r"fails at line \d+: KeyError: 'rate'"),
        ({"optimizer": "of_another_model"}, "not the model's"),
        ({"optimizer": "sdg"}, "has no such function"),
        ({"optimizer": "Stubborn"}, "the same steps at any learning rate"),
        ({"optimizer": "of_nothing"}, "has no parameter to train"),
        ({"loss": "mean"}, 'grows 1 times.*reduction="sum"'),
        ({"loss": "penalised"}, r"grows 1\.9\d times.*by len\(batch\.gold\)"),
        ({"loss": "fails_backwards"}, "fails: RuntimeError: .*inplace"),
        ({"loss": "by_token"}, "must return a tensor of one number"),
        ({"schedule": "negative"}, r"gives -0\.\d+ for step 6"),
        ({"schedule": "exits"}, r"fails at line \d+: it calls exit\(0\)"),
    ],
)
def test_a_mistake_gets_one_message_before_step_1(
    small_data, tmp_path, monkeypatch, names, message
):
    monkeypatch.delattr(Trainer, "update")
    with pytest.raises(
        UserError, match=rf"train\.{next(iter(names))}, as set for small, .*{message}"
    ):
        run_job(small_job(small_data, tmp_path, **own(**names)))
