"""The paper's model with one sub-layer replaced: a squared ReLU, as in Primer (So et al. 2021)."""

from torch import Tensor, nn

from aiayn.models.parts import ModelSettings, Transformer


class SquaredFeedForward(nn.Module):
    def __init__(self, settings: ModelSettings) -> None:
        super().__init__()
        self.inner = nn.Linear(settings.d_model, settings.d_ff)
        self.outer = nn.Linear(settings.d_ff, settings.d_model)

    def forward(self, x: Tensor) -> Tensor:
        """`x` is (tokens, d_model): the tokens of all sentences, end to end."""
        return self.outer(self.inner(x).relu().square())


class MyModel(Transformer):
    def __init__(self, settings: ModelSettings, vocab_size: int) -> None:
        super().__init__(settings, vocab_size)
        for layer in (*self.encoder, *self.decoder):
            layer.feed_forward = SquaredFeedForward(settings)
