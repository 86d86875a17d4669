import pickle
from copy import deepcopy

import pytest
import torch

from aiayn.kernels import fixed_weights
from small import logits, plain_model, small_model

SIDES = [[*range(3, 40)], [8, 2]], [[*range(40, 75)], [1, 4]]


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="torch lacks oneDNN here")
@torch.no_grad()
def test_packed_weights_give_the_plain_logits_and_can_be_copied(monkeypatch):
    monkeypatch.setattr(fixed_weights, "prefers_onednn", lambda: True)
    monkeypatch.setattr(fixed_weights, "PACKED_MULTIPLY_ADDS", 0)
    expected = logits(plain_model(), *SIDES)
    model = small_model()
    fixed_weights.pack_weights(model)
    torch.testing.assert_close(logits(model, *SIDES), expected)
    assert vars(model.logits)["_packed"].is_mkldnn
    torch.testing.assert_close(logits(pickle.loads(pickle.dumps(model)), *SIDES), expected)
    in_fp64 = logits(deepcopy(model).double(), *SIDES)  # as the check of search against `forward`
    torch.testing.assert_close(in_fp64, logits(plain_model().double(), *SIDES))
