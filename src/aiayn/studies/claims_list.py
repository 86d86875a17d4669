"""The six things that the paper concludes from its Table 3 (section 6.2), numbered from 1."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from aiayn.experiment.results import LOG_PPL, SACREBLEU


@dataclass(frozen=True)
class Claim:
    """For each pair of lists, the paper finds the first rows' mean better than the second's."""

    statement: str
    gaps: Sequence[tuple[Sequence[str], Sequence[str]]]
    equal: bool = False  # Or it finds them equal.
    worse_ppl: bool = False  # Their perplexity is worse all the same.
    # Where it says one thing of each metric, a verdict covers only that metric's half.
    halves: Mapping[str, str] = field(default_factory=dict)


CLAIMS = [
    Claim(
        "One head is worse than eight, and so are too many",
        [(["base"], ["heads_1"]), (["base"], ["heads_32"])],
    ),
    Claim("A smaller d_k hurts", [(["base"], ["key_quarter", "key_half"])]),
    Claim(
        "Bigger models are better",
        [
            (
                ["layers_four_thirds", "width_double", "ff_double"],
                ["layers_third", "layers_two_thirds", "width_half", "ff_half"],
            )
        ],
    ),
    Claim("Dropout helps", [(["base"], ["dropout_none"])]),
    Claim(
        "Label smoothing worsens perplexity and improves BLEU",
        [(["base"], ["smoothing_none"])],
        worse_ppl=True,
        halves={
            SACREBLEU: "Label smoothing improves BLEU",
            LOG_PPL: "Label smoothing worsens perplexity",
        },
    ),
    Claim(
        "Learned and sinusoidal positions do equally well",
        [(["base"], ["learned_positions"])],
        equal=True,
    ),
]
