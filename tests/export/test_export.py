"""Exports, loaded by the real libraries."""

import json
import sys
from dataclasses import replace

import pytest
import sentencepiece
import torch

from aiayn import Translator
from aiayn.base.errors import UserError
from aiayn.corpus.lines import normalize, read_lines
from aiayn.data.vocabulary import Vocabulary
from aiayn.decoding.batch import forced_scores
from aiayn.decoding.ensemble import Ensemble
from aiayn.decoding.sentences import translate_lines
from aiayn.decoding.settings import SearchSettings
from aiayn.export.folder import export_model
from aiayn.models.folder import WEIGHTS, load_description, load_model, write_tensors
from aiayn.models.transformer import Transformer
from project import STORED_MODEL, Project

ODD = ["5 m² … ½ ß 猫🙂", "a </s> b <unk> c"]
FAST = {"norm": "pre", "positions": "rotary", "activation": "swiglu", "N": 3, "decoder_N": 2}
VARIANTS = {
    "learned": {"positions": "learned"},
    "fast": FAST,
    "gelu": {"activation": "gelu", "N": 2, "decoder_N": 1},
    "post-norm-rotary": {"positions": "rotary", "activation": "swiglu"},
    "pre-norm-no-positions": {"norm": "pre", "positions": "none"},
}


def untrained(folder, **changes):
    """The stored model's vocabulary, with another shape and no two weights alike."""
    description = load_description(STORED_MODEL)
    description = replace(description, settings=replace(description.settings, **changes))
    description.save(folder)
    torch.manual_seed(0)
    weights = Transformer(description.settings, len(description.vocabulary)).state_dict()
    write_tensors(folder / WEIGHTS, {k: v + 0.1 * torch.randn_like(v) for k, v in weights.items()})
    return folder


@pytest.fixture(params=["stored", *VARIANTS, "base-en-de", "big-en-de"])
def model(request, tmp_path):
    if request.param == "stored":
        return STORED_MODEL
    if request.param in VARIANTS:
        return untrained(tmp_path / "model", **VARIANTS[request.param])
    return request.getfixturevalue("finished").root / "work/models" / request.param


@pytest.fixture(scope="module")
def text(small_corpus):
    return [list(read_lines(small_corpus / f"dev.{side}"))[:12] + ODD for side in ("en", "de")]


def greedy(model, sources):
    """Our search's outputs, each with the number of tokens at which it is stopped."""
    limits = [len(tokens) + 5 for tokens in load_description(model).vocabulary.encode(sources)]
    outputs = translate_lines(Ensemble.load([model]), sources, SearchSettings(1, extra_length=5))
    return [output.text for output in outputs], limits


@pytest.mark.slow
@pytest.mark.parametrize("model", ["stored", "gelu", "base-en-de", "big-en-de"], indirect=True)
def test_transformers_agrees(model, text, tmp_path):
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

    export_model(model, "transformers", out := tmp_path / "out")
    tokenizer = AutoTokenizer.from_pretrained(out, trust_remote_code=False)
    theirs, loading = AutoModelForSeq2SeqLM.from_pretrained(out, output_loading_info=True)
    assert not any(loading.values())
    sources, targets = text
    batch = tokenizer(sources, text_target=targets, padding=True, return_tensors="pt")
    scores = theirs(**batch).logits.log_softmax(2).gather(2, batch["labels"][..., None])[..., 0]
    found = (scores * (batch["labels"] != tokenizer.pad_token_id)).sum(dim=1).tolist()
    assert found == pytest.approx(Translator.load(model).log_probabilities(*text), abs=1e-3)
    for source, ours, limit in zip(sources, *greedy(model, sources), strict=True):
        inputs = tokenizer(source, return_tensors="pt")
        [tokens] = theirs.generate(**inputs, num_beams=1, max_length=limit + 1)
        assert " ".join(tokenizer.decode(tokens, skip_special_tokens=True).split()) == ours


@pytest.mark.slow
def test_ctranslate2_agrees(model, text, tmp_path):
    import ctranslate2

    export_model(model, "ctranslate2", out := tmp_path / "out")
    subwords = sentencepiece.SentencePieceProcessor(str(out / "sentencepiece.model"))
    theirs = ctranslate2.Translator(str(out), intra_threads=1)
    sources, targets = (subwords.encode(side, out_type=str) for side in text)
    found = [sum(result.log_probs) for result in theirs.score_batch(sources, targets)]
    assert found == pytest.approx(Translator.load(model).log_probabilities(*text), abs=1e-3)
    options = {"beam_size": 1, "suppress_sequences": [["<unk>"], ["<s>"]]}
    for source, ours, limit in zip(sources, *greedy(model, text[0]), strict=True):
        [result] = theirs.translate_batch([source], max_decoding_length=limit, **options)
        assert " ".join(subwords.decode(result.hypotheses[0]).split()) == ours


