"""The file of each sentence's counts gives back what it was given, in less space."""

import io

import numpy as np
import pytest

from aiayn.results.sentence_file import BLEU_COUNTS, CHRF_COUNTS, LOSSES, pack_arrays, read_array
from project import ROOT

COLUMNS = {BLEU_COUNTS: 10, CHRF_COUNTS: 18}


@pytest.mark.parametrize("largest", [0, 127, 128, 32_767, 32_768, 10**7])
@pytest.mark.parametrize("kind", COLUMNS)
def test_any_counts_come_back(kind, largest):
    counts = np.random.default_rng(0).choice([0, largest], (50, COLUMNS[kind]))
    assert (read_array(pack_arrays({("test", kind): counts}), "test", kind) == counts).all()


def test_a_set_may_have_no_pair_that_can_be_scored():
    content = pack_arrays({("test", LOSSES): np.zeros((0, 2))})
    assert read_array(content, "test", LOSSES).shape == (0, 2)


def test_real_counts_take_less_than_three_fifths_of_numpys_own_file():
    plain = (ROOT / "reports/multi30k/runs/heads_1.npz").read_bytes()
    arrays = {tuple(name.split(".")): array for name, array in np.load(io.BytesIO(plain)).items()}
    packed = pack_arrays(arrays)
    assert len(packed) < 0.6 * len(plain)
    for key, array in arrays.items():
        assert (read_array(packed, *key) == array).all()
        assert (read_array(plain, *key) == array).all()
