"""Parts that take the place of the paper's, each under the value of the setting that asks for it.

To add one, write it here, list it under its key in `VARIANTS`, and allow its value in settings.py.
"""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

from aiayn.base.errors import SettingError
from aiayn.models.incremental import OwnCache, SourceCache
from aiayn.models.packing import Heads, View
from aiayn.models.settings import ModelSettings

Part = Callable[[ModelSettings], nn.Module]


class NormAndAdd(nn.Module):
    """Pre-norm (Xiong et al. 2020): x + Dropout(Sublayer(LayerNorm(x)))."""

    def __init__(self, s: ModelSettings) -> None:
        super().__init__()
        self.dropout = nn.Dropout(s.dropout)
        self.norm = nn.LayerNorm(s.d_model)

    def forward(self, x: Tensor, sublayer: Callable[[Tensor], Tensor]) -> Tensor:
        return x + self.dropout(sublayer(self.norm(x)))


class GeluFeedForward(nn.Module):
    """Equation 2, with the GELU of Hendrycks and Gimpel (2016)."""

    def __init__(self, s: ModelSettings) -> None:
        super().__init__()
        self.W_1 = nn.Linear(s.d_model, s.d_ff)
        self.W_2 = nn.Linear(s.d_ff, s.d_model)

    def forward(self, x: Tensor) -> Tensor:
        return self.W_2(F.gelu(self.W_1(x)))


