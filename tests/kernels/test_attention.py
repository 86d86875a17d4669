"""The fast paths of equation 1 and of the projections before it, against torch's own."""

import pytest
import torch
from torch.nn import functional as F

from aiayn.kernels.accelerate import FusedAttention, JoinedProjections
from aiayn.models.packing import MASKED
from aiayn.models.transformer import MultiHeadAttention
from small import SHAPE


@pytest.mark.parametrize("keys", [5, 20, 700])
@pytest.mark.parametrize("key_heads", [2, 1])
def test_attention_and_its_gradient_with_a_mask_that_hides_and_adds(keys, key_heads):
    torch.manual_seed(0)
    Q = 4 * torch.randn(3, 2, 7, 8)
    K = 4 * torch.randn(3, key_heads, keys, 8)
    V = torch.randn(3, key_heads, keys, 5)
    inputs = [x.requires_grad_() for x in (Q, K, V)]
    mask = 3 * torch.randn(3, 1, 7, keys)
    mask[0, :, :, 2:] = MASKED
    found = FusedAttention(SHAPE).attend(*inputs, mask)
    expected = F.scaled_dot_product_attention(*(x.double() for x in (*inputs, mask))).float()
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)
    gradients = (torch.autograd.grad(result.square().sum(), inputs) for result in (found, expected))
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=1e-3)


def test_joined_projections_are_the_three_separate_ones():
    block = JoinedProjections(SHAPE)
    x, memory = torch.randn(2, 4, SHAPE.d_model)
    for keys in (x, memory):
        expected = MultiHeadAttention.project(block, x, keys)
        torch.testing.assert_close(block.project(x, keys), expected)
