"""The short report on a user's own model. Nothing in it is the paper's."""

import pandas as pd

from aiayn.experiment.record import TEST
from aiayn.experiment.results import Results
from aiayn.report.formats import Table, markdown_text, tabulate, to_markdown
from aiayn.report.frames import unscored_rows
from aiayn.report.page import callouts, data_section
from aiayn.report.tables import runs_table

_PAGE = """# Translation model: {label}

{headline}

{warnings}## Scores

{scores}
Also as [CSV](table2.csv), and [for each test set](test-sets.md).

{rows}{studies}## Training

![Training loss and dev perplexity by step](learning-curves.svg)

{runs}
## Data

{data}
## Attention

![The three uses of attention in the model's last layer](attention.svg)

## Method

- Decoding: beam {beam_size}, length penalty α {alpha}, at most the input's length + {extra_length}.
- sacreBLEU: `{signature}`. Its interval is from 1,000 resamples of the sentences.
- Exact match is the share of outputs that equal their reference. The word error rate (WER) is the
  insertions, deletions and substitutions for each 100 reference words.
- [provenance.json](provenance.json) holds the settings, hashes, versions and hardware, and
  [runs/](runs) the records from which `aiayn report` makes this page again.
{translations}"""


def own_page(
    results: Results, scores: Table, rows: Table, systems: pd.DataFrame, parts: dict[str, str]
) -> str:
    base, corpus = results.base, results.corpora[results.base.pair]
    first = systems.to_dict("records")[0]
    headline = (
        f"scores {first['sacrebleu']:.1f} sacreBLEU on the {corpus['pairs'][TEST]:,} pairs of the "
        f"{corpus['names'][TEST]} set, and gets {first['exact_match']:.1f}% of them exactly right."
    )
    setbacks = [f"{run['name']} has no score. {found.reason}" for run, found in results.setbacks]
    variations = f"## Variations\n\n{to_markdown(rows)}\nAlso as [CSV](table3.csv).\n\n"
    return _PAGE.format(
        label=markdown_text(results.label),
        headline=f"The model `work/models/{base.name}` {markdown_text(headline)}",
        warnings=callouts(results, setbacks),
        scores=to_markdown(scores),
        rows=variations if rows.blocks[0][1:] else "",
        studies=parts["studies"] and f"{parts['studies']}\n",
        runs=to_markdown(runs_table(results, beside_the_paper=False)),
        data=data_section(results),
        signature=base.scores(TEST)["signature"],
        translations=parts["translations"],
        **base.evaluation["search"],
    )


def scores_table(results: Results, systems: pd.DataFrame) -> Table:
    cells = {
        "Model": "{system}-{pair}",
        "sacreBLEU": "{sacrebleu:.1f}",
        "95% interval": "{sacrebleu_low:.1f}–{sacrebleu_high:.1f}",
        "chrF": "{chrf:.1f}",
        "Exact match": "{exact_match:.1f}%",
        "WER": "{wer:.1f}",
        "Seeds": "{seeds:d}",
    }
    caption = (
        f"Averaged checkpoints on the {results.corpora[results.base.pair]['names'][TEST]} set."
    )
    return tabulate(caption, systems.to_dict("records"), cells)


def rows_table(results: Results, rows: pd.DataFrame) -> Table:
    base, lines = results.base.settings, rows.to_dict("records")
    for line in lines:
        settings = results.rows[line["row"]][0].settings
        line["changes"] = ", ".join(f"{k} {v}" for k, v in settings.items() if v != base[k])
    unscored = [line | {"changes": line["outcome"]} for line in unscored_rows(results)]
    cells = {
        "Row": "{row}",
        "Changes": "{changes}",
        "sacreBLEU": "{sacrebleu:.1f}",
        "95% interval": "{sacrebleu_low:.1f}–{sacrebleu_high:.1f}",
        "Exact match": "{exact_match:.1f}%",
        "Perplexity": "{ppl:.2f}",
        "Seeds": "{seeds:d}",
    }
    caption = (
        f"One checkpoint of each run on the {results.corpora[results.base.pair]['names']['dev']} "
        "set: the best with train.patience, and otherwise the last. aiayn compare judges a "
        "difference."
    )
    return tabulate(caption, [*lines, *unscored], cells)
