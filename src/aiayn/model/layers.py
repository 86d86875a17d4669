"""The encoder's and the decoder's layers (sections 3.1 and 3.3). Activations are (T, d_model)."""

from torch import Tensor, nn

from aiayn.compute.products import Linear
from aiayn.model.attention import MultiHeadAttention
from aiayn.model.dropout import Dropout
from aiayn.model.settings import ModelSettings
from aiayn.model.views import View


class FeedForward(nn.Module):
    """Equation 2: max(0, x W_1 + b_1) W_2 + b_2."""

    def __init__(self, s: ModelSettings) -> None:
        super().__init__()
        self.W_1 = Linear(s.d_model, s.d_ff)
        self.W_2 = Linear(s.d_ff, s.d_model)

    def forward(self, x: Tensor) -> Tensor:
        return self.W_2(self.W_1(x).relu_())


class AddAndNorm(nn.Module):
    """LayerNorm(x + Dropout(Sublayer(x))): the norm comes after the sum."""

    def __init__(self, s: ModelSettings) -> None:
        super().__init__()
        self.dropout = Dropout(s.dropout)
        self.norm = nn.LayerNorm(s.d_model)

    def forward(self, x: Tensor, sublayer_output: Tensor) -> Tensor:
        return self.norm(x + self.dropout(sublayer_output))


class EncoderLayer(nn.Module):
    def __init__(self, s: ModelSettings) -> None:
        super().__init__()
        self.self_attention, self.after_self = MultiHeadAttention(s), AddAndNorm(s)
        self.feed_forward, self.after_feed_forward = FeedForward(s), AddAndNorm(s)

    def forward(self, x: Tensor, own: View) -> Tensor:
        x = self.after_self(x, self.self_attention(x, x, own))
        return self.after_feed_forward(x, self.feed_forward(x))


class DecoderLayer(nn.Module):
    def __init__(self, s: ModelSettings) -> None:
        super().__init__()
        self.self_attention, self.after_self = MultiHeadAttention(s), AddAndNorm(s)
        self.cross_attention, self.after_cross = MultiHeadAttention(s), AddAndNorm(s)
        self.feed_forward, self.after_feed_forward = FeedForward(s), AddAndNorm(s)

    def forward(self, y: Tensor, own: View, memory: Tensor, across: View) -> Tensor:
        y = self.after_self(y, self.self_attention(y, y, own))
        y = self.after_cross(y, self.cross_attention(y, memory, across))
        return self.after_feed_forward(y, self.feed_forward(y))
