import pytest
import torch

from aiayn.kernels import additive
from aiayn.kernels.accelerate import BlockedAdditive, accelerate
from aiayn.models.variants import AdditiveAttention
from small import SHAPE

QUERIES, KEYS = 7, 5


def randn(*shape, seed):
    generator = torch.Generator().manual_seed(seed)
    return torch.randn(shape, generator=generator, dtype=torch.float64).requires_grad_()


@pytest.mark.parametrize("queries_in_a_block", [0, 3, 2 * QUERIES, 1_000])
@pytest.mark.parametrize("scale", [1, 500], ids=["usual", "saturated"])
def test_scores_in_blocks_are_the_plain_ones_and_so_is_their_gradient(
    monkeypatch, queries_in_a_block, scale
):
    monkeypatch.setattr(additive, "NUMBERS_IN_A_BLOCK", queries_in_a_block * KEYS * SHAPE.d_k)
    Q = randn(3, SHAPE.h, QUERIES, SHAPE.d_k, seed=0)
    K = randn(3, SHAPE.h, KEYS, SHAPE.d_k, seed=1)
    gradient = randn(3, SHAPE.h, QUERIES, KEYS, seed=2)
    heads = AdditiveAttention(SHAPE).double()

    def scores_and_gradients():
        scores = heads.scores(scale * Q, scale * K)
        return scores, torch.autograd.grad(scores, (Q, K, heads.v), gradient)

    expected = scores_and_gradients()
    assert type(accelerate(heads)) is BlockedAdditive
    torch.testing.assert_close(scores_and_gradients(), expected)


def test_keys_that_all_sentences_share_are_broadcast():
    Q = randn(3, SHAPE.h, QUERIES, SHAPE.d_k, seed=0)
    K = randn(1, SHAPE.h, KEYS, SHAPE.d_k, seed=1)
    heads = AdditiveAttention(SHAPE).double()
    expected = heads.scores(Q, K)
    torch.testing.assert_close(accelerate(heads).scores(Q, K), expected)


def test_edited_scores_are_left_alone(monkeypatch):
    monkeypatch.setattr(AdditiveAttention, "scores", lambda self, Q, K: Q @ K.mT)
    heads = accelerate(AdditiveAttention(SHAPE))
    Q = torch.ones(1, SHAPE.h, 2, SHAPE.d_k)
    assert (heads.scores(Q, Q) == SHAPE.d_k).all()
