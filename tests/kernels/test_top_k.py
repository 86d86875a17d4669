import math

import pytest
import torch

from aiayn.kernels.top_k import best_continuations


@pytest.mark.parametrize(
    ("size", "beams", "k"),
    [(5, 1, 9), (32, 1, 1), (33, 4, 4), (640, 1, 4), (640, 4, 4), (1000, 40, 40), (4003, 4, 4)],
)
def test_the_best_continuations_are_those_of_a_full_sort(size, beams, k):
    torch.manual_seed(0)
    log_p, totals = 4 * torch.randn(20, beams, size), torch.randn(20, beams)
    log_p[0, :, -2:] += 30
    log_p[1, 0, :5] += 30
    log_p[2, -1, ::64] += 30  # all in one block
    log_p[3, :, 2:] = -math.inf  # as under a constraint
    log_p[4, :, :-1] = -math.inf
    totals[5, 1:] = -math.inf  # beams that have ended
    expected, order = (totals[..., None] + log_p).flatten(1).sort(descending=True)
    values, places = best_continuations(log_p, totals, k)
    assert torch.equal(values, expected[:, :k])
    assert torch.equal(places[values > -math.inf], order[:, :k][values > -math.inf])
    assert places.max() < beams * size
