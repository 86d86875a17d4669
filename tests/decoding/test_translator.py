import pytest

from aiayn import Translator
from aiayn.base.errors import UserError
from aiayn.corpus.lines import read_lines
from aiayn.model.folder import WEIGHTS, Description, write_tensors
from aiayn.text.vocabulary import Vocabulary
from small import SHAPE, VOCAB_SIZE, lively_model, small_model


@pytest.fixture(scope="module")
def translator(small_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("translator")
    Description("en-de", SHAPE, Vocabulary.load(small_data)).save(folder)
    write_tensors(folder / WEIGHTS, lively_model(VOCAB_SIZE).state_dict())
    return Translator.load(str(folder))


def test_neither_batch_size_nor_order_changes_a_translation(translator, small_corpus):
    lines = list(read_lines(small_corpus / "dev.en"))
    together = translator.translate(lines)
    assert len(set(together)) > 5
    for size in (1, 7):
        batches = [translator.translate(lines[at : at + size]) for at in range(0, 30, size)]
        assert [line for batch in batches for line in batch] == together
    assert translator.translate(reversed(lines)) == together[::-1]


def test_one_line_out_for_each_line_in(translator, tmp_path):
    (tmp_path / "text").write_text("The dog\u2028sleeps.\n\n   \nA cat plays.")
    output = translator.translate(read_lines(tmp_path / "text"))
    assert [len(line.splitlines()) for line in output] == [1, 0, 0, 1]
    assert translator.translate(["The dog\r sleeps. ", "\t"]) == [output[0], ""]
    assert translator.translate([]) == []


@pytest.mark.parametrize("positions", ["sinusoidal", "learned"])
def test_a_huge_line_is_split_with_a_warning(small_data, capsys, positions):
    model = small_model(positions=positions, max_positions=32, N=1)
    lines = ["The dog sleeps.", "dog " * 5000]
    output = Translator(model, Vocabulary.load(small_data)).translate(lines, extra_length=5)
    assert len(output[1]) > 20 * len(output[0]) > 0
    assert "line 2 has 5,000 pieces, and the model's limit is 31" in capsys.readouterr().err


def test_mistakes_are_named(translator, tmp_path):
    with pytest.raises(TypeError, match="list of sentences"):
        translator.translate("The dog sleeps.")
    with pytest.raises(UserError, match="beam_size is 0"):
        translator.translate(["The dog sleeps."], beam_size=0)
    with pytest.raises(UserError, match=r"has no config\.json"):
        Translator.load(tmp_path)


def test_lanes_change_no_translation(translator, small_corpus, request):
    lines = list(read_lines(small_corpus / "dev.en"))[:15]
    alone = translator.translate(lines)
    request.getfixturevalue("two_lanes")
    assert translator.translate(lines) == alone
    assert translator.translate(lines[:1]) == alone[:1]
