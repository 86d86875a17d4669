"""Models as users would write them. Tests hand this file's bytes to the package."""

import sys

import torch
from torch import nn
from torch.nn import functional as F

from aiayn.models.parts import DecoderLayer, FeedForward, Heads, Transformer


class OnlyForward(nn.Module):
    """On torch's own padded layers, with dropout that draws from torch's generator."""

    def __init__(self, s, vocab_size):
        super().__init__()
        self.embed, self.out = nn.Embedding(vocab_size, s.d_model), nn.Linear(s.d_model, vocab_size)
        self.convolve = nn.Conv1d(s.d_model, s.d_model, 3, padding=1)
        self.recur = nn.LSTM(s.d_model, s.d_model, batch_first=True)
        self.attend = nn.MultiheadAttention(s.d_model, s.h, batch_first=True)
        self.rate = s.dropout

    def forward(self, source, target):
        memory = self.convolve(source.pad(self.embed(source.tokens)).mT).mT
        y = self.recur(target.pad(self.embed(target.tokens)))[0]
        y = y + self.attend(y, memory, memory, key_padding_mask=source.is_padding)[0]
        return target.unpad(self.out(F.dropout(y, self.rate, self.training)))


class OneMoreNorm(Transformer):
    def __init__(self, s, vocab_size):
        super().__init__(s, vocab_size)
        self.after_decoder = nn.LayerNorm(s.d_model)
        self.idle = nn.Parameter(torch.ones(3))
        self.frozen = nn.Parameter(torch.ones(3), requires_grad=False)


class OneLayerTwice(Transformer):
    def __init__(self, s, vocab_size):
        super().__init__(s, vocab_size)
        self.decoder[1] = self.decoder[0]


class _Cosine(Heads):
    def attend(self, Q, K, V, mask):
        scores = 5 * F.normalize(Q, dim=-1) @ F.normalize(K, dim=-1).mT
        return (scores + mask).softmax(-1) @ V


class CosineAttention(Transformer):
    def __init__(self, s, vocab_size):
        super().__init__(s, vocab_size)
        for layer in self.decoder:
            layer.self_attention.heads = _Cosine(s)


class _Shifting(DecoderLayer):
    def forward(self, y, own, memory, across):
        before = y.roll(1, dims=0) * (own.positions > 0)[:, None]
        return super().forward(y + before, own, memory, across)


class LooksBack(Transformer):
    """It mixes positions in a way that the cache of keys and values cannot know."""

    def __init__(self, s, vocab_size):
        super().__init__(s, vocab_size)
        self.decoder = nn.ModuleList(_Shifting(s) for _ in range(s.N))


class WrongStart(LooksBack):
    def start(self, sources, k, steps):
        return super().start(sources, k, steps)


class _Peeking(FeedForward):
    def forward(self, x):
        return super().forward(x) + x.roll(-1, dims=0)


class SeesTheFuture(Transformer):
    def __init__(self, s, vocab_size):
        super().__init__(s, vocab_size)
        self.decoder[0].feed_forward = _Peeking(s)


class Cooler(Transformer):
    def logits(self, y):
        return super().logits(y) / 2


class ForgetsItsLogits(nn.Module):
    def __init__(self, s, vocab_size):
        super().__init__()
        self.embed = nn.Embedding(vocab_size, s.d_model)

    def forward(self, source, target):
        return self.embed(target.tokens)


class Crashes(Transformer):
    def forward(self, source, target):
        return source.words


class Exits(Transformer):
    """Not at once, as a hurried check of the loss would."""

    passes = 0

    def embed(self, text):
        self.passes += 1
        if self.passes > 40:
            sys.exit(0)
        return super().embed(text)


class ExitsWhenBuilt(nn.Module):
    def __init__(self, s, vocab_size):
        sys.exit(0)


class _Mixing(Transformer):
    """Adds `mix` of the embeddings to them, on one side."""

    in_encoder = True

    def __init__(self, s, vocab_size):
        super().__init__(s, vocab_size)
        self.convolve = nn.Conv1d(s.d_model, s.d_model, 3, padding=1)
        self.gate = nn.Parameter(torch.zeros(()))

    def forward(self, source, target):
        self.side = source if self.in_encoder else target
        return super().forward(source, target)

    def embed(self, text):
        x = super().embed(text)
        return x + self.mix(x, text) if text is self.side else x


class ConvolvesPackedSources(_Mixing):
    def mix(self, x, text):
        return self.convolve(x.T).T


class ConvolvesPackedTargets(ConvolvesPackedSources):
    in_encoder = False


class ConvolvesPackedOutputs(ConvolvesPackedSources):
    """After attention over the source, so it passes on the neighbours' sources too."""

    def forward(self, source, target):
        self.side = None
        return self.mix(Transformer.forward(self, source, target), target)


class ConvolvesBehindAShutGate(_Mixing):
    def mix(self, x, text):
        return self.gate * self.convolve(x.T).T


class ConvolvesPaddedSources(_Mixing):
    def mix(self, x, text):
        return text.unpad(self.convolve(text.pad(x).mT).mT)


class ConvolvesPaddedTargets(ConvolvesPaddedSources):
    in_encoder = False


class AveragesOverPadding(_Mixing):
    def mix(self, x, text):
        padded = text.pad(x)
        return text.unpad(padded.mean(dim=1, keepdim=True).expand_as(padded))
