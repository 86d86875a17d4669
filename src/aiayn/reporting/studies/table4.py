"""Table 4: our parser and its baseline, below the paper's figures."""

from dataclasses import replace

import pandas as pd
from matplotlib.figure import Figure

from aiayn.metrics.results import Results
from aiayn.parsing.sequences import REPAIRS
from aiayn.reporting.figures import OURS, PAPER
from aiayn.reporting.formats import tabulate
from aiayn.reporting.studies.section import Section, titled_figure
from aiayn.studies import printed
from aiayn.studies.record import Study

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
    "Training": "{training}",
    "Figures from": "{source}",
    "Recall": "{recall:.1f}",
    "Precision": "{precision:.1f}",
    "F1": "{f1:.1f}",
}


def section(study: Study, results: Results) -> Section:
    facts, search = study["facts"], study["settings"]["search"]
    name, note = _TREEBANKS[study["settings"]["treebank"]]
    conditions = name + ", scaled down" * (facts["N"] < 4 or facts["d_model"] < 1_024)
    ours, baseline = (line for line in study["tables"]["table4"] if line["split"] == "test")
    source = {"training": f"{facts['trees']:,} trees", "source": f"this run: {conditions}"}
    papers = printed.table(4).rename(columns={"wsj23_f1": "f1"}).assign(source="the paper: WSJ 23")
    caption = (
        f"Constituency parsing, as in the paper's Table 4. Ours has N {facts['N']} and d_model "
        f"{facts['d_model']}, trained for {facts['steps']:,} steps ({facts['epochs']:.1f} epochs), "
        f"with beam {search['beam_size']} and α {search['alpha']}, on {ours['sentences']:,} test "
        "sentences. Scores are labelled, by EVALB's Collins rules, with punctuation told by the "
        "gold tags."
    )
    lines = [{**line, **source} for line in (baseline, ours)]
    table = tabulate(caption, [*papers.to_dict("records"), *lines], _CELLS)
    kinds = ", ".join(f"{ours[kind.replace(' ', '_')]} with {kind}" for kind in REPAIRS)
    findings = [
        f"Our parser's test F1 is {ours['f1']:.1f} ({conditions}), which "
        f"{'beats' if ours['f1'] > baseline['f1'] else 'does not beat'} the right-branching "
        f"baseline's {baseline['f1']:.1f}.",
        f"Of its {ours['sentences']:,} outputs, {ours['repaired']:,} needed repair ({kinds}). "
        "All are scored.",
        note,
    ]
    if 2 * ours["repaired"] > ours["sentences"]:
        findings.insert(2, "So it has not learnt whole trees, and its F1 owes much to the repair.")
    bands = pd.DataFrame(study["tables"]["table4-lengths"])
    tables = [replace(table, bold_rows=2)]
    return Section(findings, tables, lambda: _figure(bands, conditions), conditions)


def _figure(bands: pd.DataFrame, conditions: str) -> Figure:
    figure = titled_figure(conditions, 7, 3.2)
    axes = figure.subplots()
    for (parser, own), colour in zip(bands.groupby("parser"), (OURS, PAPER), strict=True):
        axes.plot(own["words"], own["f1"], marker="o", color=colour, label=parser)
    axes.set(xlabel="mean words, in each quarter of the test set", ylabel="F1", ylim=(0, 102))
    axes.legend()
    return figure
