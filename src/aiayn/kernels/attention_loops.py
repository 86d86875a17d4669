"""Equation 1 and its gradient as compiled loops, over only the keys that each query sees.

Q is (queries, h * d_k), K is (keys, h * d_k), and V is (keys, h * d_v): nothing is padded or moved.
Query i sees key `first_keys[i] + j` wherever `mask[mask_rows[i], j]` is 0. P has a row for each
such pair, with its h weights. Without `keeps_P`, each query overwrites the one before.
"""

from functools import cache
from typing import Any

import numpy as np
from numba.extending import register_jitable

from aiayn.kernels.vectors import compiled, exp, full, load, maximum, store, total


@register_jitable
def _list_keys(mask: Any, row: int, first_key: int, seen: Any) -> int:
    """Write the keys that a query sees into `seen`, and return how many they are."""
    count = 0
    for j in range(mask.shape[1]):
        seen[np.uintp(count)] = first_key + j
        count += mask[row, j] == 0
    return count


@cache
def forward_loop(h: int, d_k: int, d_v: int) -> Any:
    @compiled(h, d_k, d_v)
    def attend(
        Q: Any, K: Any, V: Any, mask: Any, mask_rows: Any, first_keys: Any, seen: Any,
        P: Any, keeps_P: bool, out: Any,
    ) -> None:  # fmt: skip
        first = 0  # this query's first row of P
        for i in range(len(Q)):
            count = _list_keys(mask, mask_rows[i], first_keys[i], seen)
            for head in range(h):
                q = load(Q, i, head * d_k, d_k) * d_k**-0.5
                for j in range(count):
                    P[np.uintp(first + j), head] = total(q * load(K, seen[j], head * d_k, d_k))

            # The softmax, of all heads at once.
            top, sums = full(h, -np.inf), full(h, 0)
            for row in range(first, first + count):
                top = maximum(top, load(P, row, 0, h))
            for row in range(first, first + count):
                odds = exp(load(P, row, 0, h) - top)
                store(P, row, 0, odds)
                sums = sums + odds
            share = full(h, 1) / sums
            for row in range(first, first + count):
                store(P, row, 0, load(P, row, 0, h) * share)

            for head in range(h):
                mixed = full(d_v, 0)
                for j in range(count):
                    weight = P[np.uintp(first + j), head]
                    mixed = mixed + load(V, seen[j], head * d_v, d_v) * weight
                store(out, i, head * d_v, mixed)
            first += count * keeps_P

    return attend


@register_jitable
def _pairs_of(i: int, m: int, causal: bool) -> tuple[int, int]:
    """How many of a sentence's m keys its query i sees, and how many all before it see in sum."""
    return (i + 1, i * (i + 1) >> 1) if causal else (m, i * m)


@cache
def backward_loop(h: int, d_k: int, d_v: int) -> Any:
    @compiled(h, d_k, d_v)
    def attend_backward(
        Q: Any, K: Any, V: Any, query_counts: Any, key_counts: Any, causal: bool,
        P: Any, d_out: Any, d_S: Any, d_Q: Any, d_K: Any, d_V: Any,
    ) -> None:  # fmt: skip
        """For whole sentences. d_S has room for one head's scores in one of them."""
        query = key = pair = 0  # the sentence's first rows
        for sentence in range(len(query_counts)):
            n, m = query_counts[sentence], key_counts[sentence]
            for head in range(h):
                k_at, v_at = head * d_k, head * d_v
                for i in range(n):
                    seen, first = _pairs_of(i, m, causal)
                    d_mixed, d_q = load(d_out, query + i, v_at, d_v), full(d_k, 0)
                    mean = np.float32(0)
                    for j in range(seen):  # At first, d_S holds the gradients of the weights.
                        d_S[i, j] = d_weight = total(d_mixed * load(V, key + j, v_at, d_v))
                        mean += P[np.uintp(pair + first + j), head] * d_weight
                    for j in range(seen):
                        weight = P[np.uintp(pair + first + j), head]
                        d_S[i, j] = d_score = weight * (d_S[i, j] - mean)
                        d_q = d_q + load(K, key + j, k_at, d_k) * d_score
                    store(d_Q, query + i, k_at, d_q * d_k**-0.5)
                for j in range(m):
                    d_key, d_value = full(d_k, 0), full(d_v, 0)
                    for i in range(j if causal else 0, n):
                        weight = P[np.uintp(pair + _pairs_of(i, m, causal)[1] + j), head]
                        d_key = d_key + load(Q, query + i, k_at, d_k) * d_S[np.uintp(i), j]
                        d_value = d_value + load(d_out, query + i, v_at, d_v) * weight
                    store(d_K, key + j, k_at, d_key * d_k**-0.5)
                    store(d_V, key + j, v_at, d_value)
            query, key, pair = query + n, key + m, pair + _pairs_of(n, m, causal)[1]

    return attend_backward
