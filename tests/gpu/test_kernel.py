"""The attention kernel for packed sentences, against equation 1 in fp64, sentence by sentence."""

import numpy as np
import pytest
import torch

from aiayn.training.compiling import KERNEL_HEAD_SIZES
from on_gpu import GPU, PRECISIONS, distance

pytestmark = pytest.mark.skipif("bf16" not in PRECISIONS, reason="the kernel serves bf16 alone")

HEADS = 3
# Around a tile's size, many tiles, and the empty sentences that fill a graph's batch up.
QUERIES, KEYS = [1, 15, 16, 17, 32, 33, 250, 0, 4, 0], [7, 1, 40, 16, 31, 97, 64, 5, 0, 0]


def plain(Q, K, V, key_lengths, causal):
    results = []
    for sentence in zip(Q.split(QUERIES), K.split(key_lengths), V.split(key_lengths), strict=True):
        q, k, v = (x.double().unflatten(1, (HEADS, -1)).transpose(0, 1) for x in sentence)
        scores = q @ k.mT / q.shape[2] ** 0.5
        if causal:
            scores = scores + torch.full_like(scores, -torch.inf).triu(1)
        results.append((scores.softmax(dim=2) @ v).transpose(0, 1).flatten(1))
    return torch.cat(results)


@pytest.mark.parametrize("d", KERNEL_HEAD_SIZES)
@pytest.mark.parametrize("causal", [False, True])
def test_results_and_gradients_are_those_of_equation_1(d, causal):
    from aiayn.compute.sentence_attention import sentence_attention

    torch.manual_seed(0)
    key_lengths, like = QUERIES if causal else KEYS, {"device": GPU, "dtype": torch.bfloat16}
    Q = torch.randn(sum(QUERIES), HEADS * d, **like, requires_grad=True)
    K, V = torch.randn(sum(key_lengths), 2 * HEADS * d, **like, requires_grad=True).chunk(2, dim=1)
    starts = [torch.tensor(np.cumsum([0, *n]), device=GPU) for n in (QUERIES, key_lengths)]
    d_out = torch.randn_like(Q)
    ours, theirs = (
        (out, *torch.autograd.grad(out, (Q, K, V), d_out.to(out.dtype)))
        for out in (
            sentence_attention(Q, K, V, *starts, HEADS, causal),
            plain(Q, K, V, key_lengths, causal),
        )
    )
    for found, expected in zip(ours, theirs, strict=True):
        assert distance(found, expected) < 1e-2
