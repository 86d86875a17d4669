"""The Transformer (section 3, Figure 1).

- The norm follows each residual sum, and no further norm ends a stack.
- One matrix embeds source and target pieces and projects onto the vocabulary.
- Attention has no biases, and d_k and d_v are free of d_model.
- Activations are packed, (tokens, d_model); see packing.py, and views.py for the masks.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from aiayn.compute.products import linear
from aiayn.model.dropout import Dropout
from aiayn.model.layers import DecoderLayer, EncoderLayer
from aiayn.model.packing import Packed
from aiayn.model.positions import LearnedPositions, SinusoidalPositions
from aiayn.model.settings import ModelSettings
from aiayn.model.views import self_view, view_of


class Transformer(nn.Module):
    def __init__(self, settings: ModelSettings, vocab_size: int) -> None:
        super().__init__()
        self.settings = s = settings
        # Unit variance once multiplied by sqrt(d_model).
        self.embedding = nn.Parameter(torch.randn(vocab_size, s.d_model) * s.d_model**-0.5)
        self.positions = LearnedPositions(s) if s.positions == "learned" else SinusoidalPositions(s)
        self.dropout = Dropout(s.dropout)
        self.encoder = nn.ModuleList(EncoderLayer(s) for _ in range(s.N))
        self.decoder = nn.ModuleList(DecoderLayer(s) for _ in range(s.N))

    def embed(self, tokens: Tensor, positions: Tensor) -> Tensor:
        """Sections 3.4 and 3.5: (T,) and (T,) -> (T, d_model)."""
        scaled = F.embedding(tokens, self.embedding) * self.settings.d_model**0.5
        return self.dropout(scaled + self.positions(positions))

    def encode(self, source: Packed) -> Tensor:
        """The memory that the decoder attends over: (source tokens, d_model)."""
        x = self.embed(source.tokens, source.positions)
        own = self_view(source, self.settings.window, causal=False)
        for layer in self.encoder:
            x = layer(x, own)
        return x

    def forward(self, source: Packed, target: Packed) -> Tensor:
        """The decoder's output, (target tokens, d_model). `target` is already shifted right."""
        memory = self.encode(source)
        y = self.embed(target.tokens, target.positions)
        own, across = self_view(target, self.settings.window, causal=True), view_of(target, source)
        for layer in self.decoder:
            y = layer(y, own, memory, across)
        return y

    def logits(self, y: Tensor) -> Tensor:
        """Section 3.4: (T, d_model) -> (T, vocabulary)."""
        return linear(y, self.embedding)
