"""The short report on a user's own model. Nothing in it is the paper's."""

from pathlib import Path

import pandas as pd

from aiayn.experiment.record import TEST
from aiayn.experiment.results import Results
from aiayn.report.differences import LEVEL, in_points
from aiayn.report.formats import Table, markdown_text, tabulate
from aiayn.report.frames import unscored_rows
from aiayn.report.page import callouts, contents
from aiayn.report.parts import Studies, tables_part


def own_page(
    results: Results,
    systems: pd.DataFrame,
    rows: pd.DataFrame,
    studies: Studies,
    shared: dict[str, str],
    folder: Path,
) -> str:
    base, corpus = results.base, results.corpora[results.base.pair]
    first = systems.to_dict("records")[0]
    headline = (
        f"scores {first['sacrebleu']:.1f} sacreBLEU on the {corpus['pairs'][TEST]:,} pairs of the "
        f"{corpus['names'][TEST]} set, and gets {first['exact_match']:.1f}% of them exactly right."
    )
    scores = tables_part(folder, "table2", [], [scores_table(results, systems)], ["table2"])
    variations = tables_part(folder, "table3", [], [table := rows_table(results, rows)], ["table3"])
    body = f"## Scores\n\n{scores}\n"
    body += f"{shared['sets']}\n" if base.tests[1:] else ""
    body += f"## Variations\n\n{variations}\n" if table.rows[1:] else ""
    body += studies.markdown + shared["ending"]
    return (
        f"# Translation model: {markdown_text(results.label)}\n\n"
        f"The model `work/models/{base.name}` {markdown_text(headline)}\n\n"
        f"{callouts(results)}{contents(body)}\n\n{body}"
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
        if line["row"] != "base":
            line["difference"] = in_points(line["gap"], line["gap_low"], line["gap_high"], 1)
    unscored = [line | {"changes": line["outcome"]} for line in unscored_rows(results)]
    cells = {
        "Row": "{row}",
        "Changes": "{changes}",
        "sacreBLEU": "{sacrebleu:.1f}",
        "Δ": "{difference:}",
        "Exact match": "{exact_match:.1f}%",
        "Perplexity": "{ppl:.2f}",
        "Seeds": "{seeds:d}",
    }
    caption = (
        f"One checkpoint of each run on the {results.corpora[results.base.pair]['names']['dev']} "
        "set: the best with train.patience, and otherwise the last. Δ is the row's sacreBLEU minus "
        f"the base's, with a {LEVEL} interval that allows for {results.allowed_for()}."
    )
    return tabulate(caption, [*lines, *unscored], cells)
