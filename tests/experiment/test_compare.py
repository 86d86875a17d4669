"""Verdicts on made-up runs, whose true differences are known."""

import math
from types import SimpleNamespace

import numpy as np
import pytest

from aiayn.experiment.compare import compare_runs
from aiayn.experiment.results import LOG_PPL
from aiayn.scoring.bootstrap import RESAMPLES


def runs(name, scores, sentence_noise=0.01):
    """A score of 30 + x goes with a perplexity that is x percent below 5."""
    luck = np.random.default_rng(len(name)).normal(0, sentence_noise, RESAMPLES)

    def run(number, score):
        def draws(metric, evaluation):
            found = score + np.append(0, luck)[None]
            return math.log(5) - (found - 30) / 100 if metric == LOG_PPL else found

        return SimpleNamespace(training={"id": f"{name}{number}"}, draws=draws)

    return [run(number, score) for number, score in enumerate(scores)]


def compare(ours, theirs, **options):
    return compare_runs(runs("row", ours, **options), runs("base", theirs, **options), "", 0.5)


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
    found = compare(base + shift, base)
    assert [one.verdict for one in found.values()] == [bleu, bleu, ppl]
    assert found["sacrebleu"].gap == pytest.approx(shift)
    assert found["ppl"].gap == pytest.approx(5 * math.exp(-shift / 100) - 5)
    for one in found.values():
        assert one.low < one.gap == pytest.approx(one.row - one.other)
        assert (one.gap < one.high, one.seeds_to_decide) == (True, None)


def test_one_seed_each_decides_nothing():
    assert {(d.verdict, d.seeds_to_decide) for d in compare([50], [30]).values()} == {
        ("undecided", 3)
    }


def test_rows_that_share_their_training_need_no_seeds():
    found = compare_runs(runs("same", [33]), runs("same", [30]), "", 0.5)
    assert found["sacrebleu"].verdict == "better"


def test_the_advised_number_of_seeds_is_the_least_that_decides():
    def with_seeds(count):
        spread = np.linspace(-1, 1, count)
        spread /= spread.std(ddof=1)
        return compare(31 + spread, 30 + spread)["sacrebleu"]

    needed = with_seeds(3).seeds_to_decide
    assert needed == 10  # As Student's two-sample t has it, for one deviation at 95.5%.
    assert (with_seeds(needed - 1).verdict, with_seeds(needed).verdict) == ("undecided", "better")


def test_no_number_of_seeds_makes_up_for_too_few_sentences():
    found = compare([30.9, 31, 31.1], [29.9, 30, 30.1], sentence_noise=2)["sacrebleu"]
    assert (found.verdict, found.seeds_to_decide) == ("undecided", None)
