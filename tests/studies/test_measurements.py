from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from aiayn.corpus.prepare import read_split
from aiayn.data.vocabulary import Vocabulary
from aiayn.experiment.presets import preset_values
from aiayn.experiment.resolve import resolve
from aiayn.models.build import build_shell
from aiayn.models.settings import ModelSettings
from aiayn.studies.cost import torch_over_counted
from aiayn.studies.extrapolation import buckets
from aiayn.studies.table1 import LENGTHS, crossing, exponent, gpu_sequences, peak_bytes
from aiayn.training.flops import model_to_count, training_flops
from aiayn.training.record import counts_of
from project import STUDY_PRESETS
from small import CPU, SHAPE

N = np.array(LENGTHS, float)


@given(st.lists(st.tuples(st.integers(0, 25), st.integers(0, 25)), max_size=40), st.integers(1, 20))
def test_buckets_are_full_and_true_to_their_range(lengths, trained):
    for shortest, longest, items in buckets(lengths, trained, size=4):
        assert len(set(items)) == 4
        assert longest <= trained or shortest > trained
        for item in items:
            assert shortest <= np.array(lengths)[list(item)].sum(axis=0).max() <= longest


def test_sentences_are_joined_only_where_too_few_are_long_enough():
    lengths = [(n % 8 + 3, 3) for n in range(400)] + [(12, 5)] * 7
    found = {b.longest: sum(len(item) > 1 for item in b.items) for b in buckets(lengths, 10, 50)}
    assert found == {8: 0, 10: 0, 12: 43, 15: 50, 20: 50, 30: 50}


def test_joining_sentences_adds_up_their_tokens(small_corpus, small_data):
    encode = Vocabulary.load(small_data).encode
    for side in zip(*read_split(small_corpus, "en-de", "dev"), strict=True):
        assert len(encode([" ".join(side)])[0]) == sum(map(len, encode(side)))


@pytest.mark.parametrize("preset", STUDY_PRESETS)
def test_the_learned_table_covers_the_longest_input_and_output(preset):
    plan = resolve(preset_values(preset))
    sines = plan.by_name["short-sinusoidal"]
    learned = plan.by_name["short-learned"]
    longest = 3 * plan.studies.short_length
    assert longest <= learned.decode.extra_length < learned.training.model.max_positions - longest
    assert plan.studies.bucket_size >= 200
    assert learned.changes_from(sines) == {"positions": "learned"}


def test_exponents_leave_out_the_short_lengths():
    assert exponent(list(np.where(N < 512, 1, N**2))) == pytest.approx(2)


def test_where_a_layer_stops_being_cheapest():
    rivals = [list(900 * N), list(700 * N)]
    assert crossing(list(N**2), rivals) == pytest.approx(700)
    assert crossing(list(N), rivals) is None
    assert crossing(list(800 * N), rivals) == 0


def test_peak_memory_counts_what_is_held_at_once():
    def work():
        torch.empty(3_000)
        return [torch.empty(2_000), torch.empty(2_000)]

    assert peak_bytes(work, CPU) == 16_000


@pytest.mark.parametrize(
    "shape", [ModelSettings(), replace(SHAPE, h=3, d_k=2, positions="learned")]
)
def test_counted_flops_equal_torchs_count_of_the_plain_computation(shape):
    assert torch_over_counted(build_shell(shape, 37_000)) == 1


def test_counted_flops_are_those_that_follow_from_the_papers_shapes():
    d, d_ff, V, s, t = 512, 2048, 37_000, 25, 31
    encoder = s * (4 * d * d + 2 * d * d_ff) + 2 * s * s * d
    decoder = t * (6 * d * d + 2 * d * d_ff) + s * 2 * d * d + 2 * (t * t + s * t) * d
    counted = training_flops(model_to_count(ModelSettings(), V), counts_of(1_000, s, t))
    assert counted == 1_000 * 6 * (6 * (encoder + decoder) + t * d * V)


@pytest.mark.parametrize("card", [16 << 30, 80 << 30])
def test_table_1s_batch_fits_a_card_when_its_heads_have_no_fused_kernel(card):
    """An H100 held 64 GiB for 64 sequences at this width, and then asked for 8 more."""
    assert 0 < gpu_sequences(16, card) * (72 << 30) / 64 < card
