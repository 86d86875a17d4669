"""The figures of Tables 2 and 3, one record a line. These become the CSV files."""

import math
from typing import Any

import pandas as pd

from aiayn.experiment.record import DEV_LAST, TEST
from aiayn.experiment.results import SACREBLEU, Results, Run, draws_of
from aiayn.report import printed
from aiayn.scoring.bootstrap import Draws, bootstrap_interval
from aiayn.scoring.noise import Gap, SeedNoise, holm

SCORED = "scored"  # the outcome of a row that neither diverged nor failed
SCORES = ("sacrebleu", "chrf", "bleu_tokenized", "bleu_compound_split", "bleu_paper_kind")
# The settings that have a column in the paper's Table 3.
SHOWN_SETTINGS = ("N", "d_model", "d_ff", "h", "d_k", "d_v", "dropout", "label_smoothing", "steps")
PAPER_COLUMNS = ("paper_ppl", "paper_bleu", "paper_params_millions")


def table2_frame(results: Results) -> pd.DataFrame:
    """Table 2 has one seed, so its intervals and tests allow for the choice of sentences alone."""
    records = []
    bleu = {(run.system, run.pair): run.draws(SACREBLEU, TEST) for run in results.systems}
    for run in results.systems:
        scores, own = run.scores(TEST), bleu[run.system, run.pair]
        gap = None
        if run.system != "base" and ("base", run.pair) in bleu:
            gap = Gap.of([(1, own), (-1, bleu["base", run.pair])], SeedNoise())
        records.append(
            {"system": run.system, "pair": run.pair}
            | {key: scores[key] for key in SCORES}
            | _noise(own, gap)
            | {"params": run.training["params"], "flops": run.flops}
            | {"checkpoints_averaged": len(run.averaged_steps), "signature": scores["signature"]}
            | {"conditions": results.caveat(run.pair), "label": results.label}
        )
    return _corrected(pd.DataFrame(records))


def table3_frame(results: Results) -> pd.DataFrame:
    """A row with several seeds has their mean, and the standard deviation of their sacreBLEU."""
    base, records = results.base.settings, []
    for row, runs in results.rows.items():
        first = runs[0]
        seeds = pd.DataFrame([run.scores(DEV_LAST) | {"flops": run.flops} for run in runs])
        gap = None if row == "base" else results.gap({row: 1, "base": -1})
        paper = printed.counterpart(row, first.settings, base)
        records.append(
            {"row": row, "group": first.group}
            | {key: first.settings[key] for key in SHOWN_SETTINGS}
            | {"other_changes": _other_changes(first, base)}
            | {key: seeds[key].mean() for key in ("ppl", *SCORES)}
            | {"params": first.training["params"], "flops": round(seeds["flops"].mean())}
            | {"seeds": len(runs), "sacrebleu_sd": seeds["sacrebleu"].std()}
            | _noise(draws_of(runs, SACREBLEU), gap)
            | {key: paper.get(key, float("nan")) for key in PAPER_COLUMNS}
            | {"conditions": results.caveat(), "label": results.label, "outcome": SCORED}
        )
    return _corrected(pd.DataFrame(records))


def unscored_rows(results: Results) -> list[dict[str, str]]:
    """The rows of Table 3 of which every seed has diverged or failed."""
    shared = {"conditions": results.caveat(), "label": results.label}
    lines = {
        row: {"row": row, "group": run["group"], "outcome": setback.outcome} | shared
        for run, setback in results.setbacks
        if run["pair"] == results.pairs[0]
        and not run["study"]
        and (row := run["row"]) not in results.rows
    }
    return list(lines.values())


def _noise(system: Draws, from_base: Gap | None) -> dict[str, float]:
    low, high = bootstrap_interval(system)
    p_value = from_base.p_value() if from_base else math.nan
    return {"sacrebleu_low": low, "sacrebleu_high": high, "p_value": p_value, "p_holm": math.nan}


def _corrected(frame: pd.DataFrame) -> pd.DataFrame:
    tested = frame["p_value"].notna()
    frame.loc[tested, "p_holm"] = holm(list(frame["p_value"][tested]))
    return frame


def _other_changes(run: Run, base: dict[str, Any]) -> str:
    return ", ".join(
        f"{key} {value}"
        for key, value in run.settings.items()
        if key not in SHOWN_SETTINGS and value != base[key]
    )
