"""Intervals, against scipy, sacreBLEU and a simulation. `pytest -s` prints its rates."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from aiayn.corpus.lines import read_lines
from aiayn.results.difference import (
    ABOVE,
    BELOW,
    CONTRADICTED,
    NEAR,
    NEGLIGIBLE,
    SUPPORTED,
    UNDECIDED,
    Difference,
    SeedNoise,
    claim_verdict,
    holm,
)
from aiayn.scoring.bootstrap import _weights, bootstrap_interval, draws, paired_bootstrap
from aiayn.scoring.metrics import sacrebleu_of, sacrebleu_of_each, sentence_counts

SENTENCES = 100
# Standard deviations in a run's score: of its seed on every sentence alike, of its seed sentence by
# sentence, and of its system sentence by sentence, which all its seeds share.
NOISES = {"mostly seeds": (3, 1, 0), "mixed": (1, 1, 1), "only sentences": (0, 1, 1)}
# The seeds of the base, of the row that is judged, and of other rows.
PRESETS, BASE_ALONE = (3, 1, 3), (3, 1)


def simulate(noise, seeds, deviations, trials=500, margin=0, expected=ABOVE):
    """The share of each verdict, and the mean detectable difference, in its own deviations."""
    rng, verdicts, detectable = np.random.default_rng(1), Counter(), []
    of_seed, of_run, of_system = NOISES[noise]
    sd = np.sqrt((of_seed**2 + of_run**2) * (1 / seeds[0] + 1 / seeds[1]) + 2 * of_system**2)
    weights = _weights(SENTENCES).T / SENTENCES
    for _ in range(trials):
        difficulty, systems = rng.normal(0, 5, SENTENCES), []
        for count in seeds:
            by_sentence = difficulty + rng.normal(0, of_system, SENTENCES)
            by_sentence = by_sentence + rng.normal(0, of_run, (count, SENTENCES))
            systems.append(
                SENTENCES**0.5 * by_sentence @ weights + rng.normal(0, of_seed, (count, 1))
            )
        difference = Difference.of(
            [(1, systems[0] + deviations * sd), (-1, systems[1])], SeedNoise.pooled(systems)
        )
        verdicts[claim_verdict(difference, expected, margin * sd)] += 1 / trials
        detectable.append(difference.detectable() / sd)
    return verdicts, np.mean(detectable)


def test_the_presets_seeds_give_few_false_verdicts_and_find_large_differences():
    assert simulate("mixed", PRESETS, 0, 2_000)[0][UNDECIDED] >= 0.95
    assert simulate("mixed", PRESETS, 4)[0][SUPPORTED] >= 0.8


@pytest.mark.slow
@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize("seeds", [PRESETS, BASE_ALONE], ids=str)
def test_the_same_for_every_kind_of_noise(noise, seeds):
    false = 1 - simulate(noise, seeds, 0, 20_000)[0][UNDECIDED]
    found, detectable = simulate(noise, seeds, 4, 2_000)
    print(f"\n{noise}, {seeds}: {false:.1%} false, {found[SUPPORTED]:.0%} found")
    assert false <= 0.05
    if seeds != BASE_ALONE:  # With two degrees of freedom, not even the exact t-test gets there.
        assert found[SUPPORTED] >= 0.8
        assert 3 < detectable < 4


def test_a_difference_at_the_margin_is_rarely_taken_for_equality():
    assert simulate("mixed", PRESETS, 5, margin=5, expected=NEAR)[0][SUPPORTED] <= 0.05
    assert simulate("mixed", PRESETS, 0, margin=5, expected=NEAR)[0][SUPPORTED] >= 0.8


@pytest.mark.parametrize("deviations", [-5, 5])
def test_a_difference_at_the_margin_is_rarely_taken_for_negligible(deviations):
    assert simulate("mixed", PRESETS, deviations, margin=5)[0][NEGLIGIBLE] <= 0.05


@given(st.lists(st.tuples(*[st.integers(0, 3)] * 6, *[st.integers(3, 9)] * 4), min_size=1))
def test_bleu_of_many_sums_at_once_is_sacrebleus(lines):
    lines = [(own + 1, *rest) for own, *rest in lines]
    assert sacrebleu_of_each(np.array(lines, float)) == pytest.approx([*map(sacrebleu_of, lines)])


def difference_of(value, half_width):
    return Difference(value, (half_width / 2) ** 2, SeedNoise(0, 4), 1)


@pytest.mark.parametrize(
    ("value", "half_width", "expected", "verdict"),
    [
        (2, 1, ABOVE, SUPPORTED),
        (-2, 1, BELOW, SUPPORTED),
        (0.5, 1, ABOVE, UNDECIDED),
        (-1.1, 1, ABOVE, CONTRADICTED),
        (1.1, 1, BELOW, CONTRADICTED),
        (0.3, 0.1, ABOVE, NEGLIGIBLE),
        (0.3, 0.1, BELOW, NEGLIGIBLE),
        (0.2, 0.2, NEAR, SUPPORTED),
        (0, 0.6, NEAR, UNDECIDED),  # Finding none does not show that there is none.
        (0.6, 0.2, NEAR, UNDECIDED),
        (-0.8, 0.2, NEAR, CONTRADICTED),
        (0.8, 0.2, NEAR, CONTRADICTED),
    ],
)
def test_verdicts(value, half_width, expected, verdict):
    assert claim_verdict(difference_of(value, half_width), expected, margin=0.5) == verdict


def test_without_a_second_seed_nothing_is_decided():
    assert claim_verdict(Difference(30, 0.1, SeedNoise(), 2), ABOVE, 0.5) == UNDECIDED


def test_with_seeds_as_the_only_noise_it_is_students_test():
    a, b = np.array([30.1, 31.0, 30.4]), np.array([28.9, 29.8])
    systems = [np.tile(scores[:, None], 5) for scores in (a, b)]
    difference = Difference.of([(1, systems[0]), (-1, systems[1])], SeedNoise.pooled(systems))
    known = stats.ttest_ind(a, b)
    assert difference.p_value() == pytest.approx(known.pvalue)
    assert difference.interval(0.05) == pytest.approx(tuple(known.confidence_interval()))


def test_with_one_seed_it_is_sacrebleus_paired_bootstrap(test_data):
    names = ("reference.de", "uedin.de", "eubridge.de")
    references, *outputs = (list(read_lines(test_data / "scoring" / name)) for name in names)
    a, b = (
        draws([sentence_counts(lines, references, "de")], sacrebleu_of_each) for lines in outputs
    )
    assert (round(a[0, 0], 2), round(b[0, 0], 2)) == (20.10, 20.58)
    low, high = bootstrap_interval(a)
    [known] = paired_bootstrap([sentence_counts(outputs[0], references, "de")])
    assert (high - low) / 2 == pytest.approx(known["half_interval"], rel=0.1)
    assert (
        0.0005 < Difference.of([(1, b), (-1, a)], SeedNoise()).p_value() < 0.01
    )  # sacreBLEU: 0.002


def test_holms_correction():
    assert holm([0.01, 0.04, 0.03, 0.005, 0.9]) == pytest.approx([0.04, 0.09, 0.09, 0.025, 0.9])
