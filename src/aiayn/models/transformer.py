"""The Transformer (section 3, Figure 1), in the paper's order.

- The norm follows each residual sum, and no further norm ends a stack.
- One matrix embeds source and target tokens and projects onto the vocabulary.
- Attention has no biases, and d_k and d_v are free of d_model.
- Activations are packed, (T, d_model) for T tokens. A `View` says which tokens see which.
- These same methods serve training, beam search and the pictures of attention.

`variant(s, key, part)` builds the paper's `part`, unless that setting asks for one in variants.py.
"""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from aiayn.models.incremental import IncrementalDecoder, Step
from aiayn.models.packing import Heads, Packed, View, self_view, view_of
from aiayn.models.protocol import Decoder, Seq2Seq
from aiayn.models.settings import ModelSettings
from aiayn.models.variants import RotaryPositions, variant


class AddAndNorm(nn.Module):
    """Sections 3.1 and 5.4: LayerNorm(x + Dropout(Sublayer(x)))."""

    def __init__(self, s: ModelSettings) -> None:
        super().__init__()
        self.dropout = nn.Dropout(s.dropout)
        self.norm = nn.LayerNorm(s.d_model)

    def forward(self, x: Tensor, sublayer: Callable[[Tensor], Tensor]) -> Tensor:
        return self.norm(x + self.dropout(sublayer(x)))


class EncoderLayer(nn.Module):
    """Section 3.1: self-attention, and a feed-forward network."""

    def __init__(self, s: ModelSettings) -> None:
        super().__init__()
        self.self_attention = MultiHeadAttention(s)
        self.after_self = variant(s, "norm", AddAndNorm)
        self.feed_forward = variant(s, "activation", FeedForward)
        self.after_feed_forward = variant(s, "norm", AddAndNorm)

    def forward(self, x: Tensor, own: View) -> Tensor:
        x = self.after_self(x, lambda x: self.self_attention(x, x, own))
        return self.after_feed_forward(x, self.feed_forward)


class DecoderLayer(nn.Module):
    """Section 3.1: between those two, attention over the encoder's output."""

    def __init__(self, s: ModelSettings) -> None:
        super().__init__()
        self.self_attention = MultiHeadAttention(s)
        self.after_self = variant(s, "norm", AddAndNorm)
        self.cross_attention = MultiHeadAttention(s)
        self.after_cross = variant(s, "norm", AddAndNorm)
        self.feed_forward = variant(s, "activation", FeedForward)
        self.after_feed_forward = variant(s, "norm", AddAndNorm)

    def forward(self, y: Tensor, own: View, memory: Tensor, across: View) -> Tensor:
        y = self.after_self(y, lambda y: self.self_attention(y, y, own))
        y = self.after_cross(y, lambda y: self.cross_attention(y, memory, across))
        return self.after_feed_forward(y, self.feed_forward)


class ScaledDotProductAttention(Heads):
    def attend(self, Q: Tensor, K: Tensor, V: Tensor, mask: Tensor) -> Tensor:
        """Section 3.2.1, equation 1: softmax(Q Kᵀ / sqrt(d_k)) V.

        For B sentences, Q is (B, h, n, d_k), K is (B, h, m, d_k), and V is (B, h, m, d_v).
        """
        d_k = Q.shape[-1]
        scores = Q @ K.mT / d_k**0.5 + mask  # (B, h, n, m)
        return self.dropout(scores.softmax(dim=-1)) @ V  # (B, h, n, d_v)


