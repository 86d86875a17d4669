"""The report's picture of attention, as a record and from one."""

from typing import Any

import numpy as np

from aiayn.corpus.demo import SENTENCES
from aiayn.corpus.languages import language_of
from aiayn.corpus.lines import normalize
from aiayn.decoding.ensemble import Ensemble
from aiayn.report.attention_maps import MAX_PIECES, AttentionMaps, NoAttention, Use, attention_maps


def last_layer(ensemble: Ensemble, example: str | None) -> dict[str, Any] | None:
    language = language_of(ensemble.pair.split("-")[0])
    sentence = example or SENTENCES.get(language, SENTENCES["en"])[0]
    # An example that the model cannot take whole must not cost the user the tables.
    pieces = ensemble.vocabulary.encode([normalize(sentence)])[0]
    sentence = ensemble.vocabulary.decode(pieces[: min(MAX_PIECES, ensemble.max_tokens)])
    try:
        maps = attention_maps(ensemble, sentence or "a", None)
    except NoAttention:
        return None
    uses = [
        vars(use) | {"weights": " ".join(f"{weight:.3f}" for weight in use.weights[-1].flat)}
        for use in maps.uses
    ]
    return vars(maps) | {"uses": uses, "layers": len(maps.uses[0].weights)}


def maps_from(record: dict[str, Any]) -> AttentionMaps:
    """Every layer has the last one's weights."""
    uses = []
    for use in record["uses"]:
        shape = -1, len(use["queries"]), len(use["keys"])
        last = np.array(use["weights"].split(), np.float32).reshape(shape)
        weights = np.broadcast_to(last, (record["layers"], *last.shape))
        uses.append(Use(use["title"], use["queries"], use["keys"], weights))
    return AttentionMaps(record["sentence"], record["translation"], uses)
