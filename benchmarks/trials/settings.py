"""One trial: a model, a recipe and a budget."""

from dataclasses import dataclass

from aiayn.models.settings import ModelSettings


@dataclass(frozen=True)
class Trial:
    """The defaults are the paper's model and recipe, at the `multi30k` preset's size."""

    name: str
    corpus: str  # multi30k or europarl
    teraflops: float  # the budget, from which the steps follow
    seed: int = 1
    vocab_size: int = 4_000
    subword_dropout: float = 0.0
    architecture: str = "transformer"
    N: int = 3
    decoder_N: int | None = None
    d_model: int = 128
    d_ff: int | None = None  # None: four times d_model
    d_hidden: int | None = None
    h: int = 8
    dropout: float = 0.1
    attention_dropout: float = 0.0
    norm: str = "post"
    activation: str = "relu"
    positions: str = "sinusoidal"
    embedding_gain: float = 1.0  # times the usual starting values
    matrix_gain: float = 1.0  # the same for the layers' matrices; Xavier's is about 1.7
    output_gain: float = 1.0  # and further for W_O and W_2, which write into the residual sum
    batch_tokens: int = 2_000
    warmup_steps: int = 1_000
    lr_scale: float = 0.8
    learning_rate: float | None = None  # Adam's peak, with linear decay; None: the paper's schedule
    muon_rate: float | None = None  # if set, Muon takes the layers' matrices
    weight_decay: float = 0.0  # of Muon's matrices
    clip_norm: float | None = None
    label_smoothing: float = 0.1
    r_drop: float = 0.0  # the weight of the two passes' mean KL divergence, beside their mean loss

    def shape(self) -> ModelSettings:
        same = ("architecture", "N", "d_model", "d_hidden", "h", "dropout", "attention_dropout")
        same += ("norm", "activation", "positions")
        head = self.d_model // self.h
        return ModelSettings(
            **{key: getattr(self, key) for key in same},
            d_ff=self.d_ff or 4 * self.d_model,
            d_k=head,
            d_v=head,
            max_positions=256,
        )
