"""Do sinusoids carry over to longer sentences than were trained on, as section 3.5 hopes?

A pair's length is that of its longer side, in subword tokens.
"""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from aiayn.base import paths
from aiayn.base.errors import SettingError, require_at_least, require_at_most
from aiayn.base.files import read_json
from aiayn.base.progress import say
from aiayn.base.skipping import note_of, why_skipped
from aiayn.corpus.lines import Pair
from aiayn.corpus.prepare import read_split, splits_to_test
from aiayn.data.encoded import encode_split
from aiayn.data.vocabulary import Vocabulary
from aiayn.decoding.ensemble import Ensemble
from aiayn.decoding.settings import SearchSettings
from aiayn.experiment.evaluate import checked_translations, sentence_losses
from aiayn.experiment.loading import load_run_model
from aiayn.experiment.measured import Measured, Rows
from aiayn.experiment.plan import run_settings
from aiayn.experiment.rows import switched_off
from aiayn.experiment.runs import RUN_KEYS, last_only, training_settings
from aiayn.scoring.bootstrap import Draws, bootstrap_interval, draws
from aiayn.scoring.metrics import sacrebleu_of_each, sentence_counts
from aiayn.scoring.noise import Gap, SeedNoise
from aiayn.studies.extrapolation_section import CONTROL, section
from aiayn.studies.study import Context, NothingToMeasure, Setup, Study
from aiayn.training.loss import per_token_perplexity

SHORT = "short"  # its data, and its section of params.yaml
SHORT_RUNS = {
    "sinusoidal": "short-sinusoidal",
    "learned": "short-learned",
    "rotary": "short-rotary",
}
_SHORT_KEYS = [key for key in RUN_KEYS if key not in ("positions", "max_positions", "extra_length")]
LONGEST = 3
EDGES = (0.75, 1, 1.25, 1.5, 2, LONGEST)  # of the buckets, in trained lengths
TRIES_A_SENTENCE = 200


@dataclass(frozen=True)
class Settings:
    short_length: int = 30  # the most tokens on a side, in training
    bucket_size: int = 200
    short_rotary: bool = False

    def __post_init__(self) -> None:
        require_at_least(1, self, "short_length", "bucket_size")
        require_at_most(300, self, "short_length")
        require_at_most(10_000, self, "bucket_size")


@dataclass(frozen=True)
class Task:
    pair: str
    short_length: int
    bucket_size: int
    search: SearchSettings


def configure(s: Settings, context: Context) -> Setup:
    values = last_only(context.base.changed(context.own, SHORT, _SHORT_KEYS))
    longest, pair = LONGEST * s.short_length, context.pair
    # An output may outgrow its input by the longest reference, and the table has room for that.
    values = values.fixed(max_length=s.short_length, extra_length=longest)
    values = values.fixed(max_positions=2 * longest + 2)
    files: dict[Path, Any] = {}
    files[paths.config("studies", SHORT)] = {"pair": pair, "short_length": s.short_length}
    for positions, run in SHORT_RUNS.items():
        try:
            settings = training_settings(pair, values.fixed(positions=positions), SHORT).to_json()
        except SettingError as error:  # The base may not take this kind of positions.
            if error.key != values.origins["positions"]:
                raise
            settings = note_of(str(error))
        files[paths.config("train", run)] = settings
    if not s.short_rotary:
        files[paths.config("train", SHORT_RUNS["rotary"])] = note_of(switched_off("short_rotary"))
    return Setup(Task(pair, s.short_length, s.bucket_size, values.build(SearchSettings)), files)


def prepare(saved: dict[str, Any]) -> None:
    """Encode the short training and dev pairs, with the pair's own vocabulary."""
    pair, short_length, out = saved["pair"], saved["short_length"], paths.ENCODED / SHORT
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
    items: list[tuple[int, ...]]  # the numbers of the one or more pairs that make up each


def buckets(lengths: Sequence[tuple[int, int]], trained: int, size: int) -> Iterator[Bucket]:
    """Of `size` items. One that cannot be filled widens the next, on its side of `trained`."""
    rng, shortest = random.Random(0), 1
    for longest in sorted({max(round(edge * trained), 1) for edge in EDGES}):
        items = _fill(lengths, range(shortest, longest + 1), size, rng)
        if len(items) == size:
            yield Bucket(shortest, longest, items)
        if len(items) == size or longest == trained:
            shortest = longest + 1


