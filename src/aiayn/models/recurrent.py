"""A recurrent baseline after GNMT (Wu et al. 2016): stacked residual LSTMs with additive attention.

The decoder has N layers of width d_hidden, and the encoder one fewer, of which the first reads in
both directions. Attention starts from the decoder's bottom layer and feeds the others, so each
layer takes a whole sentence in one call.

Unlike GNMT, one matrix embeds both languages and projects onto the vocabulary, after a layer norm,
every layer but a stack's first is residual, and it is trained and searched as the Transformer is.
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
from aiayn.models.variants import AdditiveAttention


class Lstm(nn.Module):
    """One layer, from packed (T, inputs) to (T, width)."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(inputs, width, batch_first=True)
        forget_gate = self.lstm.get_parameter("bias_hh_l0")[width : 2 * width]
        nn.init.ones_(forget_gate)  # It starts by remembering.

    def forward(self, x: Tensor, text: Keys) -> Tensor:
        if isinstance(text, OwnCache):
            return text.recur(lambda state: self._step(x, state))
        assert isinstance(text, Packed)
        return text.unpad(self.lstm(text.pad(x))[0])

    def _step(self, x: Tensor, state: Tensor | None) -> tuple[Tensor, Tensor]:
        """The state is the hidden one and the cell, side by side."""
        before = None if state is None else tuple(s.contiguous() for s in state[None].chunk(2, 2))
        y, after = self.lstm(x[:, None], before)
        return y[:, 0], torch.cat(after, dim=2)[0]


class Recurrent(Seq2Seq):
    def __init__(self, settings: ModelSettings, vocab_size: int) -> None:
        super().__init__()
        self.settings = s = settings
        d = s.d_model
        width = s.d_hidden or s.d_model
        self.embedding = nn.Parameter(torch.empty(vocab_size, d))
        nn.init.normal_(self.embedding, std=d**-0.5)
        self.dropout = nn.Dropout(s.dropout)
        self.forwards = Lstm(d, width // 2)
        self.backwards = Lstm(d, width - width // 2)
        self.encoder = nn.ModuleList(Lstm(width, width) for _ in range(s.N - 2))
        self.bottom = Lstm(d, width)
        self.W_Q = nn.Linear(width, width)
        self.W_K = nn.Linear(width, width, bias=False)
        self.attention = AdditiveAttention(replace(s, h=1, d_k=width, d_v=width))
        self.decoder = nn.ModuleList(Lstm(2 * width, width) for _ in range(s.decoder_layers - 1))
        self.output = nn.Linear(2 * width, d)
        self.norm = nn.LayerNorm(d)

    def embed(self, text: Packed | Step) -> Tensor:
        return self.dropout(F.embedding(text.tokens, self.embedding) * self.settings.d_model**0.5)

    def encode(self, source: Packed) -> Tensor:
        """(source tokens, d_hidden)"""
        x = self.embed(source)
        mirror = _mirrored(source)
        both = self.forwards(x, source), self.backwards(x[mirror], source)[mirror]
        x = self.dropout(torch.cat(both, dim=1))
        for layer in self.encoder:
            x = x + self.dropout(layer(x, source))
        return x

    def decode(self, target: Packed | Step, own: View, memory: Tensor, across: View) -> Tensor:
        y = self.dropout(self.bottom(self.embed(target), own.keys))
        context = self.attention(self.W_Q(y), self.W_K(memory), memory, across)
        for layer in self.decoder:
            y = y + self.dropout(layer(torch.cat([y, context], dim=1), own.keys))
        return self.dropout(self.norm(self.output(torch.cat([y, context], dim=1))))

    def logits(self, y: Tensor) -> Tensor:
        return F.linear(y, self.embedding)

    def forward(self, source: Packed, target: Packed) -> Tensor:
        own = self_view(target, None, causal=True)
        return self.decode(target, own, self.encode(source), view_of(target, source))

    def start(self, sources: Sequence[Sequence[int]], k: int, steps: int) -> Decoder:
        return IncrementalDecoder(self, sources, k, steps)


def _mirrored(text: Packed) -> Tensor:
    """The row numbers that reverse each sentence."""
    lengths = (~text.is_padding).sum(dim=1)[(text.positions == 0).cumsum(0) - 1]
    return torch.arange(len(lengths), device=lengths.device) + lengths - 1 - 2 * text.positions
