from itertools import count, islice

import pytest
import torch

from aiayn import Translator
from aiayn.base.errors import UserError
from aiayn.corpus.lines import read_lines
from aiayn.data.vocabulary import BOS, EOS, Vocabulary
from aiayn.decoding.ensemble import Ensemble
from aiayn.models.folder import WEIGHTS, Description, write_tensors
from small import SHAPE, VOCAB_SIZE, lively_model, logits, small_model


def translator_of(data, *models):
    return Translator(Ensemble(list(models), Vocabulary.load(data), "en-de"))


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
    output = translator_of(small_data, model).translate(lines, extra_length=5)
    assert len(output[1]) > 20 * len(output[0]) > 0
    assert "line 2 has 5,000 subword tokens, and the model's limit is 31" in capsys.readouterr().err


def test_mistakes_are_named(translator, tmp_path):
    with pytest.raises(TypeError, match="list of sentences"):
        translator.translate("The dog sleeps.")
    with pytest.raises(UserError, match="beam_size is 0"):
        translator.translate(["The dog sleeps."], beam_size=0)
    with pytest.raises(UserError, match=r"has no config\.json"):
        Translator.load(tmp_path)


def test_worker_threads_change_no_translation_or_score(translator, small_corpus, request):
    lines = list(read_lines(small_corpus / "dev.en"))[:15]
    alone = translator.translate(lines)
    scores = translator.log_probabilities(lines, lines[::-1])
    request.getfixturevalue("two_workers")
    assert translator.log_probabilities(lines, lines[::-1]) == pytest.approx(scores, abs=1e-3)
    assert translator.translate(lines) == alone
    assert translator.translate(lines[:1]) == alone[:1]


def test_an_endless_input_is_answered_as_it_comes(small_data):
    numbers, translator = count(), translator_of(small_data, small_model(N=1))
    endless = ("dog" if number < 3 else "" for number in numbers)
    assert len(list(islice(translator.stream(endless, extra_length=0), 3))) == 3
    assert next(numbers) < 5_000


def test_a_model_that_loves_spaces_still_says_something(small_data):
    model, space = small_model(), Vocabulary.load(small_data).tokens().index("<0x20>")
    last = model.decoder[-1].after_feed_forward.norm
    last.weight.data[:], last.bias.data[:] = 0, 1
    model.embedding.data[space], model.embedding.data[EOS] = 2, 1.9
    assert translator_of(small_data, model).translate(["The dog sleeps."])[0].strip()


@pytest.mark.parametrize("members", [1, 3])
def test_likelihood_is_that_of_the_members_mean_probability(small_data, small_corpus, members):
    models = [lively_model(VOCAB_SIZE, seed, N=1 + seed) for seed in range(members)]
    sources, targets = (list(read_lines(small_corpus / f"dev.{side}")) for side in ("en", "de"))
    sources[3] = targets[4] = ""
    found = translator_of(small_data, *models).log_probabilities(sources, targets)
    encoded = map(Vocabulary.load(small_data).encode, (sources, targets))
    for source, target, value in zip(*encoded, found, strict=True):
        each = [logits(model, [[*source, EOS]], [[BOS, *target]]).softmax(1) for model in models]
        mean = torch.stack(each).mean(dim=0)[range(len(target) + 1), [*target, EOS]]
        assert value == pytest.approx(mean.log().sum().item(), abs=1e-3)


def test_an_ensemble_searches_its_members_mean_probability(small_data):
    models = [lively_model(VOCAB_SIZE, seed) for seed in (0, 1)]
    vocabulary, tokens, total = Vocabulary.load(small_data), [], 0.0
    [source] = vocabulary.encode(["The dog sleeps."])
    while tokens[-1:] != [EOS]:
        each = [logits(m, [[*source, EOS]], [[BOS, *tokens]])[-1].softmax(0) for m in models]
        mean, first = (sum(each) / 2).detach(), EOS if tokens else EOS + 1
        tokens.append(EOS if len(tokens) == len(source) else first + int(mean[first:].argmax()))
        total += mean[tokens[-1]].log().item()
    options = {"beam_size": 1, "extra_length": 0}
    [[found]] = translator_of(small_data, *models).stream(["The dog sleeps."], **options)
    assert found.text == vocabulary.decode(tokens[:-1])
    assert found.log_probability == pytest.approx(total, abs=1e-4)
