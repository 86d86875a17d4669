"""Do sinusoids carry over to longer sentences than were trained on, as section 3.5 hopes?

A pair's length is that of its longer side, in subword tokens.
"""

from __future__ import annotations

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

from aiayn.base import paths
from aiayn.base.files import read_json
from aiayn.base.progress import say
from aiayn.base.skipping import failure_at
from aiayn.corpus.lines import Pair
from aiayn.corpus.prepare import read_split, splits_to_test
from aiayn.data.encoded import encode_split
from aiayn.data.vocabulary import Vocabulary
from aiayn.experiment.plan import BASE, Run, StudyInputs
from aiayn.experiment.studies import LONGEST_TESTED, SHORT, SHORT_RUNS
from aiayn.report.differences import LEVEL, in_points
from aiayn.report.figures import colour_of, log_perplexity, titled_figure
from aiayn.report.section import Line, Picture, Section, Table, column, grouped, tabulate
from aiayn.results.difference import Difference, SeedNoise
from aiayn.results.record import Measured, NothingToMeasure, Rows
from aiayn.results.results import Results
from aiayn.scoring.bootstrap import Draws, bootstrap_interval, draws
from aiayn.scoring.metrics import sacrebleu_of_each, sentence_counts

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from aiayn.decoding.ensemble import Ensemble

TITLE = "Extrapolation: longer sentences than were trained on"
CONTROL = "control"  # the base model, which trained on all lengths
NEEDED = ("sinusoidal", "learned")  # The rotary model is measured if there is one.
EDGES = (0.75, 1, 1.25, 1.5, 2, LONGEST_TESTED)  # of the buckets, in trained lengths
TRIES_AN_ITEM = 200

Lengths = Sequence[tuple[int, int]]  # of each pair's source and target
Item = tuple[int, ...]  # the places of one pair, or of several that are joined


def prepare(task: dict[str, Any]) -> None:
    """Encode the short training and dev pairs, with the pair's own vocabulary."""
    pair = task["pair"]
    short_length = task["short_length"]
    out = paths.ENCODED / SHORT
    vocabulary = Vocabulary.load(paths.ENCODED / pair)
    for split in ("dev", "train"):
        text = read_split(paths.CORPORA / pair, pair, split)
        lengths, longer = encode_split(text, vocabulary, out, split, short_length)
        if not len(lengths):
            raise NothingToMeasure(
                f"No {split} pair has at most {short_length} tokens. Raise studies.short_length."
            )
    vocabulary.save(out)
    say(f"{pair}: {len(lengths):,} short training pairs, without {longer:,} longer ones")


class Bucket(NamedTuple):
    shortest: int
    longest: int
    items: list[Item]


def buckets(lengths: Lengths, trained: int, size: int) -> Iterator[Bucket]:
    """Of `size` items. One that cannot be filled widens the next, on its side of `trained`."""
    rng = random.Random(0)
    shortest = 1
    for longest in sorted({max(round(edge * trained), 1) for edge in EDGES}):
        items = _fill(lengths, range(shortest, longest + 1), size, rng)
        if len(items) == size:
            yield Bucket(shortest, longest, items)
        if len(items) == size or longest == trained:
            shortest = longest + 1


def _fill(lengths: Lengths, wanted: range, size: int, rng: random.Random) -> list[Item]:
    """Whole sentences first, and then different sentences joined."""
    # Only `random()` gives the same numbers under every version of Python.
    whole = [(place,) for place, sides in enumerate(lengths) if max(sides) in wanted]
    items: dict[Item, None] = dict.fromkeys(sorted(whole, key=lambda _: rng.random()))
    shorter = [n for n, sides in enumerate(lengths) if min(sides) and max(sides) < wanted.start]
    for _ in range(TRIES_AN_ITEM * size):
        if len(items) >= size or not shorter:
            break
        joined: list[int] = []
        while _joined_length(lengths, joined) < wanted.start:
            joined.append(shorter[int(rng.random() * len(shorter))])
        if _joined_length(lengths, joined) in wanted and len(set(joined)) == len(joined):
            items[tuple(joined)] = None
    return list(items)[:size]


def _joined_length(lengths: Lengths, places: Sequence[int]) -> int:
    source = sum(lengths[place][0] for place in places)
    target = sum(lengths[place][1] for place in places)
    return max(source, target)


