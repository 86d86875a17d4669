"""A record's .npz file: for each evaluation, three arrays with a line for each sentence.

Reports are committed, so the file must be small. Each count of n-grams is near that of the order
below, and their differences take little over half the space of the counts.
"""

import io
from collections.abc import Mapping
from typing import Any
from zipfile import ZIP_LZMA, ZipFile

import numpy as np
from numpy.typing import NDArray

BLEU_COUNTS, CHRF_COUNTS, LOSSES = "bleu", "chrf", "loss"
# For each column but the first, the earlier one from which it is subtracted.
_NEAREST = {
    # The output's and the reference's length, four orders of matches, and four of totals.
    BLEU_COUNTS: (0, 0, 2, 3, 4, 0, 6, 7, 8),
    # For each of six orders: the output's n-grams, the reference's, and the matches.
    CHRF_COUNTS: (0, 0, *range(15)),
}
_DIFFERENCES = "{}.differences"


def pack_arrays(arrays: Mapping[tuple[str, str], NDArray[Any]]) -> bytes:
    """The keys are an evaluation and a kind of array."""
    file = io.BytesIO()
    with ZipFile(file, "w", ZIP_LZMA) as archive:
        for (evaluation, kind), array in arrays.items():
            name = f"{evaluation}.{kind}"
            if kind in _NEAREST:
                name = _DIFFERENCES.format(name)
                array = _differences(array, kind)
            with archive.open(f"{name}.npy", "w") as member:
                np.save(member, np.asfortranarray(array))
    return file.getvalue()


def read_array(content: bytes, evaluation: str, kind: str) -> NDArray[np.float64]:
    name = f"{evaluation}.{kind}"
    with np.load(io.BytesIO(content)) as arrays:
        if name in arrays:  # The losses, and in earlier records the counts too.
            return np.array(arrays[name], np.float64, order="C")
        counts = np.array(arrays[_DIFFERENCES.format(name)], np.float64, order="C")
    for column, nearest in enumerate(_NEAREST[kind], start=1):
        counts[:, column] = counts[:, nearest] - counts[:, column]
    return counts


def _differences(counts: NDArray[Any], kind: str) -> NDArray[np.signedinteger]:
    differences = counts.astype(np.int64)
    differences[:, 1:] = differences[:, _NEAREST[kind]] - differences[:, 1:]
    smallest_type = np.min_scalar_type(-np.abs(differences).max() - 1)
    return differences.astype(smallest_type)
