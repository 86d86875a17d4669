"""Positional encodings (section 3.5). Both kinds map positions (T,) to (T, d_model)."""

import torch
from torch import Tensor, nn

from aiayn.model.settings import ModelSettings


class SinusoidalPositions(nn.Module):
    """PE[p, 2i] = sin(p / 10000^(2i / d_model)), and PE[p, 2i + 1] is the cosine of the same."""

    frequencies: Tensor

    def __init__(self, s: ModelSettings) -> None:
        super().__init__()
        exponents = torch.arange(0, s.d_model, 2, dtype=torch.float64) / s.d_model
        self.register_buffer("frequencies", (10000**-exponents).float(), persistent=False)

    def forward(self, positions: Tensor) -> Tensor:
        angles = positions[:, None] * self.frequencies  # (T, d_model / 2)
        return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1)


class LearnedPositions(nn.Module):
    """Row E of Table 3. Positions past the table's end share its last row."""

    def __init__(self, s: ModelSettings) -> None:
        super().__init__()
        # The sinusoids' own scale, so that the two kinds differ only in what is learnt.
        self.table = nn.Parameter(torch.randn(s.max_positions, s.d_model) * 0.5**0.5)

    def forward(self, positions: Tensor) -> Tensor:
        return nn.functional.embedding(positions.clamp(max=len(self.table) - 1), self.table)
