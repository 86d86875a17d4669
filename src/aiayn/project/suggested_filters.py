"""The filters that suit a corpus, by rules on its counts. See docs/corpora.md.

A fault is rare. What a large part of a corpus has belongs to its task, and is kept.
"""

from statistics import median

from rapidfuzz.distance import Indel

from aiayn.corpus.settings import FILTERS, Filter
from aiayn.data.prepare import Survey

# From this share of the pairs on, they are taken to be meant, for this reason.
MEANT: dict[Filter, tuple[float, str]] = {
    "duplicates": (0.5, "so many are probably there to give those pairs weight"),
    "copies": (0.2, "so many are probably right, as in correcting text"),
    "length_ratio": (0.1, "so many are probably a second kind of text"),
}
ALIKE = 0.75  # of a usual pair's characters are on both sides. English and French share about half.
SHORTEST_SENTENCES = 25  # bytes on a usual pair's longer side
_COMPARED_PAIRS = 1_000
_COMPARED_CHARACTERS = 1_000


def suggested_filters(survey: Survey) -> list[Filter]:
    """`survey` is of the training text. A filter that would drop nothing stays off."""
    return [name for name in _found(survey) if not _why_kept(name, survey)]


def describe_filters(survey: Survey) -> str:
    """What was found, what is turned on, and why the rest is not."""
    faults = survey.faults
    lines = [faults.summary()]
    if filters := suggested_filters(survey):
        dropped = faults.dropped_by(filters)
        lines.append(
            f"data.filters is [{', '.join(filters)}], which drops {dropped:,} of these "
            f"{survey.pairs:,} pairs from training."
        )
    for name in _found(survey):
        if reason := _why_kept(name, survey):
            lines.append(f"The filter {name} stays off: {reason}.")
    return "\n".join(lines)


def _found(survey: Survey) -> list[Filter]:
    return [name for name in FILTERS if survey.faults.dropped_by([name])]


def _why_kept(name: Filter, survey: Survey) -> str | None:
    share, reason = MEANT[name]
    if survey.faults.dropped_by([name]) >= share * survey.pairs:
        return reason
    return _why_copies_are_right(survey) if name == "copies" else None


def _why_copies_are_right(survey: Survey) -> str | None:
    """However few they are, the other pairs may show that."""
    others = [(source, target) for source, target in survey.sample if source != target]
    others = others[:: max(len(others) // _COMPARED_PAIRS, 1)]
    starts = [[side[:_COMPARED_CHARACTERS] for side in pair] for pair in others]
    if median(Indel.normalized_similarity(*pair) for pair in starts) >= ALIKE:
        return "the other targets are close to their sources too, as in dialects"
    if median(max(len(side.encode()) for side in pair) for pair in starts) < SHORTEST_SENTENCES:
        return "the pairs are words and names, which are often the same in both languages"
    return None
