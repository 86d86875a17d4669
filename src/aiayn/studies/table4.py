"""Table 4: the Transformer as a parser, beside a PCFG. Both get a sentence's words, and no tags."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from aiayn.base import paths
from aiayn.base.digests import require_unchanged
from aiayn.base.errors import SettingError
from aiayn.base.files import file_sha256, locate, read_json, write_text
from aiayn.base.progress import Progress
from aiayn.corpus.settings import EVALUATED, CorpusSettings
from aiayn.corpus.trees import Bracket, Tree
from aiayn.data.settings import SubwordSettings
from aiayn.data.treebank import (
    PAIR,
    Name,
    Symbols,
    Treebank,
    TreesOver,
    find_wsj,
    prepare_treebank,
    stored_trees,
    symbols_of,
)
from aiayn.decoding.batch import require_agreement
from aiayn.decoding.ensemble import Ensemble
from aiayn.decoding.sentences import search_within
from aiayn.decoding.settings import SearchSettings
from aiayn.experiment.loading import load_run_model
from aiayn.experiment.measured import Measured, Rows
from aiayn.experiment.results import Results
from aiayn.experiment.runs import RUN_KEYS, last_only, training_settings
from aiayn.experiment.values import keys_of
from aiayn.report import printed
from aiayn.report.formats import tabulate
from aiayn.report.section import Section, titled_figure
from aiayn.report.style import OURS, PAPER
from aiayn.scoring.evalb import score_trees
from aiayn.scoring.pcfg import Pcfg
from aiayn.studies.study import Context, Setup, Study

PARSER, TREES = "parser", "trees"  # its run, and its data
_PARSER_KEYS = ["train_limit", "eval_limit", *keys_of("bpe"), *RUN_KEYS]
NO_TREEBANK = (
    "It needs the Wall Street Journal part of the Penn Treebank, which is licensed by the LDC and "
    "cannot be downloaded. Set studies.treebank_folder to your copy, or studies.treebank to sample."
)
MODEL, BASELINE = "Our Transformer", "PCFG with parent labels"
# Columns of table4.csv. Search allows only well-formed trees, so no output is repaired.
_REPAIRS = ("repaired", "stray_tokens", "unbalanced_brackets", "too_few_words", "too_many_words")
LENGTH_BANDS = 4


@dataclass(frozen=True)
class Settings:
    treebank: Name = "wsj"
    treebank_folder: str | None = None

    def __post_init__(self) -> None:
        if self.treebank_folder and self.treebank != "wsj":
            problem = f"is {self.treebank}, so the folder named is not read. Set it to wsj."
            raise SettingError("treebank", problem)


@dataclass(frozen=True)
class Task:
    treebank: Name
    search: SearchSettings


def configure(s: Settings, context: Context) -> Setup:
    values = last_only(context.base.changed(context.own, PARSER, _PARSER_KEYS))
    try:
        own = find_wsj(s.treebank_folder) if context.on and s.treebank_folder else {}
    except SettingError as error:
        raise error.under("studies") from None
    for key in ("train_limit", "eval_limit"):
        if (limit := values.get(key)) is not None and limit < 1:
            raise SettingError(values.origins[key], f"is {limit}, but must be at least 1")
    trees = {
        "treebank": asdict(Treebank(s.treebank, own)),
        "limits": {key: values.get(key) for key in ("train_limit", "eval_limit", "accept_sha256")},
        "subwords": asdict(values.build(SubwordSettings)),
        "files_sha256": {name: file_sha256(locate(name)) for ns in own.values() for name in ns},
    }
    files = {
        paths.config("studies", TREES): trees,
        paths.config("train", PARSER): training_settings(PAIR, values, TREES).to_json(),
    }
    missing = NO_TREEBANK if s.treebank == "wsj" and not own else None
    return Setup(Task(s.treebank, values.build(SearchSettings)), files, missing)


def prepare(saved: dict[str, Any]) -> None:
    limits, subwords = CorpusSettings(**saved["limits"]), SubwordSettings(**saved["subwords"])
    outputs = paths.CORPORA / TREES, paths.ENCODED / TREES
    prepare_treebank(Treebank(**saved["treebank"]), limits, subwords, *outputs)
    require_unchanged(saved["files_sha256"])


def measure(task: Task) -> Measured:
    corpus, parser = paths.CORPORA / TREES, load_run_model(PARSER)
    training, by_length = stored_trees(corpus, "train"), []
    symbols, pcfg = Symbols(symbols_of(training), parser.vocabulary), Pcfg(training)
    lines: Rows = []
    for split in EVALUATED:
        gold = stored_trees(corpus, split)
        sentences = [tree.words for tree in gold]
        found = {MODEL: parse(parser, symbols, sentences, task.search), BASELINE: []}
        with Progress("the PCFG", "sentences", len(gold)) as progress:
            for words in sentences:
                found[BASELINE].append(pcfg.parse(words))
                progress.advance()
        for system, parses in found.items():
            # Only now do the gold tags come in, since EVALB tells punctuation by its tag.
            trees = [replace(t, brackets=b) for t, b in zip(gold, parses, strict=True)]
            scores = dict(score_trees(gold, trees))
            line = {"parser": system, "split": split, "sentences": len(gold)}
            line |= {key: scores[key] for key in ("recall", "precision", "f1")}
            lines.append(line | dict.fromkeys(_REPAIRS, 0))
            by_length += _by_length(system, gold, trees) if split == "test" else []
            if system == MODEL:
                write_text(paths.PARSES / f"{split}.mrg", "".join(f"{tree}\n" for tree in trees))
    metrics = {f"{'baseline/' * (n['parser'] != MODEL)}{n['split']}/f1": n["f1"] for n in lines}
    record = read_json(paths.result("study-training", PARSER))
    facts = {key: record["settings"]["model"][key] for key in ("N", "d_model")}
    facts |= {"steps": record["step"], "epochs": record["epochs"]}
    facts |= {"trees": round(record["tally"]["pairs"] / record["epochs"])}  # without overlong ones
    tables = {"table4": lines, "table4-lengths": by_length}
    return {"tables": tables, "metrics": metrics, "facts": facts}


def parse(
    parser: Ensemble, symbols: Symbols, sentences: Sequence[Sequence[str]], search: SearchSettings
) -> list[Sequence[Bracket]]:
    lines = [" ".join(words) for words in sentences]
    require_agreement(PARSER, parser.models[0], parser.vocabulary.encode(lines))
    allowed = [TreesOver(words, symbols) for words in sentences]
    found = zip(allowed, search_within(parser, lines, allowed, search), strict=True)
    return [trees.tree_of(best.tokens).brackets for trees, best in found]


def _by_length(system: str, gold: Sequence[Tree], trees: Sequence[Tree]) -> Rows:
    """F1 in bands of equally many sentences."""
    order, lines = np.argsort([len(tree.words) for tree in gold], kind="stable"), []
    for chosen in np.array_split(order, LENGTH_BANDS):
        if len(chosen):
            words = sum(len(gold[n].words) for n in chosen) / len(chosen)
            f1 = score_trees([gold[n] for n in chosen], [trees[n] for n in chosen])["f1"]
            lines.append({"parser": system, "sentences": len(chosen), "words": words, "f1": f1})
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
_PAPER_CELLS = {"Parser": "{parser}", "Training": "{training}", "F1": "{wsj23_f1:.1f}"}
_PAPER_CAPTION = "The paper's own figures, on section 23 of the Wall Street Journal."


def section(task: Task, measured: Measured, results: Results) -> Section:
    facts, search = measured["facts"], task.search
    name, note = _TREEBANKS[task.treebank]
    conditions = name + ", scaled down" * (facts["N"] < 4 or facts["d_model"] < 1_024)
    ours, baseline = (line for line in measured["tables"]["table4"] if line["split"] == "test")
    caption = (
        f"Our parsers on {ours['sentences']:,} test sentences, after training on "
        f"{facts['trees']:,} trees ({conditions})."
    )
    tables = [
        tabulate(caption, [baseline, ours], _CELLS),
        tabulate(_PAPER_CAPTION, printed.table(4).to_dict("records"), _PAPER_CELLS),
    ]
    findings = [
        f"Our parser's test F1 is {ours['f1']:.1f} ({conditions}), which "
        f"{'beats' if ours['f1'] > baseline['f1'] else 'does not beat'} the "
        f"PCFG's {baseline['f1']:.1f}.",
        note,
    ]
    method = (
        f"The Transformer has N {facts['N']} and d_model {facts['d_model']}, trained for "
        f"{facts['steps']:,} steps ({facts['epochs']:.1f} epochs), and decodes with beam "
        f"{search.beam_size} and α {search.alpha}. Both parsers get the words alone. Beam search "
        "allows only well-formed trees over those words, so every output is scored as it is. "
        "Scores are labelled, by EVALB's Collins rules, with punctuation told by the gold tags."
    )
    bands = pd.DataFrame(measured["tables"]["table4-lengths"])
    return Section(findings, tables, lambda: _figure(bands, conditions), conditions, method)


def _figure(bands: pd.DataFrame, conditions: str) -> Figure:
    figure = titled_figure(conditions, 7, 3.2)
    axes = figure.subplots()
    for (parser, own), colour in zip(bands.groupby("parser"), (OURS, PAPER), strict=True):
        axes.plot(own["words"], own["f1"], marker="o", color=colour, label=parser)
    axes.set(xlabel="mean words, in each quarter of the test set", ylabel="F1", ylim=(0, 102))
    axes.legend()
    return figure


STUDY = Study(
    "Table 4: constituency parsing",
    measure,
    section,
    Settings,
    works_on="models",
    top_key=PARSER,
    configure=configure,
    task=Task,
    prepare=prepare,
    runs=(PARSER,),
)
