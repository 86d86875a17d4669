"""Matrix multiplications that skip the zeros after a ReLU, as compiled loops.

`words[run, row]` has a bit for each of 64 entries in a row of the sparse matrix, which is set
unless that entry is 0. The dense factor is taken in squares of 64 × 64, which stay in the first
cache, while a row's 64 sums stay in registers. Its columns must be a multiple of 64.
"""

from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import register_jitable

from aiayn.kernels.sizes import SQUARE
from aiayn.kernels.vectors import compiled, load, store, total

ROWS_AT_ONCE = 256  # so that their part of the result stays in the second cache
_ONE = np.uint64(1)


@compiled(SQUARE)
def mark_rows(H: Any, words: Any) -> int:
    """Fill the words of H, and return the number of their bits that are set."""
    count = 0
    for row in range(len(H)):
        for run in range(len(words)):
            entries, word = H[row, run * SQUARE : (run + 1) * SQUARE], np.uint64(0)
            for place in range(len(entries)):
                word |= np.uint64(entries[place] != 0) << np.uint64(place)
                count += entries[place] != 0
            words[run, row] = word
    return count


@compiled(SQUARE)
def mark_columns(H: Any, d_H: Any, words: Any, sums: Any) -> None:
    """Fill the words of H.T, and sum the columns of d_H inside them. Both start as zeros."""
    for row in range(len(H)):
        entries, run, place = H[row], words[row // SQUARE], np.uint64(row % SQUARE)
        for column in range(len(entries)):
            run[column] |= np.uint64(entries[column] != 0) << place
        for column in range(len(entries)):
            sums[column] += d_H[row, column] * np.float32(entries[column] != 0)


@register_jitable
def _copy_square(B: Any, top: int, left: int, square: Any) -> None:
    for place in range(min(SQUARE, len(B) - top)):
        store(square, place, 0, load(B, top + place, left, SQUARE))


@compiled(SQUARE)
def multiply(A: Any, words: Any, B: Any, bias: Any, square: Any, out: Any) -> None:
    """out = A @ B + bias, where A counts as 0 outside `words`. `bias` has one row."""
    for first in range(0, len(out), ROWS_AT_ONCE):
        for run in range(len(words)):
            for left in range(0, B.shape[1], SQUARE):
                _copy_square(B, run * SQUARE, left, square)
                for row in range(first, min(first + ROWS_AT_ONCE, len(out))):
                    word = words[run, row]
                    sums = load(out, row, left, SQUARE) if run else load(bias, 0, left, SQUARE)
                    while word:
                        place = trailing_zeros(word)
                        factor = A[np.uint64(row), np.uint64(run * SQUARE) + place]
                        sums = sums + load(square, place, 0, SQUARE) * factor
                        word &= word - _ONE
                    store(out, row, left, sums)


@compiled(SQUARE)
def add_sampled_product(A: Any, words: Any, B: Any, square: Any, out: Any) -> None:
    """out += A @ B.T, but only inside `words`."""
    for first in range(0, len(out), ROWS_AT_ONCE):
        for run in range(len(words)):
            for left in range(0, B.shape[1], SQUARE):
                _copy_square(B, run * SQUARE, left, square)
                for row in range(first, min(first + ROWS_AT_ONCE, len(out))):
                    word, a = words[run, row], load(A, row, left, SQUARE)
                    while word:
                        place = trailing_zeros(word)
                        term = total(a * load(square, place, 0, SQUARE))
                        out[np.uint64(row), np.uint64(run * SQUARE) + place] += term
                        word &= word - _ONE
