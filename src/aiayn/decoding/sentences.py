"""From lines of text to their translations: splitting long ones, batching, and keeping order."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain

from aiayn.base.progress import Progress, warn
from aiayn.corpus.languages import has_spaces
from aiayn.corpus.lines import normalize
from aiayn.data.vocabulary import EOS, Vocabulary
from aiayn.decoding.batch import search_batch
from aiayn.decoding.constraints import Constraint
from aiayn.decoding.ensemble import Ensemble
from aiayn.decoding.paragraphs import sentences_of
from aiayn.decoding.search import Goal, Hypothesis, length_penalty
from aiayn.decoding.settings import SearchSettings
from aiayn.kernels.gpus import gpu_memory
from aiayn.kernels.hardware import explained_out_of_memory
from aiayn.kernels.lanes import lane_count
from aiayn.models.protocol import device_of

# Bounds on a batch: its beams, which fill the matrix products, and its cache's slots.
MAX_BEAMS = 512
MAX_SLOTS = 48_000
# A narrow model takes a multiple of both, or its steps would be mostly Python's overhead.
BASE_WIDTH, MULTIPLE_A_LANE = 512, 2
# So does a GPU: one for so many bytes of its memory, for each model.
GPU_BYTES_A_BATCH, MAX_GPU_MULTIPLE = 8 << 30, 8
# Beams × d_model in all. Fewer would not repay the time to load the compiled loops.
BEAM_ELEMENTS_FOR_LOOPS = 1_000 * 128


@dataclass(frozen=True)
class Translation:
    text: str
    score: float  # the log-probability divided by the length penalty
    log_probability: float  # natural, with EOS


def translate_chunks(
    ensemble: Ensemble,
    chunks: Iterable[list[str]],
    search: SearchSettings,
    n: int = 1,
    name: object = "the input",
    split_sentences: bool = False,
) -> Iterator[list[list[Translation]]]:
    """For each chunk, each line's best translations: at most `n`, and one blank for a blank."""
    search.require_room_for(n)
    goal, vocabulary, lines = Goal(search.beam_size, search.alpha, n), ensemble.vocabulary, 0
    source, target = ensemble.pair.split("-")
    gap = "" if split_sentences and not has_spaces(target) else " "
    with Progress("translating", "sentences") as progress:
        for chunk in chunks:
            texts = [
                sentences_of(line, source) if split_sentences else [line]
                for line in map(normalize, chunk)
            ]
            encoded, split = iter(vocabulary.encode([*chain.from_iterable(texts)])), []
            for text in texts:
                lines += 1
                sentences, limit = [next(encoded) for _ in text], ensemble.max_pieces
                if (longest := max(map(len, sentences), default=0)) > limit:
                    warn(
                        f"{name}, line {lines} has {longest:,} subword tokens, and the model's "
                        f"limit is {limit:,}. It is translated in parts; one sentence a line does "
                        "better."
                    )
                split.append([part for one in sentences for part in _parts(one, limit, vocabulary)])
            parts = [part for line in split for part in line]
            with explained_out_of_memory("Beam search", "Lower the beam size"):
                found = iter(_search(ensemble, parts, goal, search.extra_length, progress))
            progress.clear()
            yield [_joined([next(found) for _ in line], vocabulary, goal, gap) for line in split]


def search_within(
    ensemble: Ensemble,
    lines: Sequence[str],
    constraints: Sequence[Constraint],
    search: SearchSettings,
) -> list[Hypothesis]:
    """Each line's best output among those that its constraint allows. No line is split."""
    goal, found = Goal(search.beam_size, search.alpha), dict[int, Hypothesis]()
    sources, limits = ensemble.vocabulary.encode(lines), [one.limit for one in constraints]
    loops = _repays_loops(ensemble, len(lines), goal)
    with Progress("searching", "sentences", len(lines)) as progress:
        for batch in _batches(limits, goal.k, _batch_multiple(ensemble)):
            inputs = [[*sources[n], EOS] for n in batch], [limits[n] for n in batch]
            rules = [constraints[n] for n in batch]
            best = search_batch(ensemble.models, *inputs, goal, rules, loops)
            found.update((n, first) for n, [first] in zip(batch, best, strict=True))
            progress.advance(len(batch))
    return [found[number] for number in range(len(lines))]


def _parts(pieces: list[int], limit: int, vocabulary: Vocabulary) -> Iterator[list[int]]:
    """Cut between words where there are any. A blank line has no part."""
    start = 0
    while start < len(pieces):
        end = start + limit
        if end < len(pieces):
            end = next((i for i in range(end, start, -1) if vocabulary.starts_word(pieces[i])), end)
        yield pieces[start:end]
        start = end


def _search(
    ensemble: Ensemble, parts: list[list[int]], goal: Goal, extra_length: int, progress: Progress
) -> list[list[Hypothesis]]:
    def run(numbers: list[int], goal: Goal) -> list[list[Hypothesis]]:
        inputs = [[*parts[n], EOS] for n in numbers], [limits[n] for n in numbers]
        return search_batch(ensemble.models, *inputs, goal, loops=loops)

    vocabulary, found, loops = ensemble.vocabulary, {}, _repays_loops(ensemble, len(parts), goal)
    limits = [len(part) + extra_length for part in parts]
    for batch in _batches(limits, goal.k, _batch_multiple(ensemble)):
        for number, best in zip(batch, run(batch, goal), strict=True):
            found[number] = [one for one in best if vocabulary.decode(one.pieces)]
        # A model may spell nothing but spaces. It then has to start with a visible piece.
        if blank := [number for number in batch if not found[number]]:
            again = run(blank, replace(goal, never_first=vocabulary.maybe_invisible()))
            found.update(zip(blank, again, strict=True))
        progress.advance(len(batch))
    return [found[number] for number in range(len(parts))]


def _repays_loops(ensemble: Ensemble, sentences: int, goal: Goal) -> bool:
    return sentences * goal.k * ensemble.models[0].settings.d_model >= BEAM_ELEMENTS_FOR_LOOPS


def _batch_multiple(ensemble: Ensemble) -> int:
    if (device := device_of(ensemble.models[0])).type != "cuda":
        narrower = BASE_WIDTH // sum(model.settings.d_model for model in ensemble.models)
        return min(max(narrower, 1), MULTIPLE_A_LANE * lane_count(device))
    fitting = gpu_memory(device) // (GPU_BYTES_A_BATCH * len(ensemble.models))
    return min(max(fitting, 1), MAX_GPU_MULTIPLE)


def _batches(limits: list[int], k: int, multiple: int) -> Iterator[list[int]]:
    """The outputs' numbers, in groups with similar limits, longest first."""
    order = sorted(range(len(limits)), key=lambda number: -limits[number])
    start = 0
    while start < len(order):
        steps = limits[order[start]] + 1
        size = max(multiple * min(MAX_BEAMS, MAX_SLOTS // steps) // k, 1)
        yield order[start : start + size]
        start += size


def _joined(
    parts: list[list[Hypothesis]], vocabulary: Vocabulary, goal: Goal, gap: str
) -> list[Translation]:
    """A line's i-th translation is made of each part's i-th."""
    joined = []
    for ranked in zip(*parts, strict=False):
        total = sum(one.log_probability for one in ranked)
        length = sum(len(one.pieces) + 1 for one in ranked)
        text = gap.join(vocabulary.decode(one.pieces) for one in ranked)
        joined.append(Translation(text, total / length_penalty(length, goal.alpha), total))
    return sorted(joined, key=lambda one: -one.score) or [Translation("", 0.0, 0.0)]
