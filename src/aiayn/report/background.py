"""The tables that say what was trained, on what, and how it translates."""

from aiayn.base.progress import duration
from aiayn.experiment.results import Results
from aiayn.report.formats import Column, Table, counted, listed, tabulate
from aiayn.report.frames import systems_of
from aiayn.report.health import leaks
from aiayn.report.table2 import system_name

_DATA_CELLS = {
    "Pair": "{pair}",
    "Training pairs": "{pairs:,}",
    "Target tokens": "{target_tokens:,}",
    "Dev": "{dev:,}",
    "Test": "{test:,}",
    "Vocabulary": "{vocab_size:,}",
    "Dropped": "{dropped}",
    "Also in dev": "{in_dev:,}",
    "Also in test": "{in_test:,}",
}
_RUN_CELLS = {
    "Run": "{run}",
    "N": "{N:d}",
    "d_model": "{d_model:d}",
    "Parameters": "{params:,}",
    "Steps": "{step:,}",
    "Tokens a step": "{batch_tokens:,}",
    "Epochs": "{epochs:.1f}",
    "Checkpoints averaged": "{averaged:d}",
    "Time": "{time:}",
}


def data_findings(results: Results) -> list[str]:
    credits = dict.fromkeys(corpus["credit"] for corpus in results.corpora.values())
    return [*credits, *leaks(results)]


def data_table(results: Results) -> Table:
    lines = []
    for pair in results.pairs:
        corpus, encoding = results.corpora[pair], results.encodings[pair]
        reasons = corpus["dropped"] | {"too long": encoding["too_long"]}
        dropped = ", ".join(f"{count:,} {reason}" for reason, count in reasons.items() if count)
        overlap = {f"in_{split}": count for split, count in corpus["overlap"].items()}
        lines.append({"pair": pair, "dropped": dropped or "none", **encoding})
        lines[-1] |= corpus["pairs"] | overlap
    caption = (
        f"The data ({results.caveat()}). The last three columns count training pairs: those that "
        "were dropped, and those that also occur in the dev or the test set."
    )
    return tabulate(caption, lines, _DATA_CELLS)


def training_findings(results: Results) -> list[str]:
    trained = [run.training for run in results.runs if not run.same_as]
    machines = dict.fromkeys(
        f"{runtime['device']} ({counted(runtime['threads'], 'thread')}, {runtime['precision']}"
        + (f", {runtime['ranks']} ranks)" if runtime["ranks"] > 1 else ")")
        for runtime in (record["runtime"] for record in trained)
    )
    time = duration(sum(record["seconds"] for record in trained))
    found = [f"Training took {time} for {counted(len(trained), 'run')}, on {listed(machines)}."]
    if results.base.settings["patience"]:
        first, *_, last = results.base.averaged_steps * 2
        found.append(
            f"The base's checkpoints of steps {first:,} to {last:,}, around its best, are averaged."
        )
    return found


def runs_table(results: Results) -> Table:
    lines = [
        {**run.training, **run.settings, "run": run.name, "averaged": len(run.averaged_steps)}
        | {"time": duration(run.training["seconds"])}
        for run in results.systems
    ]
    caption = f"The first seed of each system ({results.caveat()})."
    if not results.is_own:
        caption += " The paper's base has N 6 and d_model 512, with 100,000 steps of 25,000 tokens."
    return tabulate(caption, lines, _RUN_CELLS)


def sample_tables(results: Results) -> list[Table]:
    """One for each pair that has samples."""
    tables = []
    for pair in results.pairs:
        blocks: dict[str, list[list[str]]] = {}
        for first, system, scored in systems_of(results):
            for sample in scored[0].evaluation.get("samples", ()) if first.pair == pair else ():
                given = [["Source", sample["source"]], ["Reference", sample["reference"]]]
                block = blocks.setdefault(sample["source"], [row for row in given if row[1]])
                block.append([system_name(system), sample["translation"]])
        caption = (
            f"Sentences that were written for this project, as each system's first seed translates "
            f"them ({results.caveat(pair)})."
        )
        columns = [Column("", numeric=False), Column(pair, numeric=False)]
        tables += [Table(caption, columns, list(blocks.values()), headed=True)] if blocks else []
    return tables
