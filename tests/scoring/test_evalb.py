import json
import re

import pytest

from aiayn.base.errors import UserError
from aiayn.corpus.encodings import DETECTED
from aiayn.corpus.trees import parse_tree, read_trees
from aiayn.scoring.evalb import COLLINS, read_rules, score_files, score_trees
from project import Project

GOLD = "(S (NP-SBJ (DT The) (NN café)) (VP (VBD shut) (PRT (RP down))) (. .))"
TEST = "(TOP (S (NP (DT The)) (NN café) (VP (VBD shut) (ADVP (RP down)) (. .))))"


def score(tmp_path, gold, test, encoding="utf-8"):
    for name, text in (("gold", gold), ("test", test)):
        (tmp_path / name).write_bytes(text.encode(encoding))
    return score_files(tmp_path / "gold", tmp_path / "test", COLLINS, DETECTED)


def test_the_command_reproduces_evalbs_sample(test_data):
    command = "score-trees sample.gld sample.tst --rules sample.prm --json"
    done = Project(test_data / "evalb").command(*command.split())
    scores = json.loads(done.stdout)
    assert [round(scores[key], 2) for key in ("recall", "precision", "f1")] == [87.76, 90.53, 89.12]
    assert "2 sentence(s) have no parse, and are left out: 11, 14." in done.stderr


def test_each_sentence_of_the_sample_gets_evalbs_figures(test_data):
    folder = test_data / "evalb"
    known = re.findall(
        r"^ +\d+ +\d+ +(\d) +(\S+) +(\S+)", (folder / "sample.rsl").read_text(), re.M
    )
    trees = read_trees(folder / "sample.gld"), read_trees(folder / "sample.tst")
    for gold, test, figures in zip(*trees, known, strict=True):
        s = score_trees([gold], [test], read_rules(folder / "sample.prm"))
        status = len(s["errors"]) + 2 * len(s["skipped"])
        assert (str(status), f"{s['recall']:.2f}", f"{s['precision']:.2f}") == figures
    assert read_rules(folder / "COLLINS.prm") == COLLINS


def test_the_collins_rules_pass_over_punctuation_and_take_prt_for_advp():
    assert score_trees([parse_tree(GOLD)], [parse_tree(TEST)])["f1"] == 75


@pytest.mark.parametrize(
    ("save", "encoding"),
    [
        (lambda text: text.replace("\n", "\r\n"), "utf-8-sig"),
        (lambda text: text.replace("\n", "\r"), "utf-8"),
        (lambda text: text.replace("\n", "\n\n") + "\n", "utf-16"),
        (lambda text: text.replace(" (VP", "\n\t(VP").rstrip(), "cp1252"),
        (lambda text: "*x* A notice (1990 *x*\n" + text.replace(")", " ) "), "utf-8"),
    ],
)
def test_trees_as_people_save_them(tmp_path, save, encoding):
    gold, test = f"{GOLD}\n" * 2, f"{TEST}\n{GOLD}\n"
    assert score(tmp_path, save(gold), test, encoding)["f1"] == 87.5
    assert score(tmp_path, gold, save(test), encoding)["f1"] == 87.5


def test_a_blank_last_line_is_a_failed_parse(tmp_path):
    assert score(tmp_path, f"{GOLD}\n" * 2, f"{TEST}\n\n")["skipped"] == [2]


@pytest.mark.parametrize(
    ("test", "message"),
    [
        (f"{TEST}\n", "test has 1 trees but .*gold has 2"),
        (f"{TEST}\n{TEST[:-1]}\n", "test, line 2: this tree lacks 1 closing"),
        (f"{TEST})\n{TEST}\n", "test, line 1: '.' closes nothing"),
        (f"{TEST}\nThe café shut down.\n", "test, line 2: 'The' is not a word with its tag"),
        ("(S (NN other))\n" * 2, "2 have other words"),
    ],
)
def test_faulty_trees_are_refused(tmp_path, test, message):
    with pytest.raises(UserError, match=message):
        score(tmp_path, f"{GOLD}\n" * 2, test)


@pytest.mark.parametrize("rule", ["EQ_LABEL A", "LABELED yes", "QUOTE_LABEL POS"])
def test_a_rule_that_is_not_understood_is_refused(tmp_path, rule):
    (tmp_path / "own.prm").write_text(f"# Mine\n{rule}\n")
    with pytest.raises(UserError, match=r"own\.prm, line 2"):
        read_rules(tmp_path / "own.prm")


def test_no_tree_is_too_deep():
    deep = parse_tree("(S " * 20_000 + "(NN word)" + ")" * 20_000)
    assert score_trees([deep], [parse_tree(str(deep))])["f1"] == 100


def test_deep_chains_over_one_word_match_by_their_labels():
    gold, test = (
        parse_tree(f"{start * 5_000}(T w){')' * 10_000}") for start in ("(A (B ", "(C (A ")
    )
    assert score_trees([gold], [test])["f1"] == 50
