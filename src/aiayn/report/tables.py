"""Tables 2 and 3, laid out as in the paper, and the table of the data."""

from itertools import groupby
from typing import Any, Literal

import pandas as pd

from aiayn.base.progress import duration
from aiayn.experiment.plan import SYSTEMS
from aiayn.experiment.results import Results
from aiayn.report import printed
from aiayn.report.formats import Column, Table, compact, short_exponent, tabulate
from aiayn.report.frames import ENSEMBLE, LOWERCASED, SHOWN_SETTINGS, unscored_rows

_SETTING_TITLES = {
    "N": ("N", "$N$"),
    "d_model": ("d_model", r"$d_\mathrm{model}$"),
    "d_ff": ("d_ff", r"$d_\mathrm{ff}$"),
    "h": ("h", "$h$"),
    "d_k": ("d_k", "$d_k$"),
    "d_v": ("d_v", "$d_v$"),
    "dropout": ("P_drop", r"$P_\mathrm{drop}$"),
    "label_smoothing": ("ε_ls", r"$\epsilon_\mathrm{ls}$"),
    "steps": ("steps", ""),
}


def table2(results: Results, frame: pd.DataFrame) -> Table:
    pairs = list(dict.fromkeys([*printed.PAIRS, *results.pairs]))
    columns = [Column("Model", numeric=False), Column("Figures from", numeric=False)]
    columns += [Column(pair, over) for over in ("BLEU", "sacreBLEU", "FLOPs") for pair in pairs]

    blocks = []
    for _, entries in groupby(printed.table2().to_dict("records"), lambda entry: entry["kind"]):
        block = []
        for entry in entries:
            keys = [pair.replace("-", "_") for pair in pairs]
            bleu = [_number(entry.get(f"bleu_{key}"), "s") for key in keys]
            cost = [_flops(entry.get(f"flops_{key}")) for key in keys]
            block.append([entry["model"], "the paper: WMT14", *bleu, *[""] * len(pairs), *cost])
        blocks.append(block)

    conditions = " / ".join(dict.fromkeys(frame["conditions"]))
    blocks.append([])
    for system, ours in frame.groupby("system", sort=False):
        by_pair = ours.set_index("pair").reindex(pairs)
        cells = [_number(score, ".1f") for score in by_pair["bleu_paper_kind"]]
        cells += [
            _number(one["sacrebleu"], ".1f", f" ({_interval(one)})")
            for one in by_pair.to_dict("records")
        ]
        cells += map(_flops, by_pair["flops"])
        blocks[-1].append([_our_name(str(system)), f"this run: {conditions}", *cells])

    test = results.corpora[results.pairs[0]]["names"]["test"]
    tests = [
        f"{one['system']}-{one['pair']} p {_p(one)}" for one in frame.to_dict("records") if _p(one)
    ]
    caption = (
        f"Quality and cost, as in the paper's Table 2 ({results.label}). "
        f"Our rows are averaged checkpoints on the {test} set "
        f"({conditions}); all others are the paper's, on newstest2014. BLEU is the paper's kind: "
        "tokenised, with German compounds split. Our training FLOPs are counted; the paper "
        "estimates its own from time, and gives each Transformer one figure for both pairs. "
        "In brackets is a 95% interval, which allows for the choice of sentences. Against the "
        f"base, paired: {', '.join(tests) or 'none'} (Holm-corrected)."
    )
    repeated = frame[(frame["seeds"] > 1) & ~frame["system"].str.endswith(ENSEMBLE)]
    means = ["{system}-{pair} ({seeds})".format_map(one) for one in repeated.to_dict("records")]
    if means:
        caption += (
            f" These are means of several seeds: {', '.join(means)}. Their intervals, and that "
            "pair's tests, also allow for the seeds' spread."
        )
    caption += _without_score(results, "system")
    return Table(caption, columns, blocks, bold_rows=len(blocks[-1]))


