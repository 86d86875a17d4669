"""A small batch's forward and backward pass as one CUDA graph.

Such a pass is about a thousand kernels, and the GPU runs each in less time than Python takes to
launch it. A graph launches them all at once, but for fixed shapes. So a batch is filled up to one
of a few shapes, with sentences that the loss leaves out, and each shape is recorded once.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from aiayn.data.encoded import Side
from aiayn.model.packing import round_up, to_device
from aiayn.model.transformer import Transformer
from aiayn.text.vocabulary import EOS
from aiayn.training.objective import Objective, Pairs, pack_pairs

ELEMENTS_FOR_GRAPHS = 8_000 * 512  # tokens × d_model; past this the GPU is the slower of the two
TOKEN_MULTIPLE, SENTENCE_MULTIPLE, LEAST_WIDTH = 256, 32, 16


def pack_filled(source: Side, target: Side, model: Transformer, unpadded: bool) -> Pairs:
    """As `pack_pairs`, with round numbers of tokens and sentences, which both sides share."""
    sides, device = (source, target), model.embedding.device
    longest = max(LEAST_WIDTH, *(int(side.lengths.max()) for side in sides))
    width = 1 << (longest - 1).bit_length()
    tokens = round_up(max(len(side.tokens) for side in sides), TOKEN_MULTIPLE)
    missing = tokens - min(len(side.tokens) for side in sides)
    count = round_up(len(source.lengths) + missing // width + 1, SENTENCE_MULTIPLE)
    sources, targets = (_filled(side, tokens, count) for side in sides)
    pairs = pack_pairs(sources, targets, model, unpadded, width)
    return pairs._replace(counted=to_device(np.arange(tokens) < len(target.tokens), device))


def _filled(side: Side, tokens: int, sentences: int) -> Side:
    """The added sentences are equally long, to within a token, and may be empty."""
    spare_tokens, spare_sentences = tokens - len(side.tokens), sentences - len(side.lengths)
    lengths = (spare_tokens + np.arange(spare_sentences)) // spare_sentences
    return Side(
        np.append(side.tokens, np.full(spare_tokens, EOS)), np.append(side.lengths, lengths)
    )


class _Recording(NamedTuple):
    graph: torch.cuda.CUDAGraph
    inputs: list[Tensor]  # which the graph reads whenever it is replayed


class GraphedPasses:
    """Adds passes' gradients up in `gradients`, and their summed (loss, NLL) in `losses`."""

    def __init__(self, objective: Objective, parameters: list[Tensor]) -> None:
        self._objective, self._parameters = objective, parameters
        self.gradients = [torch.zeros_like(parameter) for parameter in parameters]
        self.losses, self._weight = parameters[0].new_zeros(2), parameters[0].new_zeros(())
        self._recordings: dict[tuple[int, ...], _Recording] = {}
        # Graphs never run at once and leave no result in their own memory, so they can share it.
        self._memory = torch.cuda.graph_pool_handle()
        self._stream = torch.cuda.Stream(parameters[0].device)

    def start(self, weight: Tensor) -> None:
        """Begin an update, whose losses are multiplied by `weight` before the backward pass."""
        torch._foreach_zero_([*self.gradients, self.losses])
        self._weight.copy_(weight)

    def load(self, pairs: Pairs) -> torch.cuda.CUDAGraph:
        """The graph whose next replay is a pass over `pairs`. This may draw random numbers."""
        shape = len(pairs.gold), pairs.source.count, pairs.source.width
        if shape not in self._recordings:
            self._recordings[shape] = self._record(pairs)
        graph, inputs = self._recordings[shape]
        torch._foreach_copy_(inputs, pairs.tensors())
        return graph

    def _record(self, pairs: Pairs) -> _Recording:
        graph, current = torch.cuda.CUDAGraph(), torch.cuda.current_stream(self._stream.device)
        self._stream.wait_stream(current)
        with torch.cuda.stream(self._stream):
            self._pass(pairs)  # Libraries set themselves up at first use, which cannot be recorded.
        # Another thread goes on copying the next batch meanwhile.
        with torch.cuda.graph(graph, self._memory, self._stream, capture_error_mode="thread_local"):
            torch._foreach_add_([*self.gradients, self.losses], self._pass(pairs))
        return _Recording(graph, pairs.tensors())

    def _pass(self, pairs: Pairs) -> list[Tensor]:
        loss, nll = self._objective(*pairs)
        gradients = torch.autograd.grad(loss * self._weight, self._parameters)
        return [*gradients, torch.stack([loss, nll]).detach()]
