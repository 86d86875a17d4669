from dataclasses import replace

import pytest
import torch

from aiayn.kernels.accelerate import ComplexTurn, accelerate
from aiayn.models.variants import RotaryPositions
from small import SHAPE

ROTARY = replace(SHAPE, positions="rotary", h=3, d_k=6)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16])
@pytest.mark.parametrize("positions", [[0, 1, 2, 0, 700], [9]], ids=["packed", "a search's step"])
def test_the_complex_turn_is_the_plain_one_and_so_is_its_gradient(dtype, positions):
    fast = accelerate(RotaryPositions(ROTARY))
    assert type(fast) is ComplexTurn
    joined = torch.randn(5, 41, generator=torch.Generator().manual_seed(0)).to(dtype)
    x = joined.requires_grad_()[:, 1:19]  # as a joined projection gives it
    results = []
    for rotate in (fast, RotaryPositions(ROTARY)):
        turned = rotate(x, torch.tensor(positions))
        results.append((turned, torch.autograd.grad(turned, joined, joined[:, 20:38])))
    torch.testing.assert_close(*results)


def test_an_edited_turn_is_left_alone(monkeypatch):
    monkeypatch.setattr(RotaryPositions, "turn", lambda self, pairs, cos, sin: pairs)
    assert type(accelerate(RotaryPositions(ROTARY))) is RotaryPositions