@pytest.mark.slow
def test_ctranslate2s_beam_search_scores_a_rotary_model_as_we_do(text, tmp_path):
    """In a batch, where it pads sources, and reorders keys that are already turned."""
    import ctranslate2

    export_model(untrained(tmp_path / "model", **FAST), "ctranslate2", out := tmp_path / "out")
    model, about = load_model(tmp_path / "model")
    tokens = about.vocabulary.tokens()
    sources = about.vocabulary.encode(text[0])
    results = ctranslate2.Translator(str(out), intra_threads=1).translate_batch(
        [[tokens[token] for token in source] for source in sources],
        beam_size=4,
        length_penalty=0,
        max_decoding_length=20,
        min_decoding_length=0,  # It would ban EOS before the softmax.
        return_end_token=True,
        return_scores=True,
    )
    for source, result in zip(sources, results, strict=True):
        target = [*map(tokens.index, result.hypotheses[0])]
        ours = forced_scores(model, [source], [target])[:-1].sum().item()
        assert result.scores[0] == pytest.approx(ours, abs=1e-3)


@pytest.mark.slow
def test_int8_is_smaller_and_near(text, tmp_path):
    import ctranslate2

    here = Project(tmp_path)
    here.command("export", STORED_MODEL, "--format", "ctranslate2", "-o", "fp32")
    done = here.command("export", STORED_MODEL, "--format", "ctranslate2", "--int8", "-o", "int8")
    assert "output can differ" in done.stderr
    sizes = [(tmp_path / name / "model.bin").stat().st_size for name in ("fp32", "int8")]
    assert sizes[1] < 0.6 * sizes[0]
    theirs = ctranslate2.Translator(str(tmp_path / "int8"), intra_threads=1)
    assert theirs.compute_type.startswith("int8")
    subwords = sentencepiece.SentencePieceProcessor(str(tmp_path / "int8/sentencepiece.model"))
    assert theirs.translate_batch([subwords.encode(text[0][0], out_type=str)])[0].hypotheses[0]
    # Its int8 arithmetic depends on the processor, so the stored weights are judged in fp32.
    theirs = ctranslate2.Translator(str(tmp_path / "int8"), compute_type="float32", intra_threads=1)
    results = theirs.score_batch(*(subwords.encode(side, out_type=str) for side in text))
    ours = Translator.load(STORED_MODEL).log_probabilities(*text)
    assert [sum(result.log_probs) for result in results] == pytest.approx(ours, rel=0.05, abs=0.3)


@pytest.mark.parametrize("target", ["ctranslate2", "transformers"])
def test_a_shape_that_the_target_cannot_hold_is_refused(tmp_path, target):
    with pytest.raises(UserError, match=r"h·d_k = 4 .* both are d_model"):
        export_model(untrained(tmp_path / "model", h=4, d_k=1), target, tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("target", "changes", "message"),
    [
        ("ctranslate2", {"window": 3}, "window: 3, which .* `aiayn translate`"),
        ("ctranslate2", {"attention": "dot"}, "attention: dot, which .* `aiayn translate`"),
        ("transformers", FAST, "norm: pre, which .* `--format ctranslate2`"),
        ("transformers", FAST | {"window": 3}, "norm: pre, which .* `aiayn translate`"),
        ("transformers", {"positions": "learned"}, "positions: learned, .* `--format ctranslate2`"),
    ],
)
def test_a_refusal_names_the_setting_and_what_takes_it(tmp_path, target, changes, message):
    with pytest.raises(UserError, match=f"has {message}"):
        export_model(untrained(tmp_path / "model", **changes), target, tmp_path / "out")


def test_a_missing_library_is_named_and_leaves_the_way_free(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "ctranslate2.specs", None)
    with pytest.raises(UserError, match="pip install ctranslate2"):
        export_model(STORED_MODEL, "ctranslate2", tmp_path / "out")
    export_model(STORED_MODEL, "transformers", tmp_path / "out")


@pytest.mark.parametrize(
    ("target", "name"), [("ctranslate2", "sentencepiece.model"), ("transformers", "source.spm")]
)
def test_an_exports_vocabulary_normalises_as_we_do(target, name, tmp_path):
    lines = [
        "\ufeffThe dog\tsleeps.\r\n",
        " Ma\u0308dchen\xa0\u2028\u1112\u1161\u11ab \u212b\n",
        *ODD,
    ]
    export_model(STORED_MODEL, target, tmp_path)
    theirs = sentencepiece.SentencePieceProcessor(str(tmp_path / name))
    assert theirs.encode(lines) == Vocabulary.load(STORED_MODEL).encode([*map(normalize, lines)])


@pytest.mark.slow
def test_exports_carry_the_folders_decoding_settings(tmp_path):
    import ctranslate2
    from transformers import AutoTokenizer, GenerationConfig

    folder, decode = (
        untrained(tmp_path / "model"),
        {"beam_size": 7, "alpha": 1, "extra_length": 300},
    )
    replace(about := load_description(folder), decode=decode).save(folder)
    expected = [7, 1, about.settings.max_positions + 300]
    export_model(folder, "transformers", out := tmp_path / "transformers")
    config, tokenizer = GenerationConfig.from_pretrained(out), AutoTokenizer.from_pretrained(out)
    assert [config.num_beams, config.length_penalty, config.max_length] == expected
    assert tokenizer("A\tdog.\n") == tokenizer("A dog.")
    export_model(folder, "ctranslate2", out := tmp_path / "ctranslate2")
    options = json.loads((out / "options.json").read_text())
    assert [options[k] for k in ("beam_size", "length_penalty", "max_decoding_length")] == expected
    assert ctranslate2.Translator(str(out)).translate_batch([["▁A"]], **options)[0].hypotheses
