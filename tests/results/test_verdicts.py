"""Differences and verdicts on made-up runs, whose true differences are known."""

import math

import numpy as np
import pytest

from aiayn.results.difference import seeds_to_decide, verdict_on
from aiayn.results.record import CHRF, LOG_PPL, SACREBLEU, TEST
from made_up import made_up_results

ROW = {"row": 1, "base": -1}


def with_seeds(scores, row=None, **options):
    """`scores` has each row's, by seed. 30 + x goes with a perplexity that is x percent below 5."""

    def change(params):
        params.update(big=None, grids={}, ablations={"row": row or {"h": 4}, "other": {"h": 2}})
        params["seeds"] = {
            f"{name}_{seed}": {"row": name, "pair": "first", "seed": seed}
            for name, own in scores.items()
            for seed in range(2, len(own) + 1)
        }

    def bleu(run):
        return scores.get(run.row, [30])[run.seed - 1]

    def ppl(run):
        return 5 * math.exp((30 - bleu(run)) / 100)

    return made_up_results(bleu, ppl, change, **options)


@pytest.mark.parametrize(
    ("shift", "bleu", "ppl"),
    [
        (3, "better", "better"),
        (-3, "worse", "worse"),
        (0.2, "equal", "equal"),
        (0.7, "better", "equal"),
    ],
)
def test_verdicts(shift, bleu, ppl):
    base = np.array([29.98, 30, 30.02])
    results = with_seeds({"row": base + shift, "base": base})
    expected = {SACREBLEU: (shift, bleu), CHRF: (shift, bleu), LOG_PPL: (-shift / 100, ppl)}
    for metric, (value, verdict) in expected.items():
        found = results.difference(ROW, metric)
        assert found.value == pytest.approx(value)
        assert (verdict_on(found, metric), seeds_to_decide(found, metric, 4)) == (verdict, None)


def test_one_seed_each_decides_nothing():
    found = with_seeds({"row": [50]}).difference(ROW)
    assert (verdict_on(found, SACREBLEU), seeds_to_decide(found, SACREBLEU, 2)) == ("undecided", 3)


def test_another_rows_seeds_give_the_noise():
    found = with_seeds({"row": [50], "other": [29, 30, 31]}).difference(ROW)
    assert (found.seeds.variance, found.seeds.degrees) == (pytest.approx(1), 2)
    assert verdict_on(found, SACREBLEU) == "better"


def test_a_baselines_seeds_count_only_where_a_baseline_is_compared():
    results = with_seeds({"row": [33], "base": [29.9, 30.1], "recurrent": [20, 40]})
    assert results.difference(ROW).seeds.variance == pytest.approx(0.02)
    with_baseline = results.difference({"recurrent": 1, "base": -1}, evaluation=TEST)
    assert with_baseline.seeds.variance == pytest.approx((0.02 + 200) / 2)


@pytest.mark.parametrize("row", [{"beam_size": 1}, {"last_checkpoints": 1}])
def test_rows_that_share_their_training_need_no_seeds_and_leave_out_the_others(row):
    found = with_seeds({"row": [33], "base": [30, 60]}, row).difference(ROW)
    assert (found.value, found.runs_factor) == (pytest.approx(3), 0)
    assert verdict_on(found, SACREBLEU) == "better"


def test_the_advised_number_of_seeds_is_the_least_that_decides():
    def found(count):
        spread = np.linspace(-1, 1, count)
        spread /= spread.std(ddof=1)
        return with_seeds({"row": 31 + spread, "base": 30 + spread}).difference(ROW)

    needed = seeds_to_decide(found(3), SACREBLEU, 4)
    assert needed == 10  # As Student's two-sample t has it, for one deviation at 95.5%.
    assert [verdict_on(found(n), SACREBLEU) for n in (9, 10)] == ["undecided", "better"]


def test_no_number_of_seeds_makes_up_for_too_few_sentences():
    results = with_seeds({"row": [30.9, 31, 31.1], "base": [29.9, 30, 30.1]}, spread=8)
    found = results.difference(ROW)
    assert verdict_on(found, SACREBLEU) == "undecided"
    assert seeds_to_decide(found, SACREBLEU, 4) is None
