"""The paired bootstrap test (Koehn 2004), as sacreBLEU makes it."""

from collections.abc import Sequence
from typing import TypedDict, cast

from sacrebleu.significance import PairedTest, Result

from aiayn.scoring.bleu import sacrebleu_for
from aiayn.scoring.bootstrap import RESAMPLES


class Comparison(TypedDict):
    half_interval: float  # sacreBLEU ± this is a 95% interval
    p_value: float | None  # of the difference from the first output


def paired_bootstrap(
    outputs: Sequence[Sequence[str]],
    references: Sequence[Sequence[str]],
    language: str,
    tokenize: str | None = None,
) -> list[Comparison]:
    systems = [(str(number), lines) for number, lines in enumerate(outputs)]
    metrics = {"BLEU": sacrebleu_for(language, tokenize)}
    test = PairedTest(systems, metrics, references, test_type="bs", n_samples=RESAMPLES)
    results = cast(list[Result], test()[1]["BLEU"])
    found = [Comparison(half_interval=float(r.ci or 0), p_value=r.p_value) for r in results]
    for comparison, result in zip(found[1:], results[1:], strict=True):
        # SacreBLEU counts the resamples that differ by strictly more, so a tie looks significant.
        if result.score == results[0].score:
            comparison["p_value"] = 1.0
    return found
