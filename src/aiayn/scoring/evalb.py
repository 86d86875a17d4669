"""Labelled recall, precision and F1, by the rules of Sekine and Collins's EVALB."""

from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import TypedDict

from aiayn.base.errors import UserError
from aiayn.corpus.encodings import Charset
from aiayn.corpus.lines import read_lines
from aiayn.corpus.streams import Source
from aiayn.corpus.trees import Tree, read_trees

Equals = set[frozenset[str]]
# How many values each key of a rules file takes. Those that `read_rules` ignores change no score.
_KEYS = {"LABELED": 1, "MAX_ERROR": 1, "DELETE_LABEL": 1, "EQ_LABEL": 2, "EQ_WORD": 2}
_KEYS |= {"DEBUG": 1, "CUTOFF_LEN": 1, "DELETE_LABEL_FOR_LENGTH": 1}


@dataclass
class Rules:
    deleted: set[str] = field(default_factory=set)
    equal_labels: Equals = field(default_factory=set)
    equal_words: Equals = field(default_factory=set)
    labelled: bool = True
    max_errors: int = 10


COLLINS = Rules({"TOP", "-NONE-", ",", ":", "``", "''", "."}, {frozenset(("ADVP", "PRT"))})


class BracketScores(TypedDict):
    recall: float
    precision: float
    f1: float
    sentences: int
    skipped: list[int]  # the numbers of those for which there is no parse
    errors: list[int]  # of those whose words are not the gold tree's


def read_rules(source: Source) -> Rules:
    rules = Rules()
    numbered = enumerate(read_lines(source), start=1)
    lines = [(number, line) for number, line in numbered if line and not line.startswith("#")]
    if not lines:
        raise UserError(f"{source} holds no rule. Name a file such as EVALB's COLLINS.prm.")
    for number, line in lines:
        key, *values = line.split()
        numeric = key in ("LABELED", "MAX_ERROR")
        if len(values) != _KEYS.get(key) or (numeric and not values[0].isdecimal()):
            raise UserError(
                f"{source}, line {number}: {line[:60]!r} is not a rule that is supported. "
                f"Those are {', '.join(_KEYS)}, with values as in EVALB's COLLINS.prm."
            )
        match key:
            case "LABELED":
                rules.labelled = int(values[0][:18]) != 0
            case "MAX_ERROR":
                rules.max_errors = int(values[0][:18])
            case "DELETE_LABEL":
                rules.deleted.add(values[0])
            case "EQ_LABEL":
                rules.equal_labels.add(frozenset(values))
            case "EQ_WORD":
                rules.equal_words.add(frozenset(values))
    return rules


def score_files(gold: Source, test: Source, rules: Rules, charset: Charset) -> BracketScores:
    """Where `test` has too few trees, its blank lines stand for the parses that failed."""
    gold_lines = read_trees(gold, charset)
    trees = [tree for tree in gold_lines if tree]
    test_lines = read_trees(test, charset)
    parsed = [tree for tree in test_lines if tree]
    if not trees:
        raise UserError(f"{gold} holds no tree. Name the gold trees first.")
    rows = list(zip_longest(gold_lines, test_lines))
    if len(parsed) == len(trees):
        scores = score_trees(trees, parsed, rules)
    elif not any(gold_lines[len(test_lines) :]) and all(tree or not parse for tree, parse in rows):
        scores = score_trees(trees, [parse for tree, parse in rows if tree], rules)
    else:
        raise UserError(
            f"{test} has {len(parsed):,} trees but {gold} has {len(trees):,}. Each must parse the "
            "same sentence as its counterpart; leave a blank line where the parser failed."
        )
    errors = scores["errors"]
    if len(errors) > rules.max_errors or len(errors) + len(scores["skipped"]) == len(trees):
        raise UserError(
            f"{test} cannot be scored: {len(scores['skipped']):,} sentence(s) have no parse, and "
            f"{len(errors):,} have other words than in {gold} (the limit is {rules.max_errors})"
            + (f", first sentence {errors[0]}" if errors else "")
            + ". Check their order, tokens and punctuation tags, or raise MAX_ERROR with --rules."
        )
    return scores


def score_trees(
    gold: Sequence[Tree], test: Sequence[Tree | None], rules: Rules = COLLINS
) -> BracketScores:
    """In percent. As in EVALB, sentences that are skipped or in error count for neither side."""
    matched = wanted = given = 0
    skipped, errors = [], []
    for number, (right, ours) in enumerate(zip(gold, test, strict=True), start=1):
        right = right.without(rules.deleted)
        ours = ours.without(rules.deleted) if ours else None
        if not (ours and ours.words):
            skipped.append(number)
        elif len(right.words) != len(ours.words) or not all(
            _same(*words, rules.equal_words) for words in zip(right.words, ours.words, strict=True)
        ):
            errors.append(number)
        else:
            golden, found = _labels_by_span(right, rules), _labels_by_span(ours, rules)
            wanted += sum(map(len, golden.values()))
            given += sum(map(len, found.values()))
            matched += sum(_matches(labels, found[span], rules) for span, labels in golden.items())
    return {
        "recall": 100 * matched / max(wanted, 1),
        "precision": 100 * matched / max(given, 1),
        "f1": 200 * matched / max(wanted + given, 1),
        "sentences": len(gold),
        "skipped": skipped,
        "errors": errors,
    }


def _same(a: str, b: str, equals: Equals) -> bool:
    return a == b or frozenset((a, b)) in equals


def _labels_by_span(tree: Tree, rules: Rules) -> dict[tuple[int, int], list[str]]:
    spans = defaultdict(list)
    for label, start, end in tree.brackets:
        if not any(_same(label, deleted, rules.equal_labels) for deleted in rules.deleted):
            spans[start, end].append(label)
    return spans


def _matches(gold: list[str], test: list[str], rules: Rules) -> int:
    """Among the brackets of one span. Each is matched at most once."""
    if not rules.labelled:
        return min(len(gold), len(test))
    places = defaultdict[str, deque[int]](deque)  # of those not yet matched, by label
    for place, label in enumerate(test):
        places[label].append(place)
    for label in gold:
        equal = {label}.union(*(labels for labels in rules.equal_labels if label in labels))
        if left := [places[other] for other in equal if places[other]]:
            min(left, key=lambda waiting: waiting[0]).popleft()
    return len(test) - sum(map(len, places.values()))
