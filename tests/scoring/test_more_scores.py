"""Scripts without spaces, several references, exact match and word error rate."""

import json
import random
import subprocess
import sys
from functools import cache

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sacremoses import MosesPunctNormalizer, MosesTokenizer

from aiayn.corpus.lines import read_lines
from aiayn.scoring import moses
from aiayn.scoring.metrics import LINES_AT_ONCE, count, paper_bleu
from project import INPUTS, Project


def lines(name):
    return list(read_lines(INPUTS / name))


@pytest.mark.parametrize(
    ("files", "language", "known"),
    [
        *(("th", code, 85.11) for code in ("th", "tha", "tha_Thai", "km", "Lao")),
        *(("zh", code, 79.92) for code in ("zh", "cmn_Hans", "yue", "zh_TW")),
    ],
)
def test_a_script_without_spaces_gets_its_tokeniser(files, language, known):
    found = count(lines(f"hyp.{files}"), [lines(f"ref.{files}")], language).scores()
    assert round(found["sacrebleu"], 2) == known


@pytest.mark.parametrize("language", ["zh", "ja"])
def test_a_perfect_translation_without_spaces_is_perfect_by_every_score(language):
    found = count(lines("ref.zh"), [lines("ref.zh")], language).scores()
    assert [paper_bleu(found, language), found["bleu_lowercased"]] == pytest.approx([100, 100])
    assert (found["exact_match"], found["wer"]) == (100, 0)


@pytest.mark.parametrize("tokenize", ["13a", "char"])
def test_several_references_and_a_tokeniser_give_what_sacrebleu_does(tokenize):
    options = f"--reference refA.de --reference refB.de --language de --tokenize {tokenize} --json"
    [found] = json.loads(Project(INPUTS).command("score", "hyp.de", *options.split()).stdout)
    theirs = f"-m sacrebleu refA.de refB.de -i hyp.de -m bleu chrf -b -w 4 -tok {tokenize}"
    known = json.loads(subprocess.check_output([sys.executable, *theirs.split()], cwd=INPUTS))
    assert [found["sacrebleu"], found["chrf"]] == pytest.approx(known, abs=1e-4)
    assert found["exact_match"] == pytest.approx(100 / 3)


def test_an_overlong_line_and_an_unknown_tokeniser_are_refused(tmp_path):
    (tmp_path / "a").write_text("word " * 198_000)
    command = ["score", "a", "--reference", "a", "--language", "de"]
    assert "line 1: longer than the limit" in Project(tmp_path).command(*command, status=2).stderr
    refused = Project(tmp_path).command(*command, "--tokenize", "chars", status=2)
    assert "--tokenize is 'chars'. Did you mean char?" in refused.stderr


def test_the_word_error_rate_is_edits_over_the_references_words():
    found = count(["a b c", "d", "e x f g"], [["a b c", "d e", "e y f"]], "ipa").scores()
    assert (found["exact_match"], found["wer"]) == pytest.approx((100 / 3, 100 * 3 / 8))


@given(*[st.lists(st.sampled_from(["a", "b", "ab"]), max_size=80)] * 2)
def test_the_word_error_rate_counts_the_edits_of_levenshteins_definition(a, b):
    @cache
    def distance(i, j):
        if not (i and j):
            return i + j
        replaced = distance(i - 1, j - 1) + (a[i - 1] != b[j - 1])
        return min(replaced, distance(i - 1, j) + 1, distance(i, j - 1) + 1)

    found = count([" ".join(a)], [[" ".join(b)]], "en").scores()["wer"]
    assert found == pytest.approx(100 * distance(len(a), len(b)) / max(len(b), 1))


@given(st.lists(st.sampled_from([*"aZé9.,\"'- \xa0", "Dr.", "No.", "z.B."])).map("".join))
def test_moses_rules_are_the_librarys(line):
    assert moses.tokenizer("de")(line) == MosesTokenizer("de").tokenize(line, return_str=True)
    assert moses.normalizer("de")(line) == MosesPunctNormalizer("de").normalize(line)


def test_an_overlong_word_is_one_token_and_its_neighbours_are_tokenised():
    word = "a," * moses.LONGEST_WORD
    assert moses.tokenizer("en")(f"Yes, {word} no.") == f"Yes , {word} no ."


@pytest.mark.parametrize("unit", [".", "DOT", "a. "])
def test_a_line_of_one_sign_is_scored(unit):
    line = f"It was the {unit * (99_000 // len(unit))} of it"
    assert count([line], [[line]], "de").scores()["bleu_lowercased"] == pytest.approx(100)


def test_several_batches_of_lines_have_the_figures_of_sacrebleus_command(tmp_path):
    chance = random.Random(0)
    words = [f"w{number}" for number in range(12)]
    text = [chance.choices(words, k=chance.randint(4, 12)) for _ in range(2 * LINES_AT_ONCE + 7)]
    for name in ("ref1", "ref2", "a", "b", "c"):
        changed = (" ".join(word for word in line if chance.random() < 0.7) for line in text)
        (tmp_path / name).write_text("".join(f"{line} .\n" for line in changed))
    options = ["--reference", "ref1", "--reference", "ref2", "--language", "en", "--json"]
    done = Project(tmp_path).command("score", "a", "b", "c", *options)
    command = [sys.executable, "-m", "sacrebleu", "ref1", "ref2", "-i"]
    known = subprocess.check_output([*command, "a", "b", "c", "--paired-bs"], cwd=tmp_path)
    for ours, theirs in zip(json.loads(done.stdout), json.loads(known), strict=True):
        options = [ours["output"], "-m", "chrf", "-b", "-w", "8"]
        chrf = subprocess.check_output([*command, *options], cwd=tmp_path)
        assert ours["sacrebleu"] == pytest.approx(theirs["BLEU"]["score"])
        assert ours["chrf"] == pytest.approx(float(chrf))
        assert ours["half_interval"] == pytest.approx(theirs["BLEU"]["ci"], abs=1e-4)
        assert ours["p_value"] == pytest.approx(theirs["BLEU"]["p_value"])
        assert ours["signature"].startswith("nrefs:2|")
    assert done.stderr.count("forgot to detokenize") == 3  # once for each output