class SwiGlu(nn.Module):
    """(Swish(x W_1) ⊙ x W_3) W_2 (Shazeer 2020). Two thirds of d_ff keep the size equal."""

    def __init__(self, s: ModelSettings) -> None:
        super().__init__()
        inner = round(2 * s.d_ff / 3)
        self.W_1 = nn.Linear(s.d_model, inner, bias=False)
        self.W_3 = nn.Linear(s.d_model, inner, bias=False)
        self.W_2 = nn.Linear(inner, s.d_model, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        return self.W_2(F.silu(self.W_1(x)) * self.W_3(x))


class LearnedPositions(nn.Module):
    """Row E of Table 3. Positions past the table's end share its last row."""

    def __init__(self, s: ModelSettings) -> None:
        super().__init__()
        self.table = nn.Parameter(torch.empty(s.max_positions, s.d_model))
        # The sinusoids' own scale, so that the two kinds differ only in what is learnt.
        nn.init.normal_(self.table, std=0.5**0.5)

    def forward(self, positions: Tensor) -> Tensor:
        return F.embedding(positions.clamp(max=len(self.table) - 1), self.table)


class NoPositions(nn.Module):
    """Adds nothing to the embeddings."""

    def __init__(self, s: ModelSettings) -> None:
        super().__init__()

    def forward(self, positions: Tensor) -> Tensor:
        return torch.zeros((), device=positions.device)


class RotaryPositions(nn.Module):
    """Su et al. (2021). In self-attention, features 2i and 2i + 1 of each query and key at
    position p are turned by the angle p / 10000^(2i / d_k), so that scores depend on distances.
    """

    def __init__(self, s: ModelSettings) -> None:
        super().__init__()
        self.h = s.h
        self.d_k = s.d_k

    def forward(self, x: Tensor, positions: Tensor) -> Tensor:
        two_i = torch.arange(0, self.d_k, 2, device=x.device)
        angles = positions[:, None, None] * 10000 ** -(two_i / self.d_k)  # (T, 1, d_k / 2)
        pairs = x.unflatten(1, (self.h, -1, 2))  # (T, h, d_k / 2, 2)
        return self.turn(pairs, angles.cos(), angles.sin()).flatten(1).to(x.dtype)

    def turn(self, pairs: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        even, odd = pairs.unbind(3)
        return torch.stack([even * cos - odd * sin, even * sin + odd * cos], dim=3)


class DotProductAttention(Heads):
    """Equation 1 without its scaling, which section 3.2.1 holds to matter for a large d_k."""

    def attend(self, Q: Tensor, K: Tensor, V: Tensor, mask: Tensor) -> Tensor:
        return self.dropout((Q @ K.mT + mask).softmax(dim=-1)) @ V


class AdditiveAttention(Heads):
    """Bahdanau et al. (2015), in each head: a score is vᵀ tanh(q + k)."""

    # Each pair of positions takes d_k numbers, which for the paper's batches is several GB. So
    # they are made for a few queries at a time, and if many, again in the backward pass.
    NUMBERS_AT_ONCE = 1 << 26
    MOST_NUMBERS_KEPT = 1 << 23

    def __init__(self, s: ModelSettings) -> None:
        super().__init__(s)
        self.v = nn.Parameter(torch.empty(s.h, s.d_k))
        nn.init.normal_(self.v, std=s.d_k**-0.5)

    def attend(self, Q: Tensor, K: Tensor, V: Tensor, mask: Tensor) -> Tensor:
        score: Callable[[Tensor, Tensor], Tensor] = self.scores
        if torch.is_grad_enabled() and self.numbers_kept(Q, K) > self.MOST_NUMBERS_KEPT:
            score = partial(checkpoint, score, use_reentrant=False, preserve_rng_state=False)
        queries_at_once = max(self.NUMBERS_AT_ONCE // K.numel(), 1)
        scores = torch.cat([score(some, K) for some in Q.split(queries_at_once, dim=2)], dim=2)
        return self.dropout((scores + mask).softmax(dim=-1)) @ V

    def numbers_kept(self, Q: Tensor, K: Tensor) -> int:
        """By `scores`, for the backward pass."""
        return Q.shape[2] * K.numel()

    def scores(self, Q: Tensor, K: Tensor) -> Tensor:
        hidden = (Q[:, :, :, None] + K[:, :, None]).tanh()  # (B, h, n, m, d_k)
        return (hidden.flatten(2, 3) @ self.v[:, :, None]).view(hidden.shape[:4])


class LinearAttention(Heads):
    """Katharopoulos et al. (2020): φ(q) Σ φ(k)ᵀ v / φ(q) Σ φ(k)ᵀ, with φ = elu + 1.

    The sums over keys come first, so no (n, m) matrix exists, and a step of search takes the same
    time at any length.
    """

    CHUNK = 32  # positions whose causal sums are one masked matrix

    def forward(self, Q: Tensor, K: Tensor, V: Tensor, view: View) -> Tensor:
        with torch.autocast("cuda", enabled=False):  # The sums would overflow in fp16.
            Q = F.elu(Q.float()) + 1
            K = F.elu(K.float()) + 1
            # A feature of ones in each head's values yields the denominator.
            V = F.pad(V.float().unflatten(1, (self.h, -1)), (0, 1), value=1).flatten(1)
            sums = self._sums(view.queries.split_heads(Q, self.h), K, V, view)
            return view.queries.join_heads(sums[..., :-1] / (sums[..., -1:] + 1e-6))

    def _sums(self, Q: Tensor, K: Tensor, V: Tensor, view: View) -> Tensor:
        """Q is (B, h, n, d_k), while K and V are packed. The result is (B, h, n, d_v + 1)."""
        keys = view.keys
        h = self.h
        if isinstance(keys, OwnCache):
            new = K.unflatten(1, (h, -1, 1)) * V.unflatten(1, (h, 1, -1))  # a row for each beam

            def add_new(before: Tensor | None) -> tuple[Tensor, Tensor]:
                after = new if before is None else new + before
                return after, after

            total = keys.recur(add_new).unflatten(0, (len(Q), -1))  # (B, beams, h, d_k, d_v + 1)
            return (Q[..., None, :] @ total.transpose(1, 2))[..., 0, :]
        if view.causal:
            return self._causal_sums(Q, keys.split_heads(K, h), keys.split_heads(V, h))
        text = keys.source if isinstance(keys, SourceCache) else keys

        def summary() -> Tensor:
            real = (view.mask == 0).mT  # (B, 1, m, 1)
            return (text.split_heads(K, h) * real).mT @ text.split_heads(V, h)

        return Q @ (keys.once(summary) if isinstance(keys, SourceCache) else summary())

    def _causal_sums(self, Q: Tensor, K: Tensor, V: Tensor) -> Tensor:
        n = Q.shape[2]
        size = min(self.CHUNK, n)
        Q, K, V = (F.pad(x, (0, 0, 0, -n % size)).unflatten(2, (-1, size)) for x in (Q, K, V))
        sums = (Q @ K.mT).tril() @ V  # within each chunk: (B, h, chunks, size, d_v + 1)
        earlier = (K[:, :, :-1].mT @ V[:, :, :-1]).cumsum(dim=2)
        sums = sums + F.pad(Q[:, :, 1:] @ earlier, (0, 0, 0, 0, 1, 0))
        return sums.flatten(2, 3)[:, :, :n]


VARIANTS: dict[str, dict[str, Part]] = {
    "norm": {"pre": NormAndAdd},
    "activation": {"gelu": GeluFeedForward, "swiglu": SwiGlu},
    # `MultiHeadAttention` applies the rotary ones.
    "positions": {"learned": LearnedPositions, "rotary": NoPositions, "none": NoPositions},
    "attention": {
        "dot": DotProductAttention,
        "additive": AdditiveAttention,
        "linear": LinearAttention,
    },
}


def variant(s: ModelSettings, key: str, papers: Part) -> nn.Module:
    """The part that a setting asks for. Its default value stands for the paper's."""
    value = getattr(s, key)
    if value == getattr(ModelSettings, key):
        return papers(s)
    if value not in VARIANTS[key]:
        problem = f"is {value}, which has no part. List one under {key} in models/variants.py."
        raise SettingError(key, problem)
    return VARIANTS[key][value](s)
