import re
import shutil

import pytest

from aiayn.base.errors import UserError
from aiayn.data.prepare import prepare_data
from aiayn.data.settings import SubwordSettings
from aiayn.data.vocabulary import Vocabulary
from small import VOCAB_SIZE


@pytest.mark.parametrize("text", ["5 m² … ½", "Straße", "猫🙂", "<s> <0x41> </s>"])
def test_text_comes_back_unchanged(small_data, text):
    vocabulary = Vocabulary.load(small_data)
    assert vocabulary.decode(vocabulary.encode([text])[0]) == text


def test_no_tokens_spell_a_line_break_or_a_marker(small_data):
    text = Vocabulary.load(small_data).decode(range(3, VOCAB_SIZE))
    assert len(text.splitlines()) == 1
    assert not re.search("<0x|▁", text)


@pytest.mark.parametrize("size", [37_000, 260])
def test_an_impossible_size_is_refused_with_one_that_works(small_corpus, tmp_path, size):
    def prepare(size):
        return prepare_data("en-de", SubwordSettings(size, 50), small_corpus, tmp_path)

    with pytest.raises(
        UserError, match=rf"bpe\.vocab_size, as set for en-de, is {size}"
    ) as refusal:
        prepare(size)
    offered = int(re.search(r"(\d+) tokens", str(refusal.value))[1])
    assert prepare(offered)["vocab_size"] == offered


def test_it_depends_on_the_training_text_alone(small_corpus, small_data, tmp_path):
    corpus = shutil.copytree(small_corpus, tmp_path / "elsewhere")
    for name in ("dev.en", "dev.de", "test.en", "test.de"):
        (corpus / name).write_text("zzz qqq\n" * 500)
    prepare_data("en-de", SubwordSettings(VOCAB_SIZE), corpus, tmp_path)
    model = "sentencepiece.model"
    assert (tmp_path / model).read_bytes() == (small_data / model).read_bytes()


def test_a_limit_that_drops_every_pair_is_refused(small_corpus, tmp_path):
    with pytest.raises(UserError, match=r"bpe\.max_length.* is 1, which drops all 200"):
        prepare_data("en-de", SubwordSettings(VOCAB_SIZE, max_length=1), small_corpus, tmp_path)


def test_sentencepieces_own_space_sign_comes_back_as_a_space(small_data):
    vocabulary = Vocabulary.load(small_data)
    assert vocabulary.decode(vocabulary.encode(["a▁b"])[0]) == "a b"


def test_a_vocabulary_is_learnt_from_lines_of_any_length():
    vocabulary = Vocabulary.learn(["häuser und bäume " * 400] * 3, 280)
    assert len(vocabulary.encode(["und"])[0]) < 4
