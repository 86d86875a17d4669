import math

import pytest
import torch

from aiayn.kernels.top_k import best_tokens


@pytest.mark.parametrize(("size", "k"), [(5, 9), (32, 1), (640, 4), (1000, 40), (4003, 4)])
def test_the_best_tokens_are_those_of_torchs_softmax_and_top_k(size, k):
    torch.manual_seed(0)
    logits, banned = 4 * torch.randn(20, size) + 100, [0, 3]
    logits[0, -2:] += 30
    logits[1, :5] += 30
    logits[2, :: size // 32 + 1] += 30
    logits[3, 4:] = -math.inf  # as under a constraint
    log_p = logits.double().log_softmax(dim=1).index_fill(1, torch.tensor(banned), -math.inf)
    expected = log_p.topk(min(k, size))
    values, tokens = best_tokens(logits, k, banned)
    torch.testing.assert_close(values, expected.values.float(), atol=1e-5, rtol=1e-6)
    assert torch.equal(tokens[values > -math.inf], expected.indices[values > -math.inf])
    assert values.max() <= 0  # Beam search stops by this.
