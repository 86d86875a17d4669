"""Beam search on texts as they stand: cutting long ones, batching, and keeping order."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import NamedTuple

from aiayn.base.progress import Progress, warn
from aiayn.corpus.lines import chunks, normalize
from aiayn.data.vocabulary import EOS, Vocabulary
from aiayn.decoding.batch import search_batch
from aiayn.decoding.ensemble import Ensemble
from aiayn.decoding.search import BeamOptions, Check, Constraint, Hypothesis
from aiayn.decoding.settings import SearchSettings
from aiayn.kernels.threads import worker_thread_count
from aiayn.models.devices import explained_out_of_memory, gpu_memory
from aiayn.models.protocol import device_of

# Bounds on a batch: its beams, which fill the matmuls, and its cache's slots.
MAX_BEAMS = 512
MAX_SLOTS = 48_000
# A narrow model takes a multiple of both, or its steps would be mostly Python's overhead.
BASE_WIDTH = 512
MULTIPLE_PER_THREAD = 2
# So does a GPU: one for so many bytes of its memory, for each model.
GPU_BYTES_PER_BATCH = 8 << 30
MAX_GPU_MULTIPLE = 8


@dataclass(frozen=True)
class Output:
    text: str
    log_probability: float = 0.0  # natural, with EOS
    tokens: int = 0  # with EOS
    cut: bool = False  # at the length limit
    source_tokens: int = 0


class _Part(NamedTuple):
    source: list[int]  # without EOS
    limit: int  # of its output's tokens
    check: Check | None = None
    constraint: Constraint | None = None


def translate_lines(
    ensemble: Ensemble, lines: Iterable[str], search: SearchSettings
) -> list[Output]:
    """The paper's method: each line whole, and the hypothesis with the best score."""

    def limit(source_tokens: int) -> int:
        return source_tokens + search.extra_length

    options = BeamOptions(search.beam_size, search.alpha)
    outputs: list[Output] = []
    with Progress("translating", "sentences") as progress:
        for chunk in chunks(lines):
            found = search_texts(ensemble, list(map(normalize, chunk)), options, limit, progress)
            outputs += [best for [best] in found]
    for number, output in enumerate(outputs, start=1):
        if problem := too_long(ensemble, output):
            warn(f"the input, line {number} {problem}")
    return outputs


def search_texts(
    ensemble: Ensemble,
    texts: Sequence[str],
    options: BeamOptions,
    limit: Callable[[int], int],
    progress: Progress,
    checks: Mapping[int, Callable[[str], bool]] = {},
) -> list[list[Output]]:
    """Each text's outputs, best first.

    `limit` gives the most tokens for a source of so many. An output that passes the check with its
    text's number wins, unless that text is translated in parts.
    """
    vocabulary = ensemble.vocabulary

    def passes(number: int, tokens: list[int]) -> bool:
        return checks[number](vocabulary.decode(tokens))

    parts, counts = [], []
    for number, tokens in enumerate(vocabulary.encode(texts)):
        sources = list(_cut(tokens, ensemble.max_tokens, vocabulary))
        check = partial(passes, number) if number in checks and len(sources) == 1 else None
        parts += [_Part(source, limit(len(source)), check) for source in sources]
        counts.append(len(sources))
    found = iter(_outputs(ensemble, parts, options, progress))
    by_text = (list(islice(found, count)) for count in counts)
    return [joined(outputs, [ensemble.target_space for _ in outputs[1:]]) for outputs in by_text]


def joined(parts: Sequence[Sequence[Output]], gaps: Sequence[str]) -> list[Output]:
    """A text's i-th output is made of each part's i-th. With no part, it has a blank one."""
    if len(parts) == 1:
        return list(parts[0])
    outputs = [
        Output(
            "".join(gap + one.text for gap, one in zip(["", *gaps], ranked, strict=True)),
            sum(one.log_probability for one in ranked),
            sum(one.tokens for one in ranked),
            any(one.cut for one in ranked),
            sum(one.source_tokens for one in ranked),
        )
        for ranked in zip(*parts, strict=False)
    ]
    return outputs or [Output("")]


def too_long(ensemble: Ensemble, output: Output) -> str | None:
    """The warning for a text that was translated in parts."""
    if output.source_tokens <= ensemble.max_tokens:
        return None
    return (
        f"has {output.source_tokens:,} subword tokens, and the model's limit is "
        f"{ensemble.max_tokens:,}. It is translated in parts; shorter sentences do better."
    )


def search_within(
    ensemble: Ensemble,
    lines: Sequence[str],
    constraints: Sequence[Constraint],
    search: SearchSettings,
) -> list[Hypothesis]:
    """Each line's best output among those that its constraint allows. No line is split."""
    sources = zip(ensemble.vocabulary.encode(lines), constraints, strict=True)
    parts = [_Part(source, one.limit, constraint=one) for source, one in sources]
    with Progress("searching", "sentences", len(lines)) as progress:
        found = _search(ensemble, parts, BeamOptions(search.beam_size, search.alpha), progress)
    return [best for [best] in found]


def _cut(tokens: list[int], limit: int, vocabulary: Vocabulary) -> Iterator[list[int]]:
    """Cut between words where there are any. A blank line has no part."""
    start = 0
    while start < len(tokens):
        end = start + limit
        if end < len(tokens):
            end = next((i for i in range(end, start, -1) if vocabulary.starts_word(tokens[i])), end)
        yield tokens[start:end]
        start = end


def _outputs(
    ensemble: Ensemble, parts: list[_Part], options: BeamOptions, progress: Progress
) -> list[list[Output]]:
    vocabulary = ensemble.vocabulary

    def spelt(part: _Part, found: list[Hypothesis]) -> Iterator[Output]:
        for one in found:
            text = vocabulary.decode(one.tokens)
            yield Output(text, one.log_probability, len(one.tokens) + 1, one.cut, len(part.source))

    searched = map(spelt, parts, _search(ensemble, parts, options, progress))
    outputs = [[one for one in ranked if one.text] for ranked in searched]
    # A model may spell nothing but spaces. It then has to start with a visible token.
    if blank := [number for number, visible in enumerate(outputs) if not visible]:
        options = replace(options, never_first=vocabulary.maybe_invisible())
        again = _search(ensemble, [parts[number] for number in blank], options)
        for number, found in zip(blank, again, strict=True):
            outputs[number] = list(spelt(parts[number], found))
    return outputs


@explained_out_of_memory("Beam search", "Lower the beam size")
def _search(
    ensemble: Ensemble, parts: list[_Part], options: BeamOptions, progress: Progress | None = None
) -> list[list[Hypothesis]]:
    """Either all parts have a constraint, or none."""
    found: dict[int, list[Hypothesis]] = {}
    for batch in _batches([part.limit for part in parts], options.k, _batch_multiple(ensemble)):
        sources, limits, checks, constraints = zip(*(parts[n] for n in batch), strict=True)
        ended = [[*source, EOS] for source in sources]
        constraints = constraints if constraints[0] else ()
        best = search_batch(ensemble.models, ended, limits, options, constraints, checks)
        found.update(zip(batch, best, strict=True))
        if progress:
            progress.advance(len(batch))
    return [found[number] for number in range(len(parts))]


def _batch_multiple(ensemble: Ensemble) -> int:
    device = device_of(ensemble.models[0])
    if device.type != "cuda":
        narrower = BASE_WIDTH // sum(model.settings.d_model for model in ensemble.models)
        return min(max(narrower, 1), MULTIPLE_PER_THREAD * worker_thread_count(device))
    fitting = gpu_memory(device) // (GPU_BYTES_PER_BATCH * len(ensemble.models))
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
