"""The preset `europarl` has the rows that its studies need, at costs that allow their verdicts."""

from itertools import pairwise

import pytest

from aiayn.experiment.plan import Tuning
from aiayn.experiment.presets import preset_values
from aiayn.experiment.resolve import resolve
from aiayn.project.estimate import estimate
from aiayn.results.gate import EQUAL_SIZE
from aiayn.training.flops import model_to_count, training_flops
from aiayn.training.record import counts_of

PLAN = resolve(preset_values("europarl"))
BUDGETS = ("small", "middle", "large")
LENGTH = 40


def flops(name):
    run = PLAN.by_name[name]
    train = run.training.train
    model = model_to_count(run.training.model, run.data.subwords.vocab_size)
    pairs = train.steps * train.batch_tokens // LENGTH
    return training_flops(model, counts_of(pairs, LENGTH, LENGTH))


@pytest.mark.parametrize("recipe", ["paper", "fast"])
def test_both_architectures_have_budgets_that_span_a_factor_of_nine(recipe):
    expected = [factor * flops("base-en-fr") for factor in (2 / 9, 1, 2)]
    for start in (recipe, f"lstm_{recipe}"):
        assert [flops(f"{start}_{one}") for one in BUDGETS] == pytest.approx(expected, rel=0.05)


def test_with_the_optimizers_flops_the_architectures_still_cost_enough_alike_for_a_verdict():
    costs = {run.run: run.flops for run in estimate(PLAN).runs}
    for row in (f"{recipe}_{one}" for recipe in ("paper", "fast") for one in BUDGETS):
        assert abs(costs[f"lstm_{row}"] / costs[row] - 1) <= EQUAL_SIZE, row


def test_the_path_since_2017_takes_one_change_at_a_time():
    rows = [name for name, row in PLAN.rows.items() if row.study == "since_2017"]
    runs = [PLAN.base, *map(PLAN.by_name.get, rows)]
    assert [set(run.changes_from(before)) - {"lr_scale"} for before, run in pairwise(runs)] == [
        {"dropout"},
        {"positions"},
        {"norm"},
        {"activation"},
        {"schedule"},
        {"optimizer", "adam_lr_scale", "muon_iterations"},
        {"weight_decay"},
        {"warmup_steps"},
    ]


@pytest.mark.parametrize(
    ("row", "first"),
    [
        ("paper_middle", "base-en-fr"),
        ("lstm_paper_middle", "recurrent-en-fr"),
        ("no_dropout", "dropout_none"),
        ("short_warmup", "fast_middle"),
    ],
)
def test_a_row_that_stands_in_two_tables_is_trained_once(row, first):
    assert PLAN.trained_as(PLAN.by_name[row]).name == first


def test_the_tuned_rows_still_have_the_settings_of_their_best_trials():
    twins = {"paper_middle-en-fr", "lstm_paper_middle-en-fr"}
    assert set(PLAN.tuned) == set(preset_values("europarl")["tuned"]) | twins >= {"base-en-fr"}


def test_a_row_with_the_settings_of_a_tuned_one_has_its_trials():
    assert PLAN.tuning("lstm_paper_middle", "en-fr") == Tuning(["lr_scale"], 3)
    assert PLAN.tuning("lstm_paper_small", "en-fr") is None
