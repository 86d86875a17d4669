"""Table 4: the Transformer as a parser, beside a PCFG. Both get a sentence's words, and no tags."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import TYPE_CHECKING, Any

import numpy as np

from aiayn.base import paths
from aiayn.base.digests import require_unchanged
from aiayn.base.files import read_json, typed_from, write_text
from aiayn.base.progress import Progress
from aiayn.corpus.settings import EVALUATED, CorpusSettings
from aiayn.corpus.trees import Bracket, Tree
from aiayn.data.settings import SubwordSettings
from aiayn.data.treebank import (
    Symbols,
    Treebank,
    TreesOver,
    prepare_treebank,
    stored_trees,
    symbols_of,
)
from aiayn.decoding.settings import SearchSettings
from aiayn.experiment.plan import StudyInputs
from aiayn.experiment.studies import PARSER, TREES
from aiayn.report.figures import OURS, PAPER, titled_figure
from aiayn.report.paper_tables import paper_table
from aiayn.report.section import Picture, Section, column, grouped, tabulate
from aiayn.results.record import Measured, Rows
from aiayn.results.results import Results
from aiayn.scoring.evalb import score_trees
from aiayn.scoring.pcfg import Pcfg

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from aiayn.decoding.ensemble import Ensemble

TITLE = "Table 4: constituency parsing"
MODEL, BASELINE = "Our Transformer", "PCFG with parent labels"
PAPER_N, PAPER_D_MODEL = 4, 1_024  # of its parser
LENGTH_BANDS = 4

Sentences = Sequence[Sequence[str]]  # each as its words


def prepare(task: dict[str, Any]) -> None:
    treebank = typed_from(task["treebank"], Treebank)
    limits = typed_from(task["limits"], CorpusSettings)
    subwords = typed_from(task["subwords"], SubwordSettings)
    prepare_treebank(treebank, limits, subwords, paths.CORPORA / TREES, paths.ENCODED / TREES)
    require_unchanged(task["files_sha256"])


def measure(inputs: StudyInputs) -> Measured:
    from aiayn.results.evaluation import model_to_measure  # imports torch

    [run] = inputs.runs
    parser = model_to_measure(run)
    training_trees = stored_trees(paths.CORPORA / TREES, "train")
    symbols = Symbols(symbols_of(training_trees), parser.vocabulary)
    pcfg = Pcfg(training_trees)
    lines = []
    by_length = []
    metrics = {}
    for split in EVALUATED:
        gold = stored_trees(paths.CORPORA / TREES, split)
        sentences = [tree.words for tree in gold]
        ours = _with_tags(gold, parse(parser, symbols, sentences, run.decode))
        baseline = _with_tags(gold, _parse_with_pcfg(pcfg, sentences))
        write_text(paths.PARSES / f"{split}.mrg", "".join(f"{tree}\n" for tree in ours))
        for system, trees, prefix in ((MODEL, ours, ""), (BASELINE, baseline, "baseline/")):
            scores = score_trees(gold, trees)
            lines.append(
                {
                    "parser": system,
                    "split": split,
                    "sentences": len(gold),
                    "recall": scores["recall"],
                    "precision": scores["precision"],
                    "f1": scores["f1"],
                }
            )
            metrics[f"{prefix}{split}/f1"] = scores["f1"]
            if split == "test":
                by_length += _by_length(system, gold, trees)
    training = read_json(paths.result("training", run.name))
    facts = {
        "steps": training["step"],
        "epochs": training["epochs"],
        "trees": round(training["tally"]["pairs"] / training["epochs"]),  # without overlong ones
    }
    return Measured({"table4": lines, "table4-lengths": by_length}, metrics, facts)


def parse(
    parser: Ensemble, symbols: Symbols, sentences: Sentences, search: SearchSettings
) -> list[Sequence[Bracket]]:
    from aiayn.decoding.batch import require_agreement  # These import torch.
    from aiayn.decoding.sentences import search_within

    lines = [" ".join(words) for words in sentences]
    require_agreement(PARSER, parser.models[0], parser.vocabulary.encode(lines))
    allowed = [TreesOver(words, symbols) for words in sentences]
    found = search_within(parser, lines, allowed, search)
    return [trees.tree_of(best.tokens).brackets for trees, best in zip(allowed, found, strict=True)]


def _parse_with_pcfg(pcfg: Pcfg, sentences: Sentences) -> list[Sequence[Bracket]]:
    parses: list[Sequence[Bracket]] = []
    with Progress("the PCFG", "sentences", len(sentences)) as progress:
        for words in sentences:
            parses.append(pcfg.parse(words))
            progress.advance()
    return parses


def _with_tags(gold: Sequence[Tree], parses: Sequence[Sequence[Bracket]]) -> list[Tree]:
    """Only now do the gold tags come in, since EVALB tells punctuation by its tag."""
    return [replace(tree, brackets=found) for tree, found in zip(gold, parses, strict=True)]


def _by_length(system: str, gold: Sequence[Tree], trees: Sequence[Tree]) -> Rows:
    """F1 in bands of equally many sentences."""
    order = np.argsort([len(tree.words) for tree in gold], kind="stable")
    lines = []
    for band in filter(len, np.array_split(order, LENGTH_BANDS)):
        words = fmean(len(gold[place].words) for place in band)
        scores = score_trees([gold[place] for place in band], [trees[place] for place in band])
        lines.append({"parser": system, "sentences": len(band), "words": words, "f1": scores["f1"]})
    return lines


_CREDIT = "The Penn Treebank is by Marcus, Santorini and Marcinkiewicz (1993)."
_TREEBANKS = {  # its name, and what else a reader must know
    "demo": ("synthetic data", "The trees are the demo grammar's, which are easy to parse."),
    "sample": (
        "Penn Treebank sample",
        f"{_CREDIT} Its free sample is a tenth of the paper's training set and has no section 23, "
        "so this F1 is not comparable with the paper's. Files 1 to 159 train, 160 to 179 are the "
        "dev set, and 180 to 199 the test set.",
    ),
    "wsj": ("Penn Treebank", f"{_CREDIT} Sections 2 to 21 train, 22 is dev, and 23 is test."),
}
_CELLS = {
    "Parser": "{parser}",
    "Recall": "{recall:.1f}",
    "Precision": "{precision:.1f}",
    "F1": "{f1:.1f}",
}
_PAPER_CELLS = {"Parser": "{parser}", "Training": "{training}", "F1": "{wsj23_f1:}"}
_PAPER_CAPTION = "The paper's own figures, on section 23 of the Wall Street Journal."


def section(measured: Measured, results: Results) -> Section:
    facts = measured.facts
    run = results.plan.by_name[PARSER]
    shape = run.training.model
    conditions, note = _TREEBANKS[results.plan.studies.treebank]
    if shape.N < PAPER_N or shape.d_model < PAPER_D_MODEL:
        conditions += ", scaled down"
    ours, baseline = grouped(measured.tables["table4"], "split")["test"]
    outcome = "beats" if ours["f1"] > baseline["f1"] else "does not beat"
    finding = (
        f"Our parser's test F1 is {ours['f1']:.1f} ({conditions}), which {outcome} the PCFG's "
        f"{baseline['f1']:.1f}."
    )
    caption = (
        f"Our parsers on {ours['sentences']:,} test sentences, after training on "
        f"{facts['trees']:,} trees ({conditions})."
    )
    method = (
        f"The Transformer has N {shape.N} and d_model {shape.d_model}, trained for "
        f"{facts['steps']:,} steps ({facts['epochs']:.1f} epochs), and decodes with beam "
        f"{run.decode.beam_size} and α {run.decode.alpha}. Both parsers get the words alone. Beam "
        "search allows only well-formed trees over those words, so every output is scored as it "
        "is. Scores are labelled, by EVALB's Collins rules, with punctuation told by the gold tags."
    )
    bands = measured.tables["table4-lengths"]
    return Section(
        "table4",
        TITLE,
        findings=[finding, note],
        tables=[
            tabulate(caption, [baseline, ours], _CELLS),
            tabulate(_PAPER_CAPTION, paper_table(4), _PAPER_CELLS),
        ],
        pictures=[Picture("table4", TITLE, lambda: _figure(bands, conditions))],
        csv=measured.tables,
        conditions=conditions,
        method=method,
    )


def _figure(bands: Rows, conditions: str) -> Figure:
    figure = titled_figure(conditions, height=3.2, width=7)
    axes = figure.subplots()
    for parser, lines in grouped(bands, "parser").items():
        colour = OURS if parser == MODEL else PAPER
        words = column(lines, "words")
        axes.plot(words, column(lines, "f1"), marker="o", color=colour, label=parser)
    axes.set(xlabel="mean words, in each quarter of the test set", ylabel="F1", ylim=(0, 102))
    axes.legend()
    return figure
