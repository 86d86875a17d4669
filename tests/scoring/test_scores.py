from itertools import permutations

import pytest
from sacrebleu import corpus_bleu, corpus_chrf
from torch.utils.flop_counter import FlopCounterMode

from aiayn.base.errors import UserError
from aiayn.corpus.lines import read_lines
from aiayn.corpus.prepare import prepare_corpus, read_split, splits_to_test
from aiayn.corpus.settings import CorpusSettings
from aiayn.decoding.ensemble import Ensemble
from aiayn.decoding.sentences import translate_lines
from aiayn.scoring.metrics import count, paper_bleu
from aiayn.training.flops import training_flops
from small import logits, plain_model

KINDS = ("sacrebleu", "chrf", "bleu_tokenized", "bleu_compound_split")


def score(outputs, references, language):
    return count(outputs, [references], language).scores()


@pytest.mark.parametrize(
    ("output", "known", "papers_kind"),
    [
        ("uedin.de", (20.10, 53.38, 21.04, 21.62), 21.62),
        ("eubridge.de", (20.58, 53.68, 21.57, 22.10), 22.10),
        ("uedin.fr", (35.80, 62.57, 37.04, 37.65), 37.04),
    ],
)
def test_wmt14_submissions_get_their_known_scores(test_data, output, known, papers_kind):
    language = output[-2:]
    files = (test_data / "scoring" / name for name in (output, f"reference.{language}"))
    scores = score(*(list(read_lines(path)) for path in files), language)
    assert tuple(round(scores[kind], 2) for kind in KINDS) == known
    assert round(paper_bleu(scores, language), 2) == papers_kind
    assert scores["signature"].startswith("nrefs:1|case:mixed|eff:no|tok:13a|smooth:exp|version:")


def test_only_the_last_kind_of_bleu_gives_credit_for_half_a_compound():
    scores = score(["Das ist ein alter Mini-Bus hier."], ["Das ist ein alter Mini-Zug hier."], "de")
    assert scores["bleu_tokenized"] == pytest.approx(100 * (6 / 7 * 4 / 6 * 2 / 5 * 1 / 4) ** 0.25)
    expected = 100 * (8 / 9 * 6 / 8 * 4 / 7 * 3 / 6) ** 0.25
    assert scores["bleu_compound_split"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("language", "typographic", "plain"),
    [
        (
            "de",
            "Er sagt: „Das ist ein ‚Mini-Bus‘ hier.“",
            "Er sagt: \"Das ist ein 'Mini-Bus' hier.\"",
        ),
        ("fr", "L’homme dit “oui” à l’enfant.", "L'homme dit \"oui\" à l'enfant."),
    ],
)
def test_only_the_papers_kind_of_bleu_folds_typographic_quotes(language, typographic, plain):
    for output, reference in permutations([typographic, plain]):
        scores = score([output], [reference], language)
        assert paper_bleu(scores, language) == pytest.approx(100)
        assert scores["sacrebleu"] == corpus_bleu([output], [[reference]]).score < 100
        assert scores["chrf"] == corpus_chrf([output], [[reference]]).score < 100
        assert scores["wer"] > 0


def test_unequal_line_counts_are_refused():
    with pytest.raises(UserError, match="1 lines but the reference has 2"):
        score(["a"], ["a", "b"], "de")


def test_counted_flops_equal_torchs_counter():
    shape = {"h": 3, "d_k": 2, "d_v": 5}
    s, t = 8, 12  # Lengths that need no padding.
    model = plain_model(**shape)
    with FlopCounterMode(display=False) as counter:
        logits(model, [[5] * s] * 2, [[6] * t] * 2).sum().backward()
    seen = {"source": s, "target": t, "source_source": s * s, "target_target": t * t}
    seen = {key: 2 * value for key, value in (seen | {"source_target": s * t}).items()}
    assert training_flops(model, seen | {"pairs": 2}) == counter.get_total_flops()


@pytest.mark.slow
def test_the_released_multi30k_model_has_its_known_scores_on_each_test_set(
    test_data, tmp_path, monkeypatch
):
    monkeypatch.setenv("AIAYN_MIRROR", str(test_data / "mirror"))
    record = prepare_corpus("en-de", CorpusSettings("multi30k", train_limit=9), tmp_path, tmp_path)
    model, found = Ensemble.load([test_data / "models/multi30k-base-en-de"]), {}
    for split in splits_to_test(tmp_path, "en-de"):
        sources, references = zip(*read_split(tmp_path, "en-de", split), strict=True)
        outputs = [output.text for output in translate_lines(model, sources, model.search)]
        found[record["names"][split]] = score(outputs, references, "de")
    assert list(found) == ["test 2016", "test 2017", "test 2018"]
    assert [one["sacrebleu"] for one in found.values()] == pytest.approx(
        [34.83, 26.0, 23.4], abs=0.06
    )
    assert found["test 2016"]["bleu_lowercased"] == pytest.approx(35.14, abs=0.02)
