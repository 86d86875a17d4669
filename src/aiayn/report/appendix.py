"""The sections that say how each system was trained, and on what."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain
from typing import TYPE_CHECKING

from aiayn.base.progress import duration
from aiayn.corpus.filters import filters_text
from aiayn.report.diagnostics import dropped_pairs
from aiayn.report.figures import FAINT, colour_of, log_perplexity, titled_figure
from aiayn.report.paper_tables import departures_of
from aiayn.report.section import (
    Line,
    Picture,
    Section,
    counted,
    listed,
    settings_text,
    tabulate,
)
from aiayn.results.record import Record
from aiayn.results.results import Results
from aiayn.training.record import Runtime

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LINE_STYLES = ("-", "--", ":", "-.")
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


def training_section(results: Results) -> Section:
    caption = f"The first seed of each system ({results.conditions()})."
    if not results.plan.is_own:
        caption += " The paper's base has N 6 and d_model 512, with 100,000 steps of 25,000 tokens."
    curves = Picture(
        "learning-curves",
        "Training loss and dev scores by step",
        lambda: _learning_curves(results),
    )
    return Section(
        "training",
        "Training",
        findings=[_training_time(results), *_recipes(results), *_checkpoints_of_base(results.base)],
        tables=[tabulate(caption, map(_run_line, results.systems), _RUN_CELLS)],
        pictures=[curves],
    )


def _run_line(record: Record) -> Line:
    return {
        **record.training,
        **record.run.settings,
        "run": record.name,
        "averaged": len(record.averaged_steps),
        "time": duration(record.training["seconds"]),
    }


def _recipes(results: Results) -> list[str]:
    """Of the systems that have any but the usual one. Those that share it share a sentence."""
    runs_by_recipe: dict[str, list[str]] = {}
    for record in results.systems:
        if recipe := settings_text(departures_of(record.run)):
            runs_by_recipe.setdefault(recipe, []).append(record.name)
    return [f"{listed(runs)} trained with {recipe}." for recipe, runs in runs_by_recipe.items()]


def _training_time(results: Results) -> str:
    """Runs that share their training count once."""
    shared = {results.plan.trained_as(record.run).name: record for record in results.records}
    trainings = [record.training for record in shared.values()]
    machines = dict.fromkeys(_machine(training["runtime"]) for training in trainings)
    time = duration(sum(training["seconds"] for training in trainings))
    return f"Training took {time} for {counted(len(trainings), 'run')}, on {listed(machines)}."


def _machine(runtime: Runtime) -> str:
    details = [counted(runtime["threads"], "thread"), runtime["precision"]]
    if runtime["fp32_layers"]:
        details.append(f"but fp32 in {listed(runtime['fp32_layers'])}")
    if runtime["ranks"] > 1:
        details.append(f"{runtime['ranks']} ranks")
    return f"{runtime['device']} ({', '.join(details)})"


def _checkpoints_of_base(base: Record) -> list[str]:
    """Where they may not be its last few."""
    steps = base.averaged_steps
    has_patience = base.run.training.train.patience
    if len(steps) == 1 and (has_patience or not base.run.paper_method):
        return [f"The base's model is its checkpoint of step {steps[0]:,}, and not an average."]
    if has_patience:
        span = f"{steps[0]:,} to {steps[-1]:,}"
        return [f"The base's checkpoints of steps {span}, around its best, are averaged."]
    return []


def _learning_curves(results: Results) -> Figure:
    figure = titled_figure(results.conditions(), height=3.8)
    has_bleu = any(_curve(record, "dev_bleu")[0] for record in results.systems)
    loss, ppl, *bleu = figure.subplots(1, 3 if has_bleu else 2)
    others = [record for record in results.records if not results.plan.is_system(record.run)]
    for record in others:
        label = "the other rows and seeds" if record is others[0] else None
        ppl.plot(*_curve(record, "dev_ppl"), color=FAINT, linewidth=0.7, label=label)
    rows = list(dict.fromkeys(record.row for record in results.systems))
    for record in results.systems:
        colour = colour_of(results.pairs.index(record.pair))
        style = _LINE_STYLES[rows.index(record.row) % len(_LINE_STYLES)]
        loss.plot(*_curve(record, "loss"), color=colour, linestyle=style)
        ppl.plot(*_curve(record, "dev_ppl"), color=colour, linestyle=style, label=record.name)
        for axes in bleu:
            axes.plot(*_curve(record, "dev_bleu"), color=colour, linestyle=style)
            axes.set(xlabel="step", ylabel="dev BLEU: greedy, on each run's sample")
    loss.set(xlabel="step", ylabel="training loss, with label smoothing")
    ppl.set(xlabel="step", ylabel="dev perplexity")
    log_perplexity(ppl)
    ppl.legend()
    return figure


def _curve(record: Record, key: str) -> tuple[list[int], list[object]]:
    points = [point for point in record.training["curve"] if key in point]
    return [point["step"] for point in points], [point.get(key) for point in points]


def data_section(results: Results) -> Section:
    records = [results.first_of(pair) for pair in results.pairs]
    credits = dict.fromkeys(record.corpus["credit"] for record in records)
    caption = (
        f"The data ({results.conditions()}). The last three columns count training pairs: those "
        "that were dropped, and those that also occur in the dev or the test set."
    )
    findings = [*credits, *chain.from_iterable(map(_changes, records)), *map(_leaks, records)]
    if not results.plan.is_own:
        findings += map(_hashes, records)
    return Section(
        "data",
        "Data",
        findings=findings,
        tables=[tabulate(caption, map(_data_line, records), _DATA_CELLS)],
    )


def _changes(record: Record) -> Iterator[str]:
    """What data.extra_files and data.filters did to the training text."""
    if "extra_pairs" in record.corpus:
        extra = counted(record.corpus["extra_pairs"], "pair")
        yield f"Extra files added {extra} to the {record.pair} training text."
    if "filters" in record.corpus:
        yield filters_text(record.pair, record.corpus["filters"])


def _leaks(record: Record) -> str:
    """What the training text gives away of the test set."""
    sources = counted(record.corpus["seen_sources"]["test"], "test source")
    copies = counted(record.corpus["copies"], "pair")
    return (
        f"The {record.pair} training text has {sources} with another target, and {copies} with "
        "identical sides."
    )


def _hashes(record: Record) -> str:
    files = [f"train.{language}" for language in record.pair.split("-")]
    starts = [f"{record.corpus['sha256'][file][:12]} for {file}" for file in files]
    return f"The sha256 of the clean {record.pair} text starts with {listed(starts)}."


def _data_line(record: Record) -> Line:
    corpus = record.corpus
    dropped = [f"{count:,} {reason}" for reason, count in dropped_pairs(record).items() if count]
    return {
        **record.encoding,
        "pair": record.pair,
        "dev": corpus["pairs"]["dev"],
        "test": corpus["pairs"]["test"],
        "dropped": ", ".join(dropped) or "none",
        "in_dev": corpus["overlap"]["dev"],
        "in_test": corpus["overlap"]["test"],
    }
