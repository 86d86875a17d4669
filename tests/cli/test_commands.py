"""The commands as a shell meets them."""

import json
import os
import pty
import re
import subprocess
import sys

import pytest
import torch

from aiayn import Translator
from project import INPUTS, STORED_MODEL, Project

SENTENCES = ["The dog sees a small child.", "The woman finds the red house."]


@pytest.fixture
def here(tmp_path):
    return Project(tmp_path)


@pytest.fixture(scope="module")
def translations():
    return Translator.load(STORED_MODEL).translate(SENTENCES)


def test_help_loads_no_heavy_library(here):
    commands = re.findall(r"^    (\w+)", here.command("--help").stdout, re.MULTILINE)
    assert {"translate", "likelihood", "score", "attention", "export", "init"} < set(commands)
    for command in commands:
        done = here.command(command, "--help", PYTHONPROFILEIMPORTTIME="1")
        assert f"usage: aiayn {command}" in done.stdout
        assert not re.search(r"\b(torch|numpy|dvc|mlflow|pandas|pydantic)\b", done.stderr)


def test_one_line_out_for_each_line_in_from_stdin_and_files(here, translations):
    (here.root / "empty").touch()
    (here.root / "saved").write_bytes(f"{SENTENCES[1]}\r\n".encode("utf-16"))
    text = f"{SENTENCES[0]}\n\n   \n{SENTENCES[1]}".replace("dog ", "dog\u2028")
    done = here.command("translate", STORED_MODEL, "-", "empty", "saved", stdin=text, LC_ALL="C")
    first, second = translations
    assert (done.stdout, done.stderr) == (f"{first}\n\n\n{second}\n{second}\n", "")


def test_a_paragraph_is_split_unless_that_is_turned_off(here, translations):
    text = f"  - {' '.join(SENTENCES)}\n\n"
    for option in ([], ["--split-sentences"]):
        done = here.command("translate", STORED_MODEL, *option, stdin=text)
        assert (done.stdout, done.stderr) == (f"  - {' '.join(translations)}\n\n", "")
    found = Translator.load(STORED_MODEL).translate([" ".join(SENTENCES), "\n".join(SENTENCES)])
    assert found == [" ".join(translations), "\n".join(translations)]
    whole = here.command("translate", STORED_MODEL, "--no-split-sentences", stdin=text).stdout
    assert whole.count(".") == 1


def test_cr_ends_the_lines_of_a_file_without_lf(here):
    assert len(here.command("translate", STORED_MODEL, INPUTS / "cr.en").stdout.splitlines()) == 6


def test_a_terminal_gets_each_answer_before_the_next_line(here, translations):
    keyboard, terminal = pty.openpty()
    command = ["aiayn", "translate", STORED_MODEL]
    with subprocess.Popen(
        command, env=here.environment(), stdin=terminal, stdout=subprocess.PIPE, encoding="utf-8"
    ) as process:
        for sentence, translation in zip(SENTENCES, translations, strict=True):
            os.write(keyboard, f"{sentence}\n".encode())
            assert process.stdout.readline() == f"{translation}\n"
        os.write(keyboard, b"\x04")
        assert process.wait(60) == 0


def test_endless_input_into_a_closed_pipe_ends_quietly(here, translations):
    script = f'yes "{SENTENCES[0]}" | aiayn translate "$0" --beam-size 4 | head -n 1'
    assert here.run("sh", "-c", script, str(STORED_MODEL)) == f"{translations[0]}\n"


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")
def test_int8_gives_what_the_translator_does_with_it(here):
    done = here.command("translate", STORED_MODEL, "--int8", "--n-best", 1, stdin=SENTENCES[0])
    [found] = json.loads(done.stdout)["translations"]
    [[fp32]], [[int8]] = (
        Translator.load(STORED_MODEL, int8=int8).stream(SENTENCES[:1]) for int8 in (False, True)
    )
    assert (found["text"], done.stderr) == (int8.text, "")
    assert abs(found["score"] - int8.score) < abs(found["score"] - fp32.score)


def test_the_n_best_are_ranked_and_likelihood_agrees_with_their_scores(here, translations):
    options = ["--n-best", 3, "--alpha", 0.6, "--ensemble", STORED_MODEL]
    lines = here.command("translate", STORED_MODEL, *options, stdin=f"{SENTENCES[0]}\n\n").stdout
    found, blank = (json.loads(line)["translations"] for line in lines.splitlines())
    assert (found[0]["text"], blank[0]["text"]) == (translations[0], "")
    assert len({one["text"] for one in found}) == 3
    assert found == sorted(found, key=lambda one: -one["score"])

    (here.root / "target").write_text(found[0]["text"])
    done = here.command("likelihood", STORED_MODEL, "-", "target", "--json", stdin=SENTENCES[0])
    forced = json.loads(done.stdout)
    assert forced["log_probability"] == pytest.approx(found[0]["log_probability"], abs=1e-4)
    penalty = ((5 + forced["tokens"]) / 6) ** 0.6
    assert found[0]["score"] == pytest.approx(forced["log_probability"] / penalty, abs=1e-4)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["translate", STORED_MODEL, "--beam-size", "0"], "--beam-size is 0"),
        (["translate", STORED_MODEL, "--n-best", "5"], "--n-best is 5, but"),
        (
            ["translate", STORED_MODEL, "--beam-size", "1000", "--extra-length", "1000"],
            "--beam-size is 1,000, and for an output",
        ),
        (["translate", STORED_MODEL, "missing"], "missing is not a file"),
        (["translate", "missing"], "missing has no config.json"),
        (["likelihood", STORED_MODEL, "one", "two"], "one has 1 lines but two has 2"),
        (["score", "one", "--reference", "two", "--language", "de"], "one has 1 lines but two"),
        (["attention", STORED_MODEL, "A dog.", "-o", "a.pdf"], "must end in .html, .svg or .png"),
        (["export", STORED_MODEL, "--format", "transformers", "-o", "."], "not an empty folder"),
        (["init", "one/two"], "Not a directory"),
    ],
)
def test_a_mistake_gets_one_message_and_status_2(here, arguments, message):
    (here.root / "one").write_text("a\n")
    (here.root / "two").write_text("a\nb\n")
    [line] = here.command(*arguments, status=2).stderr.splitlines()
    assert message in line


def test_score_gives_the_known_figures_and_sacrebleus_own_p_value(test_data):
    folder, files = Project(test_data / "scoring"), ["uedin.de", "eubridge.de"]
    done = folder.command(
        "score", "--reference", "reference.de", "--language", "de", "--json", *files
    )
    first, second = json.loads(done.stdout)
    kinds = ("sacrebleu", "chrf", "bleu_tokenized", "bleu_compound_split")
    assert [round(first[kind], 2) for kind in kinds] == [20.10, 53.38, 21.04, 21.62]
    assert [round(second[kind], 2) for kind in kinds] == [20.58, 53.68, 21.57, 22.10]
    command = [sys.executable, "-m", "sacrebleu", "reference.de", "--paired-bs", "-i", *files]
    theirs = json.loads(subprocess.check_output(command, cwd=folder.root))[1]["BLEU"]
    assert (first["p_value"], second["p_value"]) == (None, pytest.approx(theirs["p_value"]))
    assert second["p_value"] < 0.005


def test_an_output_does_not_differ_from_itself(here):
    (here.root / "a").write_text("Der Hund sieht ein Kind.\nDie Frau findet das Haus.\n")
    lines = here.command("score", "a", "a", "--reference", "a", "--language", "de").stdout
    assert lines.splitlines()[3].split() == ["a", *["100.00"] * 5, "0.00", "0.00", "1.0000"]
