"""The report's picture of attention: the base model's last layer, on one sentence.

It is measured and recorded as a study is, but has no switch and no table.
"""

from typing import Any

import numpy as np

from aiayn.corpus.demo import sample_sentences
from aiayn.corpus.languages import language_of
from aiayn.corpus.lines import normalize
from aiayn.experiment.plan import StudyInputs
from aiayn.experiment.studies import ATTENTION
from aiayn.report.attention import (
    MAX_TOKENS,
    AttentionMaps,
    NoAttention,
    Use,
    attention_figure,
    attention_maps,
)
from aiayn.report.section import Picture, Section
from aiayn.results.record import Measured, StudyRecord
from aiayn.results.results import Results


def measure(inputs: StudyInputs) -> Measured:
    from aiayn.results.evaluation import model_to_measure  # imports torch

    [base] = inputs.runs
    example = inputs.settings["example"]
    if base.data.corpus.is_private and not example:
        return Measured(facts={"maps": None})
    model = model_to_measure(base)
    language = language_of(base.pair.split("-")[0])
    samples = sample_sentences(base.data.corpus.dataset)
    sentence = example or samples.get(language, samples["en"])[0]
    # An example that the model cannot take whole must not cost the user the tables.
    [tokens] = model.vocabulary.encode([normalize(sentence)])
    sentence = model.vocabulary.decode(tokens[: min(MAX_TOKENS, model.max_tokens)])
    try:
        maps = attention_maps(model, sentence or "a", translation=None)
    except NoAttention:
        return Measured(facts={"maps": None})
    return Measured(facts={"maps": _last_layer(maps)})


def _last_layer(maps: AttentionMaps) -> dict[str, Any]:
    """The weights are one text, as a record would give each number of a list a line."""
    uses = []
    for use in maps.uses:
        weights = " ".join(f"{weight:.3f}" for weight in use.weights[-1].flat)
        uses.append({**vars(use), "weights": weights})
    return {**vars(maps), "uses": uses, "layers": len(maps.uses[0].weights)}


def _maps_from(recorded: dict[str, Any]) -> AttentionMaps:
    """Every layer has the last one's weights."""
    uses = []
    for use in recorded["uses"]:
        last = np.array(use["weights"].split(), np.float32)
        last = last.reshape(-1, len(use["queries"]), len(use["keys"]))
        weights = np.broadcast_to(last, (recorded["layers"], *last.shape))
        uses.append(Use(use["title"], use["queries"], use["keys"], weights))
    return AttentionMaps(recorded["sentence"], recorded["translation"], uses)


def section(results: Results) -> Section | None:
    record = results.studies.get(ATTENTION)
    recorded = record.measured.facts["maps"] if isinstance(record, StudyRecord) else None
    if not recorded:
        return None
    note = f"({results.base.name}: {results.conditions()})"
    picture = Picture(
        ATTENTION,
        "The three uses of attention in the base model's last layer",
        lambda: attention_figure(_maps_from(recorded), recorded["layers"], head=None, note=note),
    )
    command = ("aiayn attention", "shows every layer, on any sentence.")
    return Section(ATTENTION, "Attention", pictures=[picture], command=command)