@dataclass(frozen=True)
class _System:
    run: Run
    model: Ensemble

    def score(self, pairs: list[Pair]) -> tuple[Line, Draws]:
        """Its figures, and its sacreBLEU on resampled pairs."""
        from aiayn.results.evaluation import sentence_losses, translate  # These import torch.
        from aiayn.training.loss import per_token_perplexity

        sources, references = zip(*pairs, strict=True)
        outputs = [output.text for output in translate(self.run, self.model, sources)]
        counts = sentence_counts(outputs, references, language=self.run.pair.split("-")[1])
        bleu = draws([counts], sacrebleu_of_each)
        low, high = bootstrap_interval(bleu)
        figures = {
            "sacrebleu": float(bleu[0, 0]),
            "low": low,
            "high": high,
            "ppl": per_token_perplexity(*sentence_losses(self.model, pairs).sum(axis=0)),
            "length_ratio": float(counts[:, 0].sum() / counts[:, 1].sum()),
        }
        return figures, bleu


def measure(inputs: StudyInputs) -> Measured:
    trained = inputs.settings["short_length"]
    size = inputs.settings["bucket_size"]
    systems = _load_systems(inputs.runs)
    learned = systems["learned"]
    corpus = paths.CORPORA / learned.run.pair
    splits = ["dev", *splits_to_test(corpus, learned.run.pair)]
    text = [pair for split in splits for pair in read_split(corpus, learned.run.pair, split)]
    encoded = map(learned.model.vocabulary.encode, text)
    lengths = [(len(source), len(target)) for source, target in encoded]
    filled = list(buckets(lengths, trained, size))
    if not (filled and filled[0].longest <= trained < filled[-1].longest):
        raise NothingToMeasure(
            f"The {len(text):,} dev and test pairs cannot fill buckets of {size:,} on both sides "
            f"of {trained} tokens. Change studies.short_length or studies.bucket_size."
        )
    lines = [line for bucket in filled for line in _bucket_lines(systems, text, bucket, trained)]
    metrics = {
        f"{line['positions']}/up_to_{line['longest']}/{key}": line[key]
        for line in lines
        for key in ("sacrebleu", "ppl", "length_ratio")
    }
    training = read_json(paths.result("training", learned.run.name))
    facts = {
        "steps": training["step"],
        "epochs": training["epochs"],
        "positions": learned.run.training.model.max_positions,
    }
    return Measured({"extrapolation": lines}, metrics, facts)


def _load_systems(runs: Sequence[Run]) -> dict[str, _System]:
    """By their kind of positions, after the control."""
    from aiayn.results.evaluation import model_to_measure  # imports torch

    base, *short_runs = runs
    by_kind = {SHORT_RUNS[run.name]: run for run in short_runs}
    for kind in NEEDED:
        if kind not in by_kind:
            raise NothingToMeasure(f"The base's architecture does not take {kind} positions.")
    # The control decodes as the others do, whose search leaves room for the longest references.
    control = replace(base, decode=short_runs[0].decode, paper_method=True)
    systems = {CONTROL: _System(control, model_to_measure(control))}
    for kind, run in by_kind.items():
        if kind in NEEDED or not failure_at(paths.MODELS / run.name):
            systems[kind] = _System(run, model_to_measure(run))
    return systems


def _bucket_lines(
    systems: dict[str, _System], text: list[Pair], bucket: Bucket, trained: int
) -> Rows:
    pairs = [_joined([text[place] for place in item]) for item in bucket.items]
    scored = {kind: system.score(pairs) for kind, system in systems.items()}
    _, control_bleu = scored[CONTROL]
    lines = []
    for kind, (figures, bleu) in scored.items():
        difference = Difference.of([(1, bleu), (-1, control_bleu)], SeedNoise())
        low, high = difference.interval()
        lines.append(
            {
                "positions": kind,
                "shortest": bucket.shortest,
                "longest": bucket.longest,
                "trained": bucket.longest <= trained,
                "sentences": len(bucket.items),
                "joined": sum(len(item) > 1 for item in bucket.items),
                **figures,
                "gap": difference.value,
                "gap_low": low,
                "gap_high": high,
            }
        )
    return lines


def _joined(pairs: list[Pair]) -> Pair:
    return " ".join(source for source, _ in pairs), " ".join(target for _, target in pairs)


