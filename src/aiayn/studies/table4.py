"""Table 4: the parser's output, repaired and scored beside a right-branching baseline."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from aiayn.base import paths
from aiayn.base.files import read_json, write_text
from aiayn.corpus.prepare import EVALUATED
from aiayn.decoding.translator import Translator
from aiayn.parsing.baseline import right_branching
from aiayn.parsing.evalb import score_trees
from aiayn.parsing.sequences import REPAIRS, from_sequence
from aiayn.parsing.treebank import stored_trees
from aiayn.parsing.trees import Tree
from aiayn.studies.record import Rows, Study
from aiayn.studies.settings import PARSER, TREES

OURS, BASELINE = "Our Transformer", "Right-branching baseline"
LENGTH_BANDS = 4


def measure_table4(treebank: str, search: dict[str, Any]) -> Study:
    corpus, parser = paths.CORPORA / TREES, Translator.load(paths.MODELS / PARSER)
    training, by_length = stored_trees(corpus, "train"), []
    lines: Rows = []
    for split in EVALUATED:
        gold = stored_trees(corpus, split)
        outputs = parser.translate([" ".join(tree.words) for tree in gold], **search)
        parses, repairs = zip(*map(from_sequence, outputs, gold), strict=True)
        write_text(paths.PARSES / f"{split}.mrg", "".join(f"{tree}\n" for tree in parses))
        systems = {OURS: (parses, repairs), BASELINE: (list(right_branching(training, gold)), ())}
        for system, (trees, mended) in systems.items():
            scores, kinds = score_trees(gold, trees), Counter(k for one in mended for k in one)
            line = {"parser": system, "split": split, "sentences": len(gold)}
            line |= {key: dict(scores)[key] for key in ("recall", "precision", "f1")}
            line |= {"repaired": sum(map(bool, mended))}
            lines.append(line | {kind.replace(" ", "_"): kinds[kind] for kind in REPAIRS})
            by_length += _by_length(system, gold, trees) if split == "test" else []
    metrics = {f"{'baseline/' * (n['parser'] != OURS)}{n['split']}/f1": n["f1"] for n in lines}
    record = read_json(paths.result("study-training", PARSER))
    facts = {key: record["settings"]["model"][key] for key in ("N", "d_model")}
    facts |= {"steps": record["step"], "epochs": record["epochs"]}
    facts |= {"trees": round(record["tally"]["pairs"] / record["epochs"])}  # without overlong ones
    tables = {"table4": lines, "table4-lengths": by_length}
    return {"tables": tables, "metrics": metrics, "facts": facts}


def _by_length(system: str, gold: Sequence[Tree], trees: Sequence[Tree]) -> Rows:
    """F1 in bands of equally many sentences."""
    order, lines = np.argsort([len(tree.words) for tree in gold], kind="stable"), []
    for chosen in np.array_split(order, LENGTH_BANDS):
        if len(chosen):
            words = sum(len(gold[n].words) for n in chosen) / len(chosen)
            f1 = score_trees([gold[n] for n in chosen], [trees[n] for n in chosen])["f1"]
            lines.append({"parser": system, "sentences": len(chosen), "words": words, "f1": f1})
    return lines
