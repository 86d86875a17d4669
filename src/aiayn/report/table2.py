"""Table 2: our systems' quality and cost, and apart from them the paper's."""

from itertools import groupby
from typing import Any

import pandas as pd

from aiayn.experiment.plan import SYSTEMS
from aiayn.experiment.record import TEST
from aiayn.experiment.results import Results
from aiayn.report import printed
from aiayn.report.differences import in_points
from aiayn.report.formats import Column, Table, listed, number, tabulate
from aiayn.report.frames import ENSEMBLE, without_score

PAIRS_A_TABLE = 2


def findings(results: Results, frame: pd.DataFrame) -> list[str]:
    lines, found = frame.to_dict("records"), []
    if gains := [one for one in lines if one["system"] == "big" and pd.notna(one["gap"])]:
        each = (
            f"{in_points(one['gap'], one['gap_low'], one['gap_high'], 1)} on {one['pair']}"
            for one in gains
        )
        found.append(f"The big model's sacreBLEU minus the base's is {listed(each)}.")
    repeated = [one for one in lines if one["seeds"] > 1 and not one["system"].endswith(ENSEMBLE)]
    if repeated:
        names = listed("{system}-{pair} ({seeds} seeds)".format_map(one) for one in repeated)
        found.append(f"Scores are of one run, except the means of {names}.")
    else:
        found.append("Each score is of one run.")
    return [*found, *without_score(results, "system")]


def tables(results: Results, frame: pd.DataFrame) -> list[Table]:
    starts = range(0, len(results.pairs), PAIRS_A_TABLE)
    groups = [results.pairs[start : start + PAIRS_A_TABLE] for start in starts]
    return [*(_ours(results, frame[frame["pair"].isin(g)], g) for g in groups), _the_papers()]


def _ours(results: Results, frame: pd.DataFrame, pairs: list[str]) -> Table:
    """In the paper's order: other architectures, ensembles, and then the Transformer."""
    blocks: dict[int, list[list[str]]] = {}
    for key, own in frame.groupby("system", sort=False):
        system, lines = str(key), own.set_index("pair").reindex(pairs).to_dict("records")
        cells = [*map(_with_interval, lines)]
        cells += [number(one["bleu_paper_kind"], ".1f") for one in lines]
        cells += [number(one["flops"], ".1e") for one in lines]
        place = 1 if system.endswith(ENSEMBLE) else 2 if system in SYSTEMS else 0
        blocks.setdefault(place, []).append([system_name(system), *cells])
    test = results.corpora[pairs[0]]["names"][TEST]
    caption = (
        f"Our models on the {test} set ({' / '.join(dict.fromkeys(frame['conditions']))}), with "
        "95% intervals. BLEU is tokenised as in the paper, and training FLOPs are counted."
    )
    columns = _columns(("sacreBLEU", "BLEU", "FLOPs"), pairs)
    return Table(caption, columns, [blocks[place] for place in sorted(blocks)])


def _the_papers() -> Table:
    keys, blocks = [pair.replace("-", "_") for pair in printed.PAIRS], list[list[list[str]]]()
    for _, entries in groupby(printed.table2().to_dict("records"), lambda entry: entry["kind"]):
        blocks.append([])
        for entry in entries:
            bleu = [number(entry[f"bleu_{key}"], "s") for key in keys]
            cost = [number(entry[f"flops_{key}"], ".1e") for key in keys]
            blocks[-1].append([entry["model"], *bleu, *cost])
    caption = (
        "The paper's own figures: WMT14 newstest2014, at full size. It estimates FLOPs from "
        "training time, and gives each Transformer one figure for both pairs."
    )
    return Table(caption, _columns(("BLEU", "FLOPs"), list(printed.PAIRS)), blocks)


def _columns(measures: tuple[str, ...], pairs: list[str]) -> list[Column]:
    return [Column("Model", numeric=False), *(Column(p, over) for over in measures for p in pairs)]


def _with_interval(line: Any) -> str:
    form = "{sacrebleu:.1f} ({sacrebleu_low:.1f}–{sacrebleu_high:.1f})"
    return "" if pd.isna(line["sacrebleu"]) else form.format_map(line)


def system_name(system: str) -> str:
    name = system.replace(ENSEMBLE, " ensemble")
    return f"Transformer ({name})" if name in SYSTEMS else name[0].upper() + name[1:]


def sets_table(results: Results, frame: pd.DataFrame) -> Table:
    cells = {
        "Pair": "{pair}",
        "Set": "{set}",
        "System": "{system}",
        "sacreBLEU": "{sacrebleu:.1f}",
        "chrF": "{chrf:.1f}",
        "Tokenised BLEU": "{bleu_paper_kind:.1f}",
        "Lowercased BLEU": "{bleu_lowercased:.1f}",
    }
    caption = (
        f"Each system on each test set ({results.caveat()}). Papers on Multi30k give the "
        "lowercased BLEU."
    )
    sets = frame.groupby(["pair", "set"], sort=False)
    parts = [tabulate(caption, own.to_dict("records"), cells) for _, own in sets]
    return Table(caption, parts[0].columns, [part.rows for part in parts])
