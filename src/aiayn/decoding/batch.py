"""Searching one batch of sentences, in lanes where that is faster."""

from collections.abc import Sequence

import torch

from aiayn.decoding.constraints import Constraint
from aiayn.decoding.joint import JointDecoder
from aiayn.decoding.search import Check, Goal, Hypothesis, beam_search
from aiayn.kernels.lanes import in_lanes, lane_count
from aiayn.kernels.loops import compiled_loops
from aiayn.models.protocol import Seq2Seq, device_of

ELEMENTS_FOR_LANES = 256 * 128  # beams × d_model


def search_batch(
    models: Sequence[Seq2Seq],
    sources: Sequence[Sequence[int]],
    max_pieces: Sequence[int],
    goal: Goal,
    constraints: Sequence[Constraint] = (),
    loops: bool = False,
    checks: Sequence[Check | None] = (),
) -> list[list[Hypothesis]]:
    """The best hypotheses for each source. Sources end in EOS. `loops` allows compiled ones."""

    @torch.inference_mode()
    @compiled_loops(loops)
    def search(rows: slice) -> list[list[Hypothesis]]:
        steps = max(max_pieces[rows]) + 1
        each = [model.start(sources[rows], goal.k, steps) for model in models]
        decoder = JointDecoder(each) if each[1:] else each[0]
        return beam_search(decoder, max_pieces[rows], goal, constraints[rows], checks[rows])

    large = len(sources) * goal.k * models[0].settings.d_model >= ELEMENTS_FOR_LANES
    lanes = min(lane_count(device_of(models[0])), len(sources)) if large else 1
    found = in_lanes(search, [slice(lane, None, lanes) for lane in range(lanes)])
    return [found[number % lanes][number // lanes] for number in range(len(sources))]
