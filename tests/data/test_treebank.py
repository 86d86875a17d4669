import gzip
from itertools import islice

import pytest
from hypothesis import given
from hypothesis import strategies as st

from aiayn.base import paths
from aiayn.base.errors import UserError
from aiayn.corpus.settings import SPLITS, CorpusSettings
from aiayn.corpus.trees import parse_tree
from aiayn.data.settings import SubwordSettings
from aiayn.data.treebank import (
    Symbols,
    Treebank,
    TreesOver,
    prepare_treebank,
    stored_trees,
    symbols_of,
    to_sequence,
)
from aiayn.data.vocabulary import EOS, Vocabulary
from aiayn.decoding.batch import search_batch
from aiayn.decoding.search import BeamOptions
from aiayn.experiment.presets import preset_values
from aiayn.experiment.resolve import resolve
from aiayn.experiment.tasks import task_files
from small import lively_model

TEXT = "(S (NP (DT The) (NN dog)) (VP (VBZ sees) (NP (PRP it))) (. .))"
TREE = parse_tree(TEXT)


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    folder, limits = tmp_path_factory.mktemp("trees"), CorpusSettings(train_limit=200, eval_limit=5)
    prepare_treebank(Treebank("demo", {}), limits, SubwordSettings(400), folder, folder)
    trees = stored_trees(folder, "train")
    assert trees == list(islice(Treebank("demo", {}).read("train", ()), 200))
    return trees, Symbols(symbols_of(trees), Vocabulary.load(folder))


def replayed(tree, symbols):
    allowed = TreesOver(tree.words, symbols)
    state, [tokens] = allowed.start(), symbols.vocabulary.encode([to_sequence(tree)])
    for token in tokens:
        assert token in allowed.allowed(state)
        state = allowed.advance(state, token)
    assert allowed.allowed(state) == [EOS]
    return allowed.tree_of(tokens)


def require_well_formed(tree, words):
    assert parse_tree(str(tree)).without(["TOP"]) == tree
    assert (tree.words, tree.brackets[0][1:]) == (words, (0, len(words)))


def test_each_word_comes_before_the_brackets_that_precede_its_tag():
    expected = "The (S (NP @DT dog @NN sees )NP (VP @VBZ it (NP @PRP . )NP )VP @. </> )S"
    assert (to_sequence(TREE), str(TREE)) == (expected, f"(TOP {TEXT})")


def test_every_training_tree_is_allowed_and_comes_back(prepared):
    trees, symbols = prepared
    assert [replayed(tree, symbols) for tree in trees] == trees


@given(
    words=st.lists(st.sampled_from(["dog", "@NN", "</>", "猫"]), min_size=1), chance=st.randoms()
)
def test_whatever_is_allowed_is_a_tree_over_the_words(prepared, words, chance):
    allowed, tokens = TreesOver(words, prepared[1]), []
    state = allowed.start()
    while (token := chance.choice(allowed.allowed(state))) != EOS:
        state = allowed.advance(state, token)
        tokens.append(token)
    assert len(tokens) <= allowed.limit
    require_well_formed(allowed.tree_of(tokens), words)


@pytest.mark.parametrize("beams", [1, 3])
def test_even_an_untrained_model_writes_trees(prepared, beams):
    trees, symbols = prepared[0][:4], prepared[1]
    allowed = [TreesOver(tree.words, symbols) for tree in trees]
    sources = [[*one, EOS] for one in symbols.vocabulary.encode([" ".join(t.words) for t in trees])]
    limits = [one.limit for one in allowed]
    found = search_batch([lively_model(400)], sources, limits, BeamOptions(beams, 0.6), allowed)
    for tree, one, [best] in zip(trees, allowed, found, strict=True):
        require_well_formed(one.tree_of(best.tokens), tree.words)


@pytest.mark.slow
def test_the_samples_splits_hold_all_its_trees_without_traces(test_data, monkeypatch):
    monkeypatch.setenv("AIAYN_MIRROR", str(test_data / "mirror"))
    trees = [tree for split in SPLITS for tree in Treebank("sample", {}).read(split, ())]
    assert len(trees) == 3_914
    assert not any("-" in bracket.label for tree in trees for bracket in tree.brackets)
    assert not any("-NONE-" in tree.tags for tree in trees)
    vocabulary = Vocabulary.learn(map(to_sequence, trees), 1_000, symbols_of(trees))
    symbols = Symbols(symbols_of(trees), vocabulary)
    assert [replayed(tree, symbols) for tree in trees] == trees


def licensed(folder):
    params = preset_values("paper")
    params["studies"]["treebank_folder"] = folder and str(folder)
    return task_files(resolve(params))[paths.config("studies", "trees")]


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
