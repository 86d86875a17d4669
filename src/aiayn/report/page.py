"""The report's README.md. Every figure in its sentences is computed from the results."""

from collections.abc import Sequence

import pandas as pd

from aiayn.base.progress import duration
from aiayn.experiment.record import TEST
from aiayn.experiment.results import Results
from aiayn.report.formats import Table, markdown_text, to_markdown
from aiayn.report.health import leaks, warnings_about
from aiayn.report.tables import data_table, runs_table

TRANSLATIONS_LINE = (
    "- [translations/](translations) holds each system's output, for its first seed.\n"
)
_PAGE = """# Attention Is All You Need, reproduced: {label}

{notice}

{headline}

{warnings}## Table 2: translation quality and training cost

{table2}
Also as [CSV](table2.csv), with chrF and every kind of BLEU, and as [LaTeX](table2.tex).

{by_set}
Also as [CSV](test-sets.csv).

## Table 3: variations on the architecture

{table3}
Also as [CSV](table3.csv) and [LaTeX](table3.tex).

![Each variation's BLEU against the base's, here and in the paper](variations.svg)

{comparison}

{studies}
## Data and scale

{data}
{runs}
The {count} runs on this data together trained for {time}.

## Learning curves

![Training loss and dev perplexity by step](learning-curves.svg)

## Quality against cost

![BLEU against training FLOPs, here and in the paper](quality-and-cost.svg)

## Attention

![The three uses of attention in the base model's last layer](attention.svg)

`aiayn attention` shows every layer, on any sentence.

## How the figures were made

- Search: beam {beam_size}, length penalty α {alpha}, at most the input's length + {extra_length}.
- sacreBLEU: `{signature}`, on plain text against the plain reference.
- BLEU, the paper's kind: both sides Moses-tokenised, German compounds split at hyphens, cased.
- Lowercased BLEU, as in papers on Multi30k: lowercased, punctuation normalised, Moses-tokenised.
- Perplexity: per subword and without label smoothing. It compares only within one vocabulary.
- Subwords: sentencepiece BPE, one vocabulary for each pair. The paper used other tools.
- Intervals and tests: 1,000 paired resamples of the sentences, and the spread of the rows that have
  several seeds, which all rows are taken to share.
- FLOPs: the matrix products of all forward and backward passes, counted from shapes and tokens.
- [runs/](runs) holds the records from which `aiayn report` makes this whole report again.
- [provenance.json](provenance.json) holds the commit, settings, hashes, versions and hardware.
{translations}"""


def page(
    results: Results,
    table2: Table,
    table3: Table,
    systems: pd.DataFrame,
    rows: pd.DataFrame,
    parts: dict[str, str],
) -> str:
    trained = [run for run in results.runs if not run.same_as]
    return _PAGE.format(
        **parts,
        label=markdown_text(results.label),
        notice=_notice(results),
        headline=_headline(results, systems),
        warnings=callouts(results),
        table2=to_markdown(table2),
        table3=to_markdown(table3),
        comparison=_comparison(rows),
        data=data_section(results),
        runs=to_markdown(runs_table(results)),
        count=len(trained),
        time=duration(sum(run.training["seconds"] for run in trained)),
        signature=results.base.scores(TEST)["signature"],
        **results.base.evaluation["search"],
    )


def callouts(results: Results, more: Sequence[str] = ()) -> str:
    texts = (*warnings_about(results), *more)
    return "".join(f"**Warning:** {markdown_text(text)}\n\n" for text in texts)


def data_section(results: Results) -> str:
    sentences = markdown_text(" ".join(leaks(results)))
    return to_markdown(data_table(results)) + (sentences and f"\n{sentences}\n")


def _notice(results: Results) -> str:
    if any(corpus["synthetic"] for corpus in results.corpora.values()):
        return (
            "> **The data is synthetic.** These scores show that the pipeline works. They say "
            "nothing about real translation, and cannot be compared with the paper's."
        )
    return (
        f"> **Our figures: {markdown_text(results.caveat())}.** The paper's are from WMT14 at full "
        "size. Where the data or the scale differs, compare directions and not sizes."
    )


def _headline(results: Results, systems: pd.DataFrame) -> str:
    scores = [
        "{system}-{pair} {sacrebleu:.1f}".format_map(one) for one in systems.to_dict("records")
    ]
    paragraphs = [f"Test sacreBLEU ({results.caveat()}): {', '.join(scores)}."]
    paragraphs += [f"{run['name']} has no score. {found.reason}" for run, found in results.setbacks]
    return "\n\n".join(map(markdown_text, paragraphs))


def _comparison(rows: pd.DataFrame) -> str:
    """Say where our rows and the paper's move in opposite directions."""
    ours, paper = (rows[key] - rows[key].iloc[0] for key in ("bleu_paper_kind", "paper_bleu"))
    moved = paper.abs() > 0.01
    sentences = []
    if moved.any():
        opposite = list(rows["row"][moved & (ours * paper < 0)])
        sentences.append(
            f"Of the {moved.sum()} rows whose BLEU differs from the base's in the paper, "
            f"{(moved & (ours * paper > 0)).sum()} move the same way here."
        )
        if opposite:
            sentences.append(f"These move the opposite way: {', '.join(opposite)}.")
    if single := int((rows["seeds"] == 1).sum()):
        share = "All" if single == len(rows) else single
        sentences.append(
            f"{share} of our {len(rows)} rows rest on one run, as all of the paper's do, so a "
            "small gap may be noise."
        )
    return markdown_text(" ".join(sentences))
