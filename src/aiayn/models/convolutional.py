"""A convolutional baseline after ConvS2S (Gehring et al. 2017).

The decoder has N layers of width d_model, and the encoder one more. Each is a convolution over
three positions with a gated linear unit, and each of the decoder's attends over the source.

Unlike ConvS2S, one matrix embeds both languages and projects onto the vocabulary. Embeddings start
at unit scale, so attention's scores are scaled and its result is not. There is no weight
normalisation and no scaling of the encoder's gradient, and it is trained and searched as the
Transformer is.
"""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from aiayn.models.incremental import IncrementalDecoder, OwnCache, Step
from aiayn.models.packing import Keys, Packed, View, self_view, view_of
from aiayn.models.protocol import Decoder, Seq2Seq
from aiayn.models.settings import ModelSettings
from aiayn.models.transformer import ScaledDotProductAttention
from aiayn.models.variants import LearnedPositions

HALF = 0.5**0.5  # keeps the variance of a sum of two (section 3.4 of that paper)


def _linear(inputs: int, outputs: int, gain: float = 1.0) -> nn.Linear:
    """Starting so that its outputs have `gain` times its inputs' variance (section 3.5 there)."""
    layer = nn.Linear(inputs, outputs)
    nn.init.normal_(layer.weight, std=(gain / inputs) ** 0.5)
    nn.init.zeros_(layer.bias)
    return layer


class GatedConvolution(nn.Module):
    """On packed tokens, a convolution is one matrix applied to each token and its neighbours."""

    def __init__(self, s: ModelSettings, causal: bool) -> None:
        super().__init__()
        self.causal = causal
        self.dropout = nn.Dropout(s.dropout)
        self.W = _linear(3 * s.d_model, 2 * s.d_model, gain=4 * (1 - s.dropout))

    def forward(self, x: Tensor, text: Keys) -> Tensor:
        x = self.dropout(x)
        if isinstance(text, OwnCache):
            return F.glu(self.W(text.recur(lambda before: _slide(x, before))))
        assert isinstance(text, Packed)
        is_first = (text.positions == 0)[:, None]
        left = x.roll(1, 0).masked_fill(is_first, 0)
        if self.causal:
            window = [left.roll(1, 0).masked_fill(is_first, 0), left, x]
        else:
            window = [left, x, x.masked_fill(is_first, 0).roll(-1, 0)]
        return F.glu(self.W(torch.cat(window, dim=1)))


def _slide(x: Tensor, before: Tensor | None) -> tuple[Tensor, Tensor]:
    """A step of search: this token's window, and what the next one's keeps of it."""
    d = x.shape[1]
    window = F.pad(x, (2 * d, 0)) if before is None else torch.cat([before, x], dim=1)
    return window, window[:, d:]


class DecoderLayer(nn.Module):
    def __init__(self, s: ModelSettings) -> None:
        super().__init__()
        self.convolution = GatedConvolution(s, causal=True)
        self.W_Q = _linear(s.d_model, s.d_model)
        self.W_O = _linear(s.d_model, s.d_model)
        self.attention = ScaledDotProductAttention(replace(s, h=1))

    def forward(self, y: Tensor, words: Tensor, own: View, memory: Tensor, across: View) -> Tensor:
        """`words` is the target's embedding, and `memory` has the keys and values side by side."""
        hidden = self.convolution(y, own.keys)
        context = self.attention((self.W_Q(hidden) + words) * HALF, *memory.chunk(2, 1), across)
        return ((hidden + self.W_O(context)) * HALF + y) * HALF


class Convolutional(Seq2Seq):
    def __init__(self, settings: ModelSettings, vocab_size: int) -> None:
        super().__init__()
        self.settings = s = settings
        self.embedding = nn.Parameter(torch.empty(vocab_size, s.d_model))
        nn.init.normal_(self.embedding, std=s.d_model**-0.5)
        self.positions = LearnedPositions(s)
        self.dropout = nn.Dropout(s.dropout)
        self.encoder = nn.ModuleList(GatedConvolution(s, causal=False) for _ in range(s.N + 1))
        self.decoder = nn.ModuleList(DecoderLayer(s) for _ in range(s.decoder_layers))
        self.to_keys = _linear(s.d_model, s.d_model)
        self.output = _linear(s.d_model, s.d_model)

    def embed(self, text: Packed | Step) -> Tensor:
        scaled = F.embedding(text.tokens, self.embedding) * self.settings.d_model**0.5
        return self.dropout(scaled + self.positions(text.positions))

    def encode(self, source: Packed) -> Tensor:
        """The keys, and the values, which add the source's embedding: (tokens, 2 * d_model)."""
        x = words = self.embed(source)
        for layer in self.encoder:
            x = (x + layer(x, source)) * HALF
        keys = self.to_keys(x)
        return torch.cat([keys, (keys + words) * HALF], dim=1)

    def decode(self, target: Packed | Step, own: View, memory: Tensor, across: View) -> Tensor:
        y = words = self.embed(target)
        for layer in self.decoder:
            y = layer(y, words, own, memory, across)
        return self.dropout(self.output(y))

    def logits(self, y: Tensor) -> Tensor:
        return F.linear(y, self.embedding)

    def forward(self, source: Packed, target: Packed) -> Tensor:
        own = self_view(target, None, causal=True)
        return self.decode(target, own, self.encode(source), view_of(target, source))

    def start(self, sources: Sequence[Sequence[int]], k: int, steps: int) -> Decoder:
        return IncrementalDecoder(self, sources, k, steps)
