"""What `aiayn tune` tries, on functions whose best is known."""

import math

import pytest

from aiayn.project.tuning_search import (
    RateSearch,
    Trial,
    ValueSearch,
    changes_no_weights,
    combinations_of,
    is_at_edge,
    ranked,
)


def search_on(search, scores):
    """`scores` gives sacreBLEU and perplexity, or None for a trial that diverges."""
    trials = []
    while choices := search.next_choices(trials):
        for choice in choices:
            found = scores(**choice)
            trials.append(Trial(choice, *found, 1.0, str(found)) if found else Trial(choice))
    return trials


def rates(trials):
    return [trial.choice["lr_scale"] for trial in trials]


def peak_at(best, diverges_from=math.inf):
    def scores(lr_scale):
        if lr_scale >= diverges_from:
            return None
        return 30 - abs(math.log2(lr_scale / best)), 10.0

    return scores


@pytest.mark.parametrize(
    ("best", "tried"),
    [
        (0.3, [0.28, 0.14, 0.56]),
        (1.0, [0.28, 0.14, 0.56, 1.12, 2.24]),
        (0.04, [0.28, 0.14, 0.56, 0.07, 0.035, 0.0175]),
    ],
)
def test_the_rate_is_halved_or_doubled_until_the_best_has_two_worse_neighbours(best, tried):
    trials = search_on(RateSearch(0.28, 10), peak_at(best))
    assert rates(trials) == tried
    assert ranked(trials)[0].choice["lr_scale"] == min(tried, key=lambda rate: abs(rate - best))
    assert not is_at_edge("lr_scale", trials)


def test_a_diverged_trial_is_a_worse_neighbour():
    trials = search_on(RateSearch(1.0, 10), peak_at(100, diverges_from=4))
    assert rates(trials) == [1, 0.5, 2, 4]
    assert rates(ranked(trials)) == [2, 1, 0.5, 4]


def test_while_every_trial_diverges_the_rate_is_halved():
    trials = search_on(RateSearch(8.0, 10), peak_at(100, diverges_from=2))
    assert rates(trials) == [8, 4, 16, 2, 1, 0.5]
    assert rates(ranked(trials))[0] == 1


@pytest.mark.parametrize("most", [1, 2, 3, 5])
def test_the_bound_leaves_the_best_at_an_edge(most):
    trials = search_on(RateSearch(1.0, most), peak_at(1000))
    assert len(trials) == most
    assert is_at_edge("lr_scale", trials)


def test_perplexity_decides_only_while_no_trial_has_learnt():
    def scores(lr_scale, bleu):
        return (bleu if lr_scale == 0.5 else 0.1), 100 + abs(lr_scale - 2)

    for bleu, best in [(4.9, 2), (5.0, 0.5)]:
        trials = search_on(RateSearch(1.0, 10), lambda lr_scale, b=bleu: scores(lr_scale, b))
        assert rates(ranked(trials))[0] == best


def test_the_other_score_breaks_a_tie():
    search = ValueSearch({"beam": [1, 2, 3]}, 10)
    for scores in (lambda beam: (beam % 3, 50), lambda beam: (20, 50 - beam % 3)):
        assert ranked(search_on(search, scores))[0].choice == {"beam": 2}


def test_few_values_are_all_tried_at_once():
    search = ValueSearch({"norm": ["pre", "post"], "clip_norm": [None, 1.0]}, 10)
    assert len(search.next_choices([])) == search.least == search.most == 4
    assert len(search_on(search, lambda norm, clip_norm: (10, 10))) == 4


def bowl(a, b, c):
    return 90 - (a - 7) ** 2 - (b - 2) ** 2 - 5 * (c != "y"), 10.0


VALUES = {"a": [3, 1, 2, 0, 4, 5, 6, 7, 8, 9], "b": list(range(10)), "c": ["x", "y", None]}


def test_optuna_replays_its_trials_repeats_none_and_learns_from_them():
    trials = search_on(ValueSearch(VALUES, 32), bowl)
    assert len({str(trial.choice) for trial in trials}) == len(trials) == 32
    assert search_on(ValueSearch(VALUES, 14), bowl) == trials[:14]
    scores = sorted(bowl(**choice)[0] for choice in combinations_of(VALUES))
    # By chance, 4 of the last 16 would be in the best quarter, and 12 once in 25,000 searches.
    assert sum(trial.sacrebleu >= scores[225] for trial in trials[16:]) >= 12


def test_optuna_reaches_its_bound_when_nearly_all_is_tried_and_some_diverge():
    search = ValueSearch({"a": [1, 2, 3], "b": [1, 2, 3]}, 8)
    trials = search_on(search, lambda a, b: (10 * a + b, 10) if b < 3 else None)
    assert len({str(trial.choice) for trial in trials}) == len(trials) == 8


def test_a_key_that_nothing_reads_is_told_from_one_that_only_some_values_reach():
    search = ValueSearch({"unread": [1, 2], "clip": [1, 5, 10]}, 10)
    trials = search_on(search, lambda unread, clip: (min(clip, 5), 10))
    assert changes_no_weights("unread", trials)
    assert not changes_no_weights("clip", trials)
    unpaired = [
        trial for trial in trials if (trial.choice["clip"] == 1) == trial.choice["unread"] - 1
    ]
    assert not changes_no_weights("clip", unpaired)
