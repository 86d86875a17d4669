import math
from functools import cache
from itertools import islice

import pytest

from aiayn.corpus.trees import Bracket, parse_tree
from aiayn.data.treebank import Treebank
from aiayn.scoring.pcfg import Pcfg

TREES = list(islice(Treebank("demo", {}).read("train", ()), 300))


@pytest.mark.parametrize("tree", [t for t in TREES if len(t.words) < 9][:4], ids=str)
def test_the_chart_holds_the_best_of_all_derivations(tree):
    grammar = Pcfg(TREES)
    rules = list(zip(*grammar._binary[0].tolist(), grammar._binary[1].tolist(), strict=True))

    @cache
    def best(symbol, start, end):
        if end - start == 1:
            return float(grammar._word_scores(tree.words[start])[symbol])
        options = (
            log_p + best(left, start, cut) + best(right, cut, end)
            for parent, left, right, log_p in rules
            if parent == symbol
            for cut in range(start + 1, end)
        )
        return max(options, default=-math.inf)

    [found] = grammar._chart(tree.words)[n := len(tree.words)]
    assert found.max() > -math.inf
    assert found.tolist() == pytest.approx([best(s, 0, n) for s in range(len(found))], abs=1e-4)


def test_long_rules_and_chains_come_back_and_the_commoner_attachment_wins():
    high = "(S (NP (N he)) (VP (V sees) (NP (N it)) (PP (P with) (NP (N that)))) (. .))"
    low = "(S (NP (N he)) (VP (V sees) (NP (NP (N it)) (PP (P with) (NP (N that))))) (. .))"
    chain = parse_tree("(S (VP (V go) (ADVP (R away))))")
    for often, seldom in ((high, low), (low, high)):
        grammar = Pcfg([*[parse_tree(often)] * 5, parse_tree(seldom), chain])
        for tree in (parse_tree(often), chain):
            assert grammar.parse(tree.words) == tree.brackets


def test_a_sentence_without_a_derivation_is_one_phrase():
    grammar = Pcfg([parse_tree("(S (NP (N he)) (VP (V sleeps)))")])
    assert grammar.parse(["a", "b", "c"]) == [Bracket("S", 0, 3)]
