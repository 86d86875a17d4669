import math
from dataclasses import replace
from itertools import permutations, product

import pytest
import torch

from aiayn.data.vocabulary import BOS, EOS, UNK
from aiayn.decoding.batch import search_batch
from aiayn.decoding.search import BeamOptions, beam_search
from aiayn.kernels.accelerate import accelerate
from aiayn.models.build import build_model
from aiayn.models.settings import BASELINES
from small import CPU, SHAPE, lively_model, logits


def search(model, sources, limits, k, alpha=0.6):
    with torch.inference_mode():
        decoder = model.start(sources, k, max(limits) + 1)
        return [best for [best] in beam_search(decoder, limits, BeamOptions(k, alpha))]


def forced(model, source, output):
    scores = logits(model, [source], [[BOS, *output]]).log_softmax(dim=1)
    return scores[range(len(output) + 1), [*output, EOS]].sum().item()


class TwoSentences:
    """Can say A (2 tokens, log-probability -1.0) or B (10 tokens, -1.5). The rest goes to UNK."""

    device, steps = CPU, 0

    def step(self, tokens):
        self.steps += 1
        odds = torch.zeros(*tokens.shape, 5)
        odds[tokens == BOS] = torch.tensor([0, 0, 0, math.exp(-1.0), math.exp(-1.5)])
        odds[tokens == 3, EOS] = 1
        odds[tokens == 4, EOS if self.steps == 10 else 4] = 1
        odds[..., UNK] = 1 - odds.sum(dim=2)
        return odds.log()

    def follow(self, parents):
        pass


@pytest.mark.parametrize(
    ("alpha", "output", "score", "steps"), [(0.6, [4] * 9, -0.866, 10), (0.0, [3], -1.0, 2)]
)
def test_the_length_penalty_decides_and_search_stops_no_sooner(alpha, output, score, steps):
    decoder = TwoSentences()
    [[best]] = beam_search(decoder, [50], BeamOptions(4, alpha))
    assert (best.tokens, decoder.steps) == (output, steps)
    assert best.score == pytest.approx(score, abs=1e-3)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("alpha", [0.0, 0.6, 3.0])
def test_a_wide_beam_finds_what_trying_everything_finds(seed, alpha):
    model, source = lively_model(6, seed), [3, 5, 4, EOS]
    candidates = [list(c) for length in (1, 2, 3) for c in product((3, 4, 5), repeat=length)]
    candidates.sort(key=lambda c: -forced(model, source, c) / ((6 + len(c)) / 6) ** alpha)
    k = len(candidates)
    assert search(model, [source], [3], k, alpha)[0].tokens == candidates[0]
    with torch.inference_mode():
        [best] = beam_search(model.start([source], k, 4), [3], BeamOptions(k, alpha, n=5))
    assert [one.tokens for one in best] == candidates[:5]


@pytest.mark.parametrize("shape", [{}, {"positions": "learned"}, {"h": 3, "d_k": 2, "d_v": 5}])
def test_the_searchs_score_equals_the_forced_score(shape):
    model = lively_model(12, **shape)
    sources = [[*torch.randint(3, 12, (length,)).tolist(), EOS] for length in (9, 1, 14, 4, 6, 2)]
    found = search(model, sources, [3, 25, 1, 20, 9, 30], k=4, alpha=2.0)
    assert len({len(best.tokens) for best in found}) > 2  # Sentences left the batch in turn.
    for source, best in zip(sources, found, strict=True):
        assert best.log_probability == pytest.approx(forced(model, source, best.tokens), abs=1e-4)


@pytest.mark.parametrize("seed", range(4))
def test_a_beam_of_one_is_greedy(seed):
    model, source, output = lively_model(8, seed), [3, 7, 4, EOS], []
    while len(output) < 12 and output[-1:] != [EOS]:
        scores = logits(model, [source], [[BOS, *output]])[-1].detach()
        scores[[UNK, BOS] if output else [UNK, BOS, EOS]] = -math.inf
        output.append(int(scores.argmax()))
    assert search(model, [source], [12], k=1)[0].tokens == [p for p in output if p != EOS]


@pytest.mark.parametrize(("passing", "expected"), [([4] * 9, [4] * 9), ([], [3])])
def test_a_hypothesis_that_passes_the_check_wins_and_otherwise_the_best(passing, expected):
    [[best]] = beam_search(TwoSentences(), [50], BeamOptions(4, 0.0), checks=[passing.__eq__])
    assert best.tokens == expected


class NoRepeats:
    """Exactly three different tokens."""

    limit = 3

    def start(self):
        return ()

    def allowed(self, state):
        return [token for token in range(3, 7) if token not in state] if len(state) < 3 else [EOS]

    def advance(self, state, token):
        return (*state, token)


@pytest.mark.parametrize("seed", range(3))
def test_a_wide_beam_finds_the_best_that_a_constraint_allows(seed):
    model, source, rule = lively_model(8, seed), [3, 5, EOS], NoRepeats()

    def among_the_allowed(output):
        scores = logits(model, [source], [[BOS, *output]])
        totals = [scores[n, rule.allowed(output[:n])].logsumexp(0) for n in range(3)]
        return (scores[range(3), output] - torch.stack(totals)).sum().item()

    expected = max(map(list, permutations(range(3, 7), 3)), key=among_the_allowed)
    [[best]] = search_batch([model], [source], [3], BeamOptions(24, 0.6), [rule])
    assert best.tokens == expected
    assert best.log_probability == pytest.approx(among_the_allowed(expected), abs=1e-4)


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"window": 2},
        {"attention": "linear"},
        {"positions": "rotary"},
        *({"architecture": name} for name in BASELINES),
    ],
)
def test_a_row_for_each_beam_finds_what_the_mask_does(monkeypatch, changes):
    torch.manual_seed(0)
    model = accelerate(build_model(replace(SHAPE, **changes), 30)).eval()
    task = [model], [[5, 6, 7, EOS], [8, EOS], [9, 4, EOS]], [3, 20, 6], BeamOptions(40, 0.6, n=5)
    wide = search_batch(*task)
    monkeypatch.setattr("aiayn.models.incremental.WIDEST_IN_ONE_ROW", 40)
    for found, expected in zip(wide, search_batch(*task), strict=True):
        assert [one.score for one in found] == pytest.approx(
            [one.score for one in expected], abs=1e-4
        )
