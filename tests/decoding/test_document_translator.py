"""Which hypothesis wins, how long it may be, and what is said about it."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace

import pytest
import torch

from aiayn import Translator, UserError
from aiayn.data.text_stats import TextStats
from aiayn.data.vocabulary import EOS, Vocabulary
from aiayn.decoding.ensemble import Ensemble
from aiayn.decoding.sentences import translate_lines
from aiayn.decoding.settings import SearchSettings
from aiayn.models.protocol import Seq2Seq
from project import STORED_MODEL, Project
from small import SHAPE

VOCABULARY = Vocabulary.load(STORED_MODEL)


class Scripted(Seq2Seq):
    """Gives each source the targets in `script`, by their odds. It copies any other source."""

    def __init__(self, script, max_positions):
        super().__init__()
        self.script, self.settings = script, replace(SHAPE, max_positions=max_positions)
        self.unused = torch.nn.Parameter(torch.zeros(1))

    def forward(self, source, target):
        rows, sides = [], (side.tokens.split(side.lengths.tolist()) for side in (source, target))
        for read, written in zip(*sides, strict=True):
            text, written = VOCABULARY.decode(read[:-1].tolist()), written[1:].tolist()
            odds = torch.full((len(written) + 1, len(VOCABULARY)), 1e-30)
            for answer, share in self.script.get(text, {text: 1}).items():
                tokens = [*VOCABULARY.encode([answer])[0], EOS]
                for place, token in enumerate(tokens[: len(odds)]):
                    odds[place, token] += share * (tokens[:place] == written[:place])
            odds[odds.amax(dim=1) < 1e-20, EOS] = 1
            rows.append(odds.log())
        return torch.cat(rows)


def scripted(script, pair="en-de", max_positions=128, **stats):
    return Ensemble(
        [Scripted(script, max_positions)], VOCABULARY, pair, text_stats=TextStats(**stats)
    )


def translate(ensemble, line, **options):
    [translation] = Translator(ensemble).translate([line], **options)
    return translation


def test_a_hypothesis_that_ended_wins_over_a_cut_one_but_not_in_the_papers_search(capsys):
    model = scripted({"A dog.": {" ".join(["Hund"] * 8): 0.9, "Ein Hund.": 0.1}})
    search = SearchSettings(extra_length=8 - len(VOCABULARY.encode(["A dog."])[0]))
    assert translate(model, "A dog.", extra_length=search.extra_length) == "Ein Hund."
    assert capsys.readouterr().err == ""
    [papers] = translate_lines(model, ["A dog."], search)
    assert (papers.text, papers.cut) == (" ".join(["Hund"] * 8), True)


def test_a_cut_output_is_marked_and_gets_a_warning_with_its_line(capsys):
    translator = Translator(scripted({"A dog.": {"Hund " * 30: 1}}))
    found = translator.stream(["A cat.", "", "A dog."], beam_size=1, extra_length=2)
    assert [best.cut for [best] in found] == [False, False, True]
    [warning] = capsys.readouterr().err.splitlines()
    assert "line 3 reached the length limit" in warning


@pytest.mark.parametrize(("ratio", "whole"), [(1.2, False), (8, True)])
def test_the_limit_follows_the_training_texts_lengths(ratio, whole):
    source, target = "The dog sees a small child.", "Собака видит маленького ребёнка в саду."
    model = scripted({source: {target: 1}}, length_ratio=ratio)
    assert (translate(model, source, beam_size=1) == target) == whole


@pytest.mark.parametrize(
    ("source", "likeliest", "expected"),
    [
        ("The dog is 58.", "Der Hund ist 508.", "Der Hund ist 58."),
        ("The dog is 58.", "Der Hund ist 5 58.", "Der Hund ist 58."),
        ("The dog is 58.", "Der Hund ist ein Hund.", "Der Hund ist 58."),
        ("The dog is 7.", "Der Hund ist 50.", "Der Hund ist 7."),
        ("The dog is 007.", "Der Hund ist 7.", "Der Hund ist 007."),
        ("The dog is 1,250.5.", "Der Hund ist 1.250,5.", "Der Hund ist 1.250,5."),
    ],
)
def test_a_hypothesis_that_keeps_the_numbers_wins(source, likeliest, expected, capsys):
    model = scripted({source: {source.replace("The dog is", "Der Hund ist"): 0.1, likeliest: 0.9}})
    assert translate(model, source) == expected
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize(("likewise", "expected"), [("seven", "sieben"), ("8", "7")])
def test_a_small_number_may_become_a_word_that_no_other_number_gives(likewise, expected, capsys):
    script = {f"The dog is {age}.": {"Der Hund ist sieben.": 1} for age in ("7", likewise)}
    script["The dog is."] = {"Der Hund ist.": 1}
    assert translate(scripted(script), "The dog is 7.") == f"Der Hund ist {expected}."
    assert ("has numbers" in capsys.readouterr().err) == (expected == "7")


def test_a_number_that_is_made_up_where_the_real_one_was_taken_out_goes():
    script = {text: {"Der Hund ist 5.": 1} for text in ("The dog is 4711.", "The dog is.")}
    assert translate(scripted(script), "The dog is 4711.", beam_size=1) == "Der Hund ist 4711."


@pytest.mark.parametrize("others", [0, 40])  # Among many, its fallback is searched ahead.
def test_numbers_that_no_hypothesis_keeps_are_put_in_with_a_warning(others, capsys):
    script = {"The dog is 4711.": {"Der Hund ist 1011.": 1}, "The dog is.": {"Der Hund ist.": 1}}
    found = Translator(scripted(script)).translate(["The dog is 4711.", *["A"] * others])
    assert found[0] == "Der Hund ist 4711."
    [warning] = capsys.readouterr().err.splitlines()
    assert "line 1 has numbers that the model does not keep" in warning


def test_a_model_that_learnt_to_change_numbers_may():
    script = {"1987": {"neunzehn": 1}, "The dog is 58.": {"Der Hund ist alt.": 1}}
    found = Translator(scripted(script, numbers_kept=0.1)).translate(script)
    assert found == ["neunzehn", "Der Hund ist alt."]
    assert translate(scripted(script), "1987") == "1987"


@pytest.mark.parametrize(
    ("with_span", "expected"),
    [
        ("Auf www.dog.org ist er.", "Auf www.dog.org ist er."),
        ("Er ist.", "Er ist auf www.dog.org."),
    ],
)
def test_a_model_places_a_span_itself_only_if_it_keeps_it(with_span, expected):
    script = {"He is at www.dog.org.": {with_span: 1}, "He is at.": {"Er ist auf.": 1}}
    assert translate(scripted(script), "He is at www.dog.org.") == expected


@pytest.mark.parametrize(
    ("stats", "option", "splits"),
    [
        ({}, None, True),
        ({}, False, False),
        ({"paragraphs": 0.9}, None, False),
        ({"paragraphs": 0.9}, True, True),
        ({"prose": 0.1}, None, False),
        ({"prose": 0.1}, True, True),
    ],
)
def test_the_training_text_decides_on_splitting_unless_the_user_does(stats, option, splits):
    model = scripted({"A dog. A cat.": {"Beide.": 1}}, **stats)
    found = translate(model, "A dog. A cat.", split_sentences=option)
    assert found == ("A dog. A cat." if splits else "Beide.")


def test_a_model_of_text_that_is_not_prose_gets_its_lines_as_they_are():
    lines = ["- 3 + 4", "GET THE <b> 猫"]
    model = scripted({line: {"ja": 1} for line in lines}, prose=0)
    assert Translator(model).translate(lines) == ["ja", "ja"]


@pytest.mark.parametrize(
    ("pair", "scripts", "expected"),
    [
        ("en-de", None, "кот"),
        ("ru-de", {}, "кот"),
        ("ru-de", {"CYRILLIC": 0.8}, "Katze"),
        ("ru-de", None, "Katze"),
    ],
)
def test_a_script_that_was_learnt_in_bytes_is_translated(pair, scripts, expected):
    model = scripted({"кот": {"Katze": 1}}, pair, byte_scripts=scripts)
    assert translate(model, "кот") == expected


@pytest.mark.parametrize("line", ["The dog. The dog.", "dog " * 8])
def test_no_space_stands_between_the_parts_of_a_chinese_output(line):
    script = {text: {"狗": 1} for text in ("The dog.", "dog dog dog dog")}
    model = scripted(script, "en-zh", max_positions=5)
    assert translate(model, line) == "狗狗"


def test_the_folders_decoding_settings_are_the_defaults(tmp_path):
    folder, lines = shutil.copytree(STORED_MODEL.with_name("v3"), tmp_path / "m"), ["A dog sleeps."]
    own, papers = Translator.load(folder), Translator.load(STORED_MODEL.with_name("v2"))
    expected = list(papers.stream(lines, beam_size=3, alpha=0.8))
    assert list(own.stream(lines)) == expected != list(papers.stream(lines))
    assert list(own.stream(lines, beam_size=4, alpha=0.6)) == list(papers.stream(lines))
    done = Project(tmp_path).command("translate", folder, "--n-best", 1, stdin=lines[0])
    [found] = json.loads(done.stdout)["translations"]
    assert found["score"] == pytest.approx(expected[0][0].score, abs=1e-4)


@pytest.mark.parametrize(
    ("line", "extra_length", "cure"), [("A dog.", 1000, 19), ("dog " * 75, 50, 800)]
)
def test_a_search_that_would_take_minutes_or_gigabytes_is_refused(line, extra_length, cure):
    with pytest.raises(UserError, match=f"the limit is {cure}. Lower it"):
        translate(scripted({}), line, beam_size=1000, extra_length=extra_length)


@pytest.mark.slow
def test_a_forked_child_translates_after_its_parent_has_used_two_threads():
    program = f"""
import os, signal, torch
from aiayn import Translator
torch.set_num_threads(2)
translator = Translator.load({str(STORED_MODEL)!r})
def work():
    torch.ones(1_000_000).exp()  # large enough to be shared between threads
    return translator.translate(["The dog sees a small child."] * 1000)
expected = work()
if not os.fork():
    signal.alarm(60)
    os._exit(work() != expected)
assert (os.wait()[1], work()) == (0, expected)
"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
