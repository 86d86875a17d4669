"""The figures printed in the paper (arXiv:1706.03762, the revision with 41.8 BLEU for en-fr)."""

import math
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd

FOLDER = Path(__file__).parent / "paper"
PAIRS = ("en-de", "en-fr")
_NUMERIC_SETTINGS = ("N", "d_model", "d_ff", "h", "d_k", "d_v", "dropout", "label_smoothing")
_SETTINGS = (*_NUMERIC_SETTINGS, "positions")


@cache
def table2() -> pd.DataFrame:
    """BLEU stays text, to keep the digits that were printed."""
    return pd.read_csv(FOLDER / "table2.csv", dtype={"bleu_en_de": str, "bleu_en_fr": str})


@cache
def table3() -> pd.DataFrame:
    names = {"P_drop": "dropout", "eps_ls": "label_smoothing", "positional": "positions"}
    return pd.read_csv(FOLDER / "table3.csv", index_col="row").rename(columns=names)


def table(number: int) -> pd.DataFrame:
    return pd.read_csv(FOLDER / f"table{number}.csv")


def counterpart(row: str, ours: dict[str, Any], our_base: dict[str, Any]) -> dict[str, float]:
    """The paper's figures for a row. Empty if it has no such row, or ours varies something else."""
    rows = table3().to_dict("index")
    if row not in rows:
        return {}
    theirs, their_base = rows[row], rows["base"]
    same_ratios = all(
        math.isclose(ours[key] * their_base[key], theirs[key] * our_base[key])
        for key in _NUMERIC_SETTINGS
    )
    varied = {key for key in ours if ours[key] != our_base[key]}
    same_keys = varied == {key for key in _SETTINGS if theirs[key] != their_base[key]}
    same_keys &= ours["positions"] == theirs["positions"]
    # Big's dropout and steps are its own at every scale.
    if row not in ("base", "big") and not (same_ratios and same_keys):
        return {}
    return {
        "paper_ppl": theirs["ppl_dev"],
        "paper_bleu": theirs["bleu_dev"],
        "paper_params_millions": theirs["params_millions"],
    }
