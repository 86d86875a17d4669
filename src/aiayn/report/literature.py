"""Scores that others have published on our datasets, from their training text alone."""

from typing import NamedTuple

from aiayn.report.section import Table, tabulate
from aiayn.results.record import TEST, mean_score
from aiayn.results.results import Results


class Published(NamedTuple):
    dataset: str
    pair: str
    system: str
    bleu_lowercased: float  # on the main test set


PUBLISHED = (
    Published("multi30k", "en-de", "Transformer-Tiny (Wu et al. 2021)", 41.02),
    Published("multi30k", "en-de", "LIUM's attentional GRU (WMT17)", 39.0),
    Published("multi30k", "en-fr", "LIUM's attentional GRU (WMT17)", 59.0),
)


def published_tables(results: Results) -> list[Table]:
    """None, or one."""
    lines = [
        {**one._asdict(), "set": results.corpus(pair)["names"][TEST]}
        for pair in results.pairs
        for one in _comparable(results, pair)
    ]
    cells = {
        "Pair": "{pair}",
        "Set": "{set}",
        "System": "{system}",
        "Lowercased BLEU": "{bleu_lowercased:.4}",
    }
    caption = "Their authors' figures, from no other text and no images. We did not run these."
    return [tabulate(caption, lines, cells)] if lines else []


def beside_the_best(results: Results) -> list[str]:
    """A sentence on the base, if anything is published for its pair."""
    base = results.base
    if not (others := _comparable(results, base.pair)):
        return []
    best = max(others, key=lambda one: one.bleu_lowercased)
    ours = mean_score(results.seeds_of(base.row), "bleu_lowercased", TEST)
    return [
        f"Lowercased and tokenised, it scores {ours:.2f} BLEU there. The best published figure "
        f"that we know, from this text alone, is the {best.bleu_lowercased} of {best.system}."
    ]


def _comparable(results: Results, pair: str) -> list[Published]:
    corpus = results.plan.data(pair).corpus
    if corpus.eval_limit:  # Theirs are of the whole set.
        return []
    return [one for one in PUBLISHED if (one.dataset, one.pair) == (corpus.dataset, pair)]
