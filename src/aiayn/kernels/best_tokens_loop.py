"""`best_tokens` as a compiled loop, which reads each row twice and never writes its softmax."""

import math
from typing import Any

import numpy as np
from numba.extending import register_jitable

from aiayn.kernels.vectors import compiled, exp, full, largest, load, maximum, total

WIDTH = 32


@register_jitable
def _insert(logit: float, token: int, row: int, values: Any, tokens: Any) -> None:
    """Into a row's sorted best, whose last one drops out."""
    place = values.shape[1] - 1
    while place and logit > values[row, place - 1]:
        values[row, place], tokens[row, place] = values[row, place - 1], tokens[row, place - 1]
        place -= 1
    values[row, place], tokens[row, place] = logit, token


@compiled()
def find_best(logits: Any, allowed: Any, values: Any, tokens: Any) -> None:
    """`values` starts as -inf."""
    V, last = logits.shape[1], values.shape[1] - 1
    whole = V - V % WIDTH
    for row in range(len(logits)):
        tops = full(WIDTH, -np.inf)
        for start in range(0, whole, WIDTH):
            tops = maximum(tops, load(logits, row, start, WIDTH))
        top = largest(tops)
        for token in range(whole, V):
            top = max(top, logits[row, token])

        sums = full(WIDTH, 0)
        for start in range(0, V, WIDTH):
            if start < whole:
                block = load(logits, row, start, WIDTH)
                sums = sums + exp(block - top)
                if largest(block) <= values[row, last]:
                    continue
            for token in range(start, min(start + WIDTH, V)):
                if logits[row, token] > values[row, last] and allowed[token]:
                    _insert(logits[row, token], token, row, values, tokens)

        odds = total(sums)
        for token in range(whole, V):
            odds += math.exp(logits[row, token] - top)
        for place in range(last + 1):
            values[row, place] = values[row, place] - top - math.log(odds)