def section(measured: Measured, results: Results) -> Section:
    conditions = results.conditions()
    trained = results.plan.studies.short_length
    facts = measured.facts
    by_kind = grouped(measured.tables["extrapolation"], "positions")
    control = by_kind[CONTROL]
    short = {kind: lines for kind, lines in by_kind.items() if kind != CONTROL}
    base = results.plan.base.training.train
    steps = f"at most {base.steps:,}" if base.patience else f"{base.steps:,}"
    method = (
        f"The control is the base, after {steps} steps on all lengths. The others took "
        f"{facts['steps']:,} steps ({facts['epochs']:.1f} epochs), with one seed, on pairs of at "
        f"most {trained} tokens. The learned table has {facts['positions']} rows, and those past "
        "the trained range keep their random start. Joined items are several sentences, which is "
        "new to every model."
    )
    return Section(
        "extrapolation",
        TITLE,
        findings=_findings(control, short, may_judge=not results.obstacles([BASE])),
        tables=[_table(control, short, conditions)],
        pictures=[Picture("extrapolation", TITLE, lambda: _figure(by_kind, trained, conditions))],
        csv=measured.tables,
        conditions=conditions,
        method=method,
    )


def _findings(control: Rows, short: dict[str, Rows], may_judge: bool) -> list[str]:
    """They set the last bucket of the trained range beside one beyond it."""
    near = max(place for place, line in enumerate(control) if line["trained"])
    beyond = range(near + 1, len(control))
    # Joined sentences are new in more than their length, so they decide only if nothing else can.
    far = max((place for place in beyond if not control[place]["joined"]), default=beyond[0])
    inside = control[near]
    outside = control[far]
    kind = f"{outside['joined']} of them joined" if outside["joined"] else "all of them real"
    findings = [
        "Scores change with length for any model: the control's sacreBLEU goes from "
        f"{inside['sacrebleu']:.1f} at the end of the trained range to {outside['sacrebleu']:.1f} "
        f"at {outside['shortest']} to {outside['longest']} tokens ({outside['sentences']} "
        f"sentences, {kind})."
    ]
    for positions, lines in short.items():
        findings.append(
            f"With {positions} positions, the difference from the control goes from "
            f"{lines[near]['gap']:+.1f} to {lines[far]['gap']:+.1f}."
        )
    sinusoids = short["sinusoidal"]
    fall_behind = sinusoids[far]["gap_high"] < min(sinusoids[near]["gap_low"], 0)
    if fall_behind and may_judge:
        findings.append(
            "The paper hopes that sinusoids carry over to longer sentences. Here they fall behind "
            "the control, by more than the noise. At another scale they may not."
        )
    return findings


def _table(control: Rows, short: dict[str, Rows], conditions: str) -> Table:
    shown = [{**line, "range": "inside" if line["trained"] else "beyond"} for line in control]
    cells = {
        "Tokens": "{shortest:d} to {longest:d}",
        "Trained range": "{range}",
        "Sentences": "{sentences:d}",
        "Joined": "{joined:d}",
        "Control": "{sacrebleu:.1f}",
    }
    for kind, lines in short.items():
        cells[f"Δ {kind}"] = "{" + kind + ":}"
        for fields, line in zip(shown, lines, strict=True):
            fields[kind] = in_points(line["gap"], line["gap_low"], line["gap_high"], places=1)
    caption = (
        f"Dev and test pairs by the subword tokens of their longer side ({conditions}). Δ is a "
        f"model's sacreBLEU minus the control's, with a {LEVEL} interval for the choice of "
        "sentences."
    )
    return tabulate(caption, shown, cells)


def _figure(by_kind: dict[str, Rows], trained: int, conditions: str) -> Figure:
    figure = titled_figure(conditions)
    titles = {"sacrebleu": "sacreBLEU", "ppl": "PPL", "length_ratio": "Length ratio"}
    panels = dict(zip(titles, figure.subplots(1, len(titles)), strict=True))
    for key, axes in panels.items():
        axes.axvspan(0, trained, color="#eeeeee", label="trained range")
        for place, (kind, lines) in enumerate(by_kind.items()):
            colour = colour_of(place)
            lengths = column(lines, "longest")
            axes.plot(lengths, column(lines, key), marker="o", color=colour, label=kind)
            if key == "sacrebleu":
                band = column(lines, "low"), column(lines, "high")
                axes.fill_between(lengths, *band, color=colour, alpha=0.2)
        axes.set(xlabel="subword tokens, at most", ylabel=titles[key], xlim=(0, None))
    log_perplexity(panels["ppl"])
    panels["sacrebleu"].legend()
    return figure
