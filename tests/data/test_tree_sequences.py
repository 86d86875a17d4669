import gzip
from itertools import islice

import pytest
from hypothesis import given
from hypothesis import strategies as st

from aiayn.base import paths
from aiayn.base.errors import UserError
from aiayn.corpus.settings import SPLITS, CorpusSettings
from aiayn.corpus.trees import parse_tree
from aiayn.data.subwords import SubwordSettings
from aiayn.data.tree_sequences import from_sequence, to_sequence
from aiayn.data.treebank import Treebank, prepare_treebank, stored_trees
from aiayn.data.vocabulary import Vocabulary
from aiayn.experiment.presets.apply import preset_values
from aiayn.pipeline.configure import resolve
from aiayn.scoring.evalb import score_trees
from aiayn.scoring.right_branching import right_branching

TEXT = "(S (NP (DT The) (NN dog)) (VP (VBZ sees) (NP (PRP it))) (. .))"
TREE, SEQUENCE = parse_tree(TEXT), "(S (NP @DT @NN )NP (VP @VBZ (NP @PRP )NP )VP @. )S"


def test_a_tree_comes_back_from_its_sequence_and_from_its_text():
    assert to_sequence(TREE) == SEQUENCE
    assert from_sequence(SEQUENCE, TREE) == (TREE, set())
    assert str(TREE) == f"(TOP {TEXT})"


@pytest.mark.parametrize(
    ("old", "new", "repair", "f1"),
    [
        (" )S", "", "unbalanced brackets", 100),
        (")S", ")S )S", "unbalanced brackets", 100),
        (")VP", ")PP", "unbalanced brackets", 100),
        ("@DT", "@DT dog", "stray tokens", 100),
        ("@DT", "@DT (PP )PP", "stray tokens", 100),
        ("@PRP", "@PRP @NN @NN", "too many words", 100),
        ("(NP @PRP )NP ", "", "too few words", 600 / 7),
    ],
)
def test_malformed_output_is_repaired_and_counted(old, new, repair, f1):
    tree, repairs = from_sequence(SEQUENCE.replace(old, new), TREE)
    assert (repairs, score_trees([TREE], [tree])["f1"]) == ({repair}, pytest.approx(f1))


@given(st.lists(st.sampled_from([*SEQUENCE.split(), "(", ")", "@", "(a)", "dog"]), max_size=30))
def test_any_output_becomes_a_tree_that_is_scored(tokens):
    tree, _ = from_sequence(" ".join(tokens), TREE)
    assert parse_tree(str(tree)).without(["TOP"]) == tree
    scores = score_trees([TREE], [tree])
    assert scores["skipped"] == scores["errors"] == []


def test_the_baseline_branches_right_with_the_commonest_labels():
    training = [parse_tree("(S (NP (PRP It)) (VP (VBZ sees) (NP (DT a) (NN dog))))")]
    [tree] = right_branching(training, [TREE])
    assert str(tree) == "(TOP (S (DT The) (VP (NN dog) (NP (VBZ sees) (PRP it)))))"


def test_each_bracket_and_tag_is_one_piece(tmp_path):
    limits = CorpusSettings(train_limit=200, eval_limit=5)
    prepare_treebank(Treebank("demo", {}), limits, SubwordSettings(400), tmp_path, tmp_path)
    vocabulary, trees = Vocabulary.load(tmp_path), stored_trees(tmp_path, "train")
    assert trees == list(islice(Treebank("demo", {}).read("train", ()), 200))
    for sequence in map(to_sequence, trees):
        [pieces] = vocabulary.encode([sequence])
        assert (len(pieces), vocabulary.decode(pieces)) == (len(sequence.split()), sequence)


@pytest.mark.slow
def test_the_samples_splits_hold_all_its_trees_without_traces(test_data, monkeypatch):
    monkeypatch.setenv("AIAYN_MIRROR", str(test_data / "mirror"))
    trees = [tree for split in SPLITS for tree in Treebank("sample", {}).read(split, ())]
    assert len(trees) == 3_914
    assert not any("-" in bracket.label for tree in trees for bracket in tree.brackets)
    assert not any("-NONE-" in tree.tags for tree in trees)
    assert all(from_sequence(to_sequence(tree), tree) == (tree, set()) for tree in trees)


def licensed(folder):
    params = preset_values("paper")
    params["studies"]["treebank_folder"] = folder and str(folder)
    return resolve(params)[paths.config("studies", "trees")]


def test_a_licensed_treebank_is_split_by_its_standard_sections(tmp_path):
    for section in range(25):
        text = f"\n( (S \n (NP-SBJ (-NONE- *) )\n (VP (VB w{section}) )))\n".encode()
        (folder := tmp_path / f"mrg/wsj/{section:02}").mkdir(parents=True)
        name, content = (".MRG", text) if section % 2 else (".mrg.gz", gzip.compress(text))
        (folder / f"WSJ_{section:02}01{name}").write_bytes(content)
    treebank = Treebank(**licensed(tmp_path)["treebank"])
    found = {split: [str(tree) for tree in treebank.read(split, ())] for split in SPLITS}
    trees = [f"(TOP (S (VP (VB w{section}))))" for section in range(25)]
    assert found == {"train": trees[2:22], "dev": [trees[22]], "test": [trees[23]]}
    (tmp_path / "mrg/wsj/23/WSJ_2301.MRG").unlink()
    with pytest.raises(UserError, match=r"studies\.treebank_folder has no files .* sections 23\."):
        licensed(tmp_path)


def test_without_a_licensed_treebank_the_paper_preset_says_so(capsys):
    assert "Set studies.treebank_folder" in licensed(None)["skipped"]
    assert "table4 is left out. It needs the Wall Street Journal" in capsys.readouterr().err