class MultiHeadAttention(nn.Module):
    """Section 3.2.2. Each W holds all h heads' matrices side by side."""

    def __init__(self, s: ModelSettings) -> None:
        super().__init__()
        self.W_Q = nn.Linear(s.d_model, s.h * s.d_k, bias=False)
        self.W_K = nn.Linear(s.d_model, s.h * s.d_k, bias=False)
        self.W_V = nn.Linear(s.d_model, s.h * s.d_v, bias=False)
        self.W_O = nn.Linear(s.h * s.d_v, s.d_model, bias=False)
        self.heads = variant(s, "attention", ScaledDotProductAttention)
        self.rotate = RotaryPositions(s) if s.positions == "rotary" else None

    def forward(self, x: Tensor, memory: Tensor, view: View) -> Tensor:
        """`x` attends over as much of `memory` as `view` lets it see (section 3.2.3)."""
        Q, K, V = self.project(x, memory)
        if self.rotate and view.positions is not None:
            Q = self.rotate(Q, view.positions)
            K = self.rotate(K, view.positions)
        return self.W_O(self.heads(Q, K, V, view))

    def project(self, x: Tensor, memory: Tensor) -> tuple[Tensor, ...]:
        return self.W_Q(x), self.W_K(memory), self.W_V(memory)


class FeedForward(nn.Module):
    """Section 3.3, equation 2: max(0, x W_1 + b_1) W_2 + b_2."""

    def __init__(self, s: ModelSettings) -> None:
        super().__init__()
        self.W_1 = nn.Linear(s.d_model, s.d_ff)
        self.W_2 = nn.Linear(s.d_ff, s.d_model)

    def forward(self, x: Tensor) -> Tensor:
        return self.W_2(self.W_1(x).relu_())


class SinusoidalPositions(nn.Module):
    """Section 3.5: PE[p, 2i] = sin(p / 10000^(2i / d_model)), and PE[p, 2i + 1] is its cosine."""

    def __init__(self, s: ModelSettings) -> None:
        super().__init__()
        self.d_model = s.d_model

    def forward(self, positions: Tensor) -> Tensor:
        two_i = torch.arange(0, self.d_model, 2, dtype=torch.float64, device=positions.device)
        angles = positions[:, None] * (10000 ** -(two_i / self.d_model)).float()  # (T, d_model / 2)
        return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1)


class Transformer(Seq2Seq):
    """Figure 1."""

    def __init__(self, settings: ModelSettings, vocab_size: int) -> None:
        super().__init__()
        self.settings = s = settings
        self.embedding = nn.Parameter(torch.empty(vocab_size, s.d_model))
        nn.init.normal_(self.embedding, std=s.d_model**-0.5)  # `embed` scales that up to 1.
        self.positions = variant(s, "positions", SinusoidalPositions)
        self.dropout = nn.Dropout(s.dropout)
        self.encoder = nn.ModuleList(EncoderLayer(s) for _ in range(s.N))
        self.decoder = nn.ModuleList(DecoderLayer(s) for _ in range(s.decoder_layers))
        last_norm = nn.LayerNorm if s.norm == "pre" else nn.Identity
        self.after_encoder = last_norm(s.d_model)
        self.after_decoder = last_norm(s.d_model)

    def embed(self, text: Packed | Step) -> Tensor:
        """Sections 3.4, 3.5 and 5.4: (T, d_model)."""
        scaled = F.embedding(text.tokens, self.embedding) * self.settings.d_model**0.5
        return self.dropout(scaled + self.positions(text.positions))

    def encode(self, source: Packed) -> Tensor:
        """The memory that the decoder attends over: (source tokens, d_model)."""
        x = self.embed(source)
        own = self_view(source, self.settings.window, causal=False)
        for layer in self.encoder:
            x = layer(x, own)
        return self.after_encoder(x)

    def decode(self, target: Packed | Step, own: View, memory: Tensor, across: View) -> Tensor:
        """Whole sentences in training, and each beam's latest token in search: (T, d_model)."""
        y = self.embed(target)
        for layer in self.decoder:
            y = layer(y, own, memory, across)
        return self.after_decoder(y)

    def logits(self, y: Tensor) -> Tensor:
        """Section 3.4: (T, d_model) -> (T, vocabulary)."""
        return F.linear(y, self.embedding)

    def forward(self, source: Packed, target: Packed) -> Tensor:
        own = self_view(target, self.settings.window, causal=True)
        return self.decode(target, own, self.encode(source), view_of(target, source))

    def start(self, sources: Sequence[Sequence[int]], k: int, steps: int) -> Decoder:
        return IncrementalDecoder(self, sources, k, steps)
