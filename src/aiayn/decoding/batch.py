"""Searching one batch of sentences, in lanes where that is faster."""

from collections.abc import Sequence

import torch

from aiayn.decoding.cache import CachedDecoder
from aiayn.decoding.search import Hypothesis, beam_search
from aiayn.model.lanes import in_lanes, lane_count
from aiayn.model.transformer import Transformer

ELEMENTS_FOR_LANES = 256 * 128  # beams × d_model


def search_batch(
    model: Transformer,
    sources: Sequence[Sequence[int]],
    max_pieces: Sequence[int],
    k: int,
    alpha: float,
    min_pieces: int = 1,
) -> list[Hypothesis]:
    """The best hypothesis for each source. Sources end in EOS."""

    @torch.inference_mode()
    def search(rows: slice) -> list[Hypothesis]:
        decoder = CachedDecoder(model, sources[rows], k, max(max_pieces[rows]) + 1)
        return beam_search(decoder, max_pieces[rows], k, alpha, min_pieces)

    large = len(sources) * k * model.settings.d_model >= ELEMENTS_FOR_LANES
    lanes = min(lane_count(model.embedding.device), len(sources)) if large else 1
    found = in_lanes(search, [slice(lane, None, lanes) for lane in range(lanes)])
    return [found[number % lanes][number // lanes] for number in range(len(sources))]