def _our_name(system: str) -> str:
    row, ensemble = system.removesuffix(ENSEMBLE), ", ensemble" * system.endswith(ENSEMBLE)
    return f"Our Transformer ({row}{ensemble})" if row in SYSTEMS else f"Our {row} model{ensemble}"


def sets_table(results: Results, frame: pd.DataFrame) -> Table:
    numbers = {name: number for number, name in enumerate(dict.fromkeys(frame["set"]))}
    lines: dict[tuple[str, str], dict[str, Any]] = {}
    for one in frame.to_dict("records"):
        line = lines.setdefault((one["pair"], one["system"]), {**one})  # type: ignore[dict-item]
        line[f"cased_{numbers[one['set']]}"] = one["sacrebleu"]
        line[f"lower_{numbers[one['set']]}"] = one[LOWERCASED]
    cells = {"Pair": "{pair}", "System": "{system}"}
    for name, number in numbers.items():
        cells[f"sacreBLEU, {name}"] = f"{{cased_{number}:.1f}}"
        cells[f"Lowercased, {name}"] = f"{{lower_{number}:.1f}}"
    caption = (
        f"Each system on each test set ({results.caveat()}). Papers on Multi30k give the "
        "lowercased, tokenised BLEU."
    )
    return tabulate(caption, sorted(lines.values(), key=lambda line: line["pair"]), cells)


def table3(results: Results, frame: pd.DataFrame) -> Table:
    columns = [Column("", numeric=False), Column("Row", numeric=False)]
    columns += [Column(_SETTING_TITLES[k][0], latex=_SETTING_TITLES[k][1]) for k in SHOWN_SETTINGS]
    columns += [Column("other", numeric=False)]
    columns += [Column(t, "Our") for t in ("PPL", "BLEU", "sacreBLEU", "95%", "p", "params")]
    columns += [Column(title, "Paper's") for title in ("PPL", "BLEU", "params")]

    rows = frame.to_dict("records")
    # Rows of one group stand together, wherever the user added them.
    groups: dict[str, list[Any]] = {}
    big = [row for row in rows if row["row"] == "big"]
    for row in rows[1 : len(rows) - len(big)]:
        groups.setdefault(row["group"], []).append(row)
    blocks = [
        [_table3_row(row, rows[0], first=row is block[0]) for row in block]
        for block in [rows[:1], *groups.values(), big]
        if block
    ]
    if unscored := unscored_rows(results):
        blocks.append([_unscored_row(line, columns) for line in unscored])
    pair, patient = results.pairs[0], any(run.settings["patience"] for run in results.runs)
    caption = (
        f"Variations, as in the paper's Table 3 ({results.label}). Our figures are {pair} on the "
        f"{results.corpora[pair]['names']['dev']} set, from each run's last checkpoint "
        f"({results.caveat()}). The paper's are for its full-size row, en-de on newstest2013. "
        + "With patience, the best checkpoint stands in for the last. "
        * patient
        + "A blank setting is the base's. PPL is per subword, and BLEU is the paper's kind. "
        "95% is sacreBLEU's bootstrap interval. p is of a paired test against the base, "
        f"Holm-corrected for {len(rows) - 1} rows, which allows for {results.allowed_for()}."
    )
    if (frame["seeds"] > 1).any():
        caption += " Rows with several seeds give the mean ± the standard deviation (seeds)."
    caption += _without_score(results, "row")
    return Table(caption, columns, blocks)


def _unscored_row(line: dict[str, str], columns: list[Column]) -> list[str]:
    figures = [line["outcome"] if column.title == "sacreBLEU" else "" for column in columns[2:]]
    return [line["group"] and f"({line['group']})", line["row"], *figures]


def _without_score(results: Results, kind: Literal["system", "row"]) -> str:
    names = [f"{run['name']} ({found.outcome})" for run, found in results.setbacks if run[kind]]
    return f" No score, and no part in any mean: {', '.join(names)}." if names else ""


