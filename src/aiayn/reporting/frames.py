"""The figures of Tables 2 and 3, one record a line. These become the CSV files."""

from typing import Any

import pandas as pd

from aiayn.metrics.record import DEV_LAST, TEST
from aiayn.reporting import printed
from aiayn.reporting.results import Results, Run

SCORES = ("sacrebleu", "chrf", "bleu_tokenized", "bleu_compound_split", "bleu_paper_kind")
# The settings that have a column in the paper's Table 3.
SHOWN_SETTINGS = ("N", "d_model", "d_ff", "h", "d_k", "d_v", "dropout", "label_smoothing", "steps")
PAPER_COLUMNS = ("paper_ppl", "paper_bleu", "paper_params_millions")


def table2_frame(results: Results) -> pd.DataFrame:
    records = []
    for run in results.systems:
        scores = run.scores(TEST)
        records.append(
            {"system": run.system, "pair": run.pair}
            | {key: scores[key] for key in SCORES}
            | {"params": run.training["params"], "flops": run.flops}
            | {"checkpoints_averaged": len(run.averaged_steps), "signature": scores["signature"]}
            | {"conditions": results.caveat(run.pair), "label": results.label}
        )
    return pd.DataFrame(records)


def table3_frame(results: Results) -> pd.DataFrame:
    """A row with several seeds has their mean, and the standard deviation of their sacreBLEU."""
    base, records = results.base.settings, []
    for row, runs in results.rows.items():
        first = runs[0]
        seeds = pd.DataFrame([run.scores(DEV_LAST) | {"flops": run.flops} for run in runs])
        paper = printed.counterpart(row, first.settings, base)
        records.append(
            {"row": row, "group": first.group}
            | {key: first.settings[key] for key in SHOWN_SETTINGS}
            | {"other_changes": _other_changes(first, base)}
            | {key: seeds[key].mean() for key in ("ppl", *SCORES)}
            | {"params": first.training["params"], "flops": round(seeds["flops"].mean())}
            | {"seeds": len(runs), "sacrebleu_sd": seeds["sacrebleu"].std()}
            | {key: paper.get(key, float("nan")) for key in PAPER_COLUMNS}
            | {"conditions": results.caveat(), "label": results.label}
        )
    return pd.DataFrame(records)


def _other_changes(run: Run, base: dict[str, Any]) -> str:
    return ", ".join(
        f"{key} {value}"
        for key, value in run.settings.items()
        if key not in SHOWN_SETTINGS and value != base[key]
    )
