"""The figures of Tables 2 and 3, one record a line. These become the CSV files."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, Literal

import pandas as pd

from aiayn.experiment.record import DEV_LAST, TEST
from aiayn.experiment.results import SACREBLEU, Results, Run, Scored, draws_of, gap_of, mean_score
from aiayn.report import printed
from aiayn.scoring.bootstrap import Draws, bootstrap_interval
from aiayn.scoring.noise import Gap, holm

SCORED = "scored"  # the outcome of a row that neither diverged nor failed
SCORES = ("sacrebleu", "chrf", "bleu_tokenized", "bleu_compound_split", "bleu_paper_kind")
LOWERCASED, ENSEMBLE = "bleu_lowercased", "-ensemble"
# The settings that have a column in the paper's Table 3.
SHOWN_SETTINGS = ("N", "d_model", "d_ff", "h", "d_k", "d_v", "dropout", "label_smoothing", "steps")
PAPER_COLUMNS = ("paper_ppl", "paper_bleu", "paper_params_millions")


def table2_frame(results: Results) -> pd.DataFrame:
    """A system with several seeds has their mean, with an interval that allows for them."""
    records = []
    for first, name, scored in systems_of(results):
        runs, noise = (
            results.seeds_of(first.row, first.pair),
            results.systems_noise(first.pair, SACREBLEU, TEST),
        )
        own, base, gap = (
            draws_of(scored, SACREBLEU, TEST),
            results.seeds_of("base", first.pair),
            None,
        )
        is_ensemble = name != first.row
        if base and not is_ensemble and name != "base":
            gap = gap_of([(1, runs), (-1, base)], noise, SACREBLEU, TEST)
        figures = _noise(own, gap)
        if scored[1:]:
            figures["sacrebleu_low"], figures["sacrebleu_high"] = Gap.of(
                [(1, own)], noise
            ).interval(0.05)
        times = len(runs) if is_ensemble else 1
        flops = round(times * sum(run.flops for run in runs) / len(runs))
        records.append(
            {"system": name, "pair": first.pair}
            | {key: mean_score(scored, key, TEST) for key in SCORES}
            | figures
            | {"params": times * first.training["params"], "flops": flops}
            | {"checkpoints_averaged": len(first.averaged_steps)}
            | {"signature": first.scores(TEST)["signature"]}
            | {"conditions": results.caveat(first.pair), "label": results.label, "seeds": len(runs)}
            | {LOWERCASED: mean_score(scored, LOWERCASED, TEST)}
            | _edits(scored, TEST)
            | _difference(gap)
        )
    return _corrected(pd.DataFrame(records))


def sets_frame(results: Results) -> pd.DataFrame:
    """Each of Table 2's systems on each test set."""
    return pd.DataFrame(
        {"system": name, "pair": first.pair, "set": results.corpora[first.pair]["names"][test]}
        | {"sentences": results.corpora[first.pair]["pairs"][test]}
        | {key: mean_score(scored, key, test) for key in (*SCORES, LOWERCASED)}
        | {"conditions": results.caveat(first.pair)}
        | _edits(scored, test)
        for first, name, scored in systems_of(results)
        for test in first.tests
    )


def systems_of(results: Results) -> Iterator[tuple[Run, str, Sequence[Scored]]]:
    """Each system's first seed, its name and all its seeds; and then the same for the ensembles."""
    for run in results.systems:
        yield run, run.row, results.seeds_of(run.row, run.pair)
    for one in results.ensembles:
        yield results.seeds_of(one.row, one.pair)[0], f"{one.row}{ENSEMBLE}", [one]


def table3_frame(results: Results) -> pd.DataFrame:
    """A row with several seeds has their mean, and the standard deviation of their sacreBLEU."""
    base, records = results.base.settings, []
    papers_base = printed.table3()["bleu_dev"]["base"]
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
            | {LOWERCASED: seeds[LOWERCASED].mean()}
            | _edits(runs, DEV_LAST)
            | _difference(gap)
            | {"paper_gap": paper.get("paper_bleu", math.nan) - papers_base}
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
        and (row := run["row"]) not in (*results.rows, *results.plan["baselines"])
    }
    return list(lines.values())


def without_score(results: Results, kind: Literal["system", "row"]) -> list[str]:
    names = [f"{run['name']} ({found.outcome})" for run, found in results.setbacks if run[kind]]
    return [f"No score, and no part in any mean: {', '.join(names)}."] if names else []


def _difference(from_base: Gap | None) -> dict[str, float]:
    """Of sacreBLEU."""
    figures = (from_base.value, *from_base.interval()) if from_base else (math.nan,) * 3
    return dict(zip(("gap", "gap_low", "gap_high"), figures, strict=True))


def _edits(runs: Sequence[Scored], evaluation: str) -> dict[str, float]:
    """Blank for records that are older than these scores."""
    found = [run.scores(evaluation) for run in runs]
    keys = ("exact_match", "wer")
    return {key: sum(one.get(key, math.nan) for one in found) / len(found) for key in keys}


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
