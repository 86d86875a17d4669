"""Do sinusoids carry over to longer sentences than were trained on, as section 3.5 hopes?

A pair's length is that of its longer side, in pieces.
"""

import random
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from aiayn.base import paths
from aiayn.base.files import read_json
from aiayn.corpus.lines import Pair
from aiayn.corpus.prepare import EVALUATED, read_split
from aiayn.decoding.ensemble import Ensemble
from aiayn.decoding.translator import Translator
from aiayn.metrics.bleu import sacrebleu_of, sentence_counts
from aiayn.metrics.bootstrap import bootstrap_interval, draws
from aiayn.metrics.evaluate import sentence_losses
from aiayn.studies.record import NothingToMeasure, Rows, Study
from aiayn.studies.settings import LONGEST, SHORT_RUNS
from aiayn.training.objective import per_token_perplexity

EDGES = (0.75, 1, 1.25, 1.5, 2, LONGEST)  # of the buckets, in trained lengths
TRIES_A_SENTENCE = 200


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


def measure_extrapolation(
    pair: str, short_length: int, bucket_size: int, search: dict[str, Any]
) -> Study:
    models = {kind: Ensemble.load([paths.MODELS / run]) for kind, run in SHORT_RUNS.items()}
    text = [one for split in EVALUATED for one in read_split(paths.CORPORA / pair, pair, split)]
    pieces = map(models["learned"].vocabulary.encode, text)
    found = list(buckets([(len(s), len(t)) for s, t in pieces], short_length, bucket_size))
    if not (found and found[0].longest <= short_length < found[-1].longest):
        raise NothingToMeasure(
            f"The {len(text):,} dev and test pairs cannot fill buckets of {bucket_size:,} on both "
            f"sides of {short_length} pieces. Change studies.short_length or studies.bucket_size."
        )
    lines: Rows = []
    for shortest, longest, items in found:
        pairs = [_joined([text[n] for n in item]) for item in items]
        bucket = {"shortest": shortest, "longest": longest, "trained": longest <= short_length}
        bucket |= {"sentences": len(items), "joined": sum(len(item) > 1 for item in items)}
        for kind, model in models.items():
            lines.append({"positions": kind} | bucket | _scores(model, pairs, search))
    metrics = {
        f"{line['positions']}/up_to_{line['longest']}/{key}": line[key]
        for line in lines
        for key in ("sacrebleu", "ppl", "length_ratio")
    }
    record = read_json(paths.result("study-training", SHORT_RUNS["learned"]))
    facts = {"steps": record["step"], "epochs": record["epochs"]}
    facts |= {"positions": record["settings"]["model"]["max_positions"]}
    return {"tables": {"extrapolation": lines}, "metrics": metrics, "facts": facts}


def _joined(pairs: list[Pair]) -> Pair:
    return " ".join(source for source, _ in pairs), " ".join(target for _, target in pairs)


def _scores(model: Ensemble, pairs: list[Pair], search: dict[str, Any]) -> dict[str, Any]:
    sources, references = zip(*pairs, strict=True)
    outputs = Translator(model).translate(sources, **search)
    counts = sentence_counts(outputs, references, model.pair.split("-")[1])
    bleu = draws([counts], sacrebleu_of)
    low, high = bootstrap_interval(bleu)
    return {
        "sacrebleu": bleu[0, 0],
        "low": low,
        "high": high,
        "ppl": per_token_perplexity(*sentence_losses(model, pairs).sum(axis=0)),
        "length_ratio": counts[:, 0].sum() / counts[:, 1].sum(),
    }
