"""Shifted, swapped and processed text is noticed, and good corpora pass."""

import random
import re
from collections import Counter

import pytest

from aiayn.base.errors import UserError
from aiayn.corpus.prepare import read_split, user_pairs
from aiayn.corpus.settings import CorpusSettings
from project import INPUTS, Project


def read(files, pair="en-de", **settings):
    settings = CorpusSettings("files", train_files=tuple(map(str, files)), **settings)
    return list(user_pairs(pair, settings, "train", Counter()))


def table(folder, pairs):
    (folder / "a.tsv").write_text("".join(f"{source}\t{target}\n" for source, target in pairs))
    return [folder / "a.tsv"]


def test_shifted_files_are_refused_with_the_place_unless_overruled():
    command = ["corpus", "shifted.en", "shifted.de", "--pair", "en-de"]
    refused = Project(INPUTS).command(*command, status=2)
    assert re.search(r"from about line 21\..* 1 line.*data\.check_alignment", refused.stderr)
    assert not refused.stdout
    assert Project(INPUTS).command(*command, "--no-check-alignment").stdout.count("\n") == 100


@pytest.mark.parametrize("offset", [1, 3, -2, 25])
def test_a_column_that_slips_for_a_stretch_of_a_long_table(tmp_path, small_corpus, offset):
    pairs = list(read_split(small_corpus, "en-de", "train")) * 15
    assert len(read(table(tmp_path, pairs))) == 3_000
    pairs[2_300:2_500] = [(pairs[n][0], pairs[n - offset][1]) for n in range(2_300, 2_500)]
    with pytest.raises(UserError, match=rf"stands {abs(offset)} pair") as raised:
        read(table(tmp_path, pairs))
    place = re.search(r"about pair 2,(\d+)", str(raised.value))[1]
    assert int(place) == pytest.approx(301, abs=10 + abs(offset))


def test_sides_that_have_nothing_to_do_with_each_other_are_refused(tmp_path, small_corpus):
    pairs = list(read_split(small_corpus, "en-de", "train")) * 3
    others = random.Random(1).sample(pairs, 300)
    pairs[300:] = [(own[0], other[1]) for own, other in zip(pairs[300:], others, strict=True)]
    with pytest.raises(UserError, match=r"from about pair 301, .*data\.check_alignment"):
        read(table(tmp_path, pairs))
    assert len(read(table(tmp_path, pairs), "question-answer")) == 600


def test_text_from_templates_is_not_taken_for_shifted():
    assert len(read([INPUTS / "near-duplicates.tsv"])) == 200


def test_swapped_files_are_refused():
    files = [INPUTS / "swapped.en", INPUTS / "swapped.ru"]
    with pytest.raises(UserError, match=r"swapped\.ru.*the sides are swapped"):
        read(files, "en-ru")
    assert len(read(files, "en-ru", check_alignment=False)) == 6


@pytest.mark.parametrize(
    ("pair", "source", "target"),
    [
        ("en-zh", "Open the PDF file.", "打开 PDF 文件。"),
        ("zh-ja", "孩子们在睡觉。", "子どもたちは寝ています。"),
        ("ar-ko", "الأطفال نائمون", "아이들이 자고 있다"),
    ],
)
def test_scripts_show_swapped_columns(tmp_path, pair, source, target):
    assert read(table(tmp_path, [(source, target)]), pair) == [(source, target)]
    with pytest.raises(UserError, match="swapped"):
        read(table(tmp_path, [(target, source)]), pair)


@pytest.mark.parametrize("pair", ["sr-en", "en-sr", "src-ru"])
def test_a_language_in_its_other_script_is_not_swapped(tmp_path, pair):
    assert read(table(tmp_path, [("Deca spavaju.", "The children sleep.")]), pair)


def test_processed_text_gets_one_warning(capsys):
    assert len(read([INPUTS / "moses.en", INPUTS / "moses.de"])) == 3
    assert capsys.readouterr().err.count("already processed") == 1


@pytest.mark.parametrize(
    ("source", "target", "warnings"),
    [
        ("It is a town .", "Es ist eine Stadt .", 1),
        ("▁It ▁is", "▁Es ▁ist", 1),
        ("Salt &amp; pepper", "Salz und Pfeffer", 1),
        ("R&D; me@example.org", "Und so weiter . . .", 0),
    ],
)
def test_other_marks_of_processing(tmp_path, capsys, source, target, warnings):
    read(table(tmp_path, [(source, target)]))
    assert capsys.readouterr().err.count("already processed") == warnings


@pytest.mark.slow
@pytest.mark.parametrize(
    ("pattern", "pair"),
    [
        ("bitext/europarl.*", "en-fr"),
        ("bitext/iwslt17.*", "en-de"),
        ("bitext/newstest2009.[de]?", "en-de"),
        ("newstest/sgm/*-deen-*", "en-de"),
        ("mafand/train.*", "en-sw"),
        ("mirror/multi30k/train.[de]*", "en-de"),
        ("g2p/*.tsv", "word-ipa"),
    ],
)
def test_real_corpora_pass_without_a_warning(test_data, capsys, pattern, pair):
    assert read(sorted(test_data.glob(pattern)), pair)
    assert "warning" not in capsys.readouterr().err
