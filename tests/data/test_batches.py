from itertools import islice

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from aiayn.corpus.lines import read_pairs
from aiayn.data.batches import batch_stream, epoch_batches
from aiayn.data.encoded import EncodedSplit, encode_split
from aiayn.data.vocabulary import EOS, Vocabulary
from small import VOCAB_SIZE

LENGTHS = st.lists(st.tuples(st.integers(1, 40), st.integers(1, 40)), min_size=1).map(np.array)


@given(LENGTHS, st.integers(1, 200), st.integers(0, 9))
def test_an_epoch_holds_each_pair_once_within_the_budget(lengths, budget, seed):
    batches = epoch_batches(lengths, budget, seed, epoch=0)
    assert sorted(np.concatenate(batches)) == list(range(len(lengths)))
    assert all(len(batch) == 1 or lengths[batch].sum(axis=0).max() <= budget for batch in batches)


@given(LENGTHS, st.integers(1, 200), st.integers(0, 25))
def test_a_stream_can_start_anywhere(lengths, budget, start):
    whole = [list(batch) for batch in islice(batch_stream(lengths, budget, 1), 30)]
    rest = batch_stream(lengths, budget, 1, pairs_seen=sum(map(len, whole[:start])))
    assert [list(batch) for batch in islice(rest, 30 - start)] == whole[start:]


def test_batches_are_full_of_similar_lengths_and_new_each_epoch():
    lengths = np.random.default_rng(0).integers(5, 60, 5000)[:, None].repeat(2, axis=1)
    first, second = (epoch_batches(lengths, 1000, 1, epoch) for epoch in (0, 1))
    assert np.mean([lengths[batch, 0].sum() for batch in first]) > 960
    padded = sum(len(batch) * lengths[batch, 0].max() for batch in first)
    assert padded < 1.15 * lengths[:, 0].sum()
    assert not {frozenset(batch) for batch in first} & {frozenset(batch) for batch in second}


def test_encoded_pairs_read_back_with_their_partners(small_corpus, small_data, tmp_path):
    vocabulary = Vocabulary.load(small_data)
    pairs = list(read_pairs(small_corpus / "train.en", small_corpus / "train.de"))
    _, too_long = encode_split(pairs, vocabulary, tmp_path, "train", max_length=20)
    short = [p for p in map(vocabulary.encode, pairs) if max(map(len, p)) <= 20]
    assert 0 < too_long == len(pairs) - len(short)
    chosen = np.array([7, 0, len(short) - 1])
    for number, found in enumerate(EncodedSplit(tmp_path, "train", VOCAB_SIZE).take(chosen)):
        expected = [[*short[pair][number], EOS] for pair in chosen]
        assert found.lengths.tolist() == list(map(len, expected))
        assert found.tokens.tolist() == [token for sentence in expected for token in sentence]