def _table3_row(row: Any, base: Any, first: bool) -> list[str]:
    sacrebleu = f"{row['sacrebleu']:.1f}"
    if row["seeds"] > 1:
        sacrebleu += f" ± {row['sacrebleu_sd']:.1f} ({row['seeds']})"
    return [
        f"({row['group']})" if first and row["group"] else "",
        row["row"],
        *(str(row[key]) if row is base or row[key] != base[key] else "" for key in SHOWN_SETTINGS),
        row["other_changes"],
        compact(_number(row["ppl"], ".2f")),
        f"{row['bleu_paper_kind']:.1f}",
        sacrebleu,
        _interval(row),
        _p(row),
        f"{row['params'] / 1e6:.2f}M",
        _number(row["paper_ppl"], ".2f"),
        _number(row["paper_bleu"], ".1f"),
        _number(row["paper_params_millions"], ".0f", "M"),
    ]


def data_table(results: Results) -> Table:
    columns = [Column("Pair", numeric=False), Column("Corpus", numeric=False)]
    columns += [Column(t) for t in ("Training pairs", "Target tokens", "Dev", "Test", "Vocabulary")]
    columns += [Column("Dropped from training", numeric=False)]
    columns += [Column(f"Training pairs also in {split}") for split in ("dev", "test")]
    rows = []
    for pair in results.pairs:
        corpus, encoding = results.corpora[pair], results.encodings[pair]
        counts = [encoding["pairs"], encoding["target_tokens"]]
        counts += [corpus["pairs"]["dev"], corpus["pairs"]["test"], encoding["vocab_size"]]
        reasons = corpus["dropped"] | {"too long": encoding["too_long"]}
        dropped = ", ".join(f"{count:,} {reason}" for reason, count in reasons.items() if count)
        cells = [*(f"{n:,}" for n in counts), dropped or "none"]
        rows.append(
            [pair, corpus["title"], *cells, *(f"{n:,}" for n in corpus["overlap"].values())]
        )
    credits = dict.fromkeys(corpus["credit"] for corpus in results.corpora.values())
    return Table(" ".join(credits), columns, [rows])


def runs_table(results: Results, beside_the_paper: bool = True) -> Table:
    titles = ("N", "d_model", "Parameters", "Steps", "Epochs", "Checkpoints averaged")
    columns = [Column("Run", numeric=False), *map(Column, titles)]
    columns += [Column("Training time"), Column("On", numeric=False)]
    rows = []
    for run in results.systems:
        record, runtime = run.training, run.training["runtime"]
        counts = [run.settings["N"], run.settings["d_model"], record["params"], record["step"]]
        machine = f"{runtime['device']}, {runtime['threads']} thread(s), {runtime['precision']}"
        machine += f", {runtime['ranks']} ranks" if runtime["ranks"] > 1 else ""
        rest = [
            f"{record['epochs']:.1f}",
            str(len(run.averaged_steps)),
            duration(record["seconds"]),
        ]
        rows.append([run.name, *(f"{count:,}" for count in counts), *rest, machine])
    caption = f"The base takes {results.base.settings['batch_tokens']:,} tokens a step."
    if beside_the_paper:
        caption = (
            f"The models of Table 2. {caption} The paper's base has N 6 and d_model 512, with "
            "100,000 steps of 25,000 tokens."
        )
    if results.base.settings["patience"]:
        first, *_, last = results.base.averaged_steps * 2
        caption += (
            f" Its checkpoints of steps {first:,} to {last:,}, around its best, are averaged."
        )
    return Table(caption, columns, [rows])


def _interval(row: Any) -> str:
    return f"{row['sacrebleu_low']:.1f}–{row['sacrebleu_high']:.1f}"


def _p(row: Any) -> str:
    return "< 0.001" if row["p_holm"] < 0.001 else _number(row["p_holm"], ".3f")


def _number(value: Any, style: str, unit: str = "") -> str:
    return "" if pd.isna(value) else f"{value:{style}}{unit}"


def _flops(value: Any) -> str:
    return short_exponent(_number(value, ".1e"))