def _fill(
    lengths: Sequence[tuple[int, int]], wanted: range, size: int, rng: random.Random
) -> list[tuple[int, ...]]:
    """Whole sentences first, and then different sentences joined."""
    whole = [(n,) for n, sides in enumerate(lengths) if max(sides) in wanted]
    items: dict[tuple[int, ...], None] = dict.fromkeys(sorted(whole, key=lambda _: rng.random()))
    parts = [n for n, sides in enumerate(lengths) if min(sides) and max(sides) < wanted.start]
    for _ in range(TRIES_A_SENTENCE * size if parts else 0):
        if len(items) >= size:
            break
        joined, source, target = [], 0, 0
        while max(source, target) < wanted.start:
            joined.append(n := parts[int(rng.random() * len(parts))])
            source, target = source + lengths[n][0], target + lengths[n][1]
        if max(source, target) in wanted and len(set(joined)) == len(joined):
            items[tuple(joined)] = None
    return list(items)[:size]


def measure(task: Task) -> Measured:
    pair, short_length, bucket_size = task.pair, task.short_length, task.bucket_size
    runs = {kind: run for kind, run in SHORT_RUNS.items() if not why_skipped(paths.MODELS / run)}
    runs = {CONTROL: f"base-{pair}"} | runs
    models, corpus = {kind: load_run_model(run) for kind, run in runs.items()}, paths.CORPORA / pair
    splits = ["dev", *splits_to_test(corpus, pair)]
    text = [one for split in splits for one in read_split(corpus, pair, split)]
    pieces = map(models["learned"].vocabulary.encode, text)
    found = list(buckets([(len(s), len(t)) for s, t in pieces], short_length, bucket_size))
    if not (found and found[0].longest <= short_length < found[-1].longest):
        raise NothingToMeasure(
            f"The {len(text):,} dev and test pairs cannot fill buckets of {bucket_size:,} on both "
            f"sides of {short_length} tokens. Change studies.short_length or studies.bucket_size."
        )
    lines: Rows = []
    for shortest, longest, items in found:
        pairs = [_joined([text[n] for n in item]) for item in items]
        bucket = {"shortest": shortest, "longest": longest, "trained": longest <= short_length}
        bucket |= {"sentences": len(items), "joined": sum(len(item) > 1 for item in items)}
        scored = {kind: _scores(runs[kind], models[kind], pairs, task.search) for kind in runs}
        for kind, (figures, bleu) in scored.items():
            gap = Gap.of([(1, bleu), (-1, scored[CONTROL][1])], SeedNoise())
            loss = dict(
                zip(("gap", "gap_low", "gap_high"), (gap.value, *gap.interval()), strict=True)
            )
            lines.append({"positions": kind} | bucket | figures | loss)
    metrics = {
        f"{line['positions']}/up_to_{line['longest']}/{key}": line[key]
        for line in lines
        for key in ("sacrebleu", "ppl", "length_ratio")
    }
    record = read_json(paths.result("study-training", SHORT_RUNS["learned"]))
    facts = {"steps": record["step"], "epochs": record["epochs"]}
    facts |= {"positions": record["settings"]["model"]["max_positions"]}
    control = run_settings(runs[CONTROL]).train
    facts |= {"control_steps": control.steps, "control_patience": control.patience}
    return {"tables": {"extrapolation": lines}, "metrics": metrics, "facts": facts}


def _joined(pairs: list[Pair]) -> Pair:
    return " ".join(source for source, _ in pairs), " ".join(target for _, target in pairs)


def _scores(
    run: str, model: Ensemble, pairs: list[Pair], search: SearchSettings
) -> tuple[dict[str, Any], Draws]:
    sources, references = zip(*pairs, strict=True)
    outputs = checked_translations(run, model, sources, search)
    counts = sentence_counts(outputs, references, model.pair.split("-")[1])
    bleu = draws([counts], sacrebleu_of_each)
    low, high = bootstrap_interval(bleu)
    return {
        "sacrebleu": bleu[0, 0],
        "low": low,
        "high": high,
        "ppl": per_token_perplexity(*sentence_losses(model, pairs).sum(axis=0)),
        "length_ratio": counts[:, 0].sum() / counts[:, 1].sum(),
    }, bleu


STUDY = Study(
    "Extrapolation: longer sentences than were trained on",
    measure,
    section,
    Settings,
    works_on="models",
    top_key=SHORT,
    configure=configure,
    task=Task,
    prepare=prepare,
    runs=tuple(SHORT_RUNS.values()),
    needed_runs=2,
)
