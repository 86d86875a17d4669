"""Adam with the warm-up schedule (section 5.3)."""

from collections.abc import Sequence
from itertools import compress

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from aiayn.training.settings import TrainingSettings

FIRST_LOSS_SCALE = 2.0**14
LOSS_SCALE_GROWTH = 2 ** (1 / 2000)  # Doubles over 2,000 good steps; a bad one halves it.


def learning_rate(step: int, d_model: int, warmup_steps: int) -> float:
    """Equation 3. Steps count from 1."""
    return float(d_model**-0.5 * min(step**-0.5, step * warmup_steps**-1.5))


class Adam:
    """Torch's fused Adam kernel, skipping any update whose gradient is not finite.

    Nothing here waits for the device. `torch.optim.Adam` is avoided because making one imports
    torch's compiler, which takes seconds in every stage.
    """

    def __init__(self, model: nn.Module, settings: TrainingSettings) -> None:
        self.settings = settings
        self.parameters: list[Tensor] = [p for p in model.parameters() if p.requires_grad]
        device = self.parameters[0].device
        self.means = [torch.zeros_like(p) for p in self.parameters]
        self.squares = [torch.zeros_like(p) for p in self.parameters]
        self.counts = [torch.zeros((), device=device) for _ in self.parameters]
        # In fp16 small gradients would vanish, so the loss is scaled up before backward.
        self.scaled = settings.precision == "fp16"
        self.loss_scale = torch.tensor(FIRST_LOSS_SCALE if self.scaled else 1.0, device=device)

    def gradients(self) -> list[Tensor]:
        return [p.grad for p in self.parameters if p.grad is not None]

    def add(self, gradients: Sequence[Tensor | None]) -> None:
        """One for each parameter, or None where it took no part."""
        totals, more = [], []
        for parameter, gradient in zip(self.parameters, gradients, strict=True):
            if parameter.grad is None:
                parameter.grad = (
                    None
                    if gradient is None
                    else gradient.clone(memory_format=torch.contiguous_format)
                )
            elif gradient is not None:
                totals.append(parameter.grad)
                more.append(gradient)
        if totals:
            torch._foreach_add_(totals, more)

    def step(self, rate: float) -> Tensor:
        """Apply and clear the gradients. Return 1.0 if the update was skipped, else 0.0."""
        gradients = self.gradients()
        norm = nn.utils.get_total_norm(gradients, foreach=True)
        skipped, divisor = (~norm.isfinite()).float(), self.loss_scale if self.scaled else None
        if self.settings.clip_norm:
            divisor = torch.maximum(norm / self.settings.clip_norm, self.loss_scale)
        used = [parameter.grad is not None for parameter in self.parameters]
        adam(
            list(compress(self.parameters, used)),
            gradients,
            list(compress(self.means, used)),
            list(compress(self.squares, used)),
            [],
            list(compress(self.counts, used)),
            fused=True,
            grad_scale=divisor,
            found_inf=skipped,
            amsgrad=False,
            beta1=self.settings.adam_beta1,
            beta2=self.settings.adam_beta2,
            lr=rate,
            weight_decay=0.0,
            eps=self.settings.adam_epsilon,
            maximize=False,
        )
        if self.scaled:
            self.loss_scale *= torch.where(skipped > 0, 0.5, LOSS_SCALE_GROWTH)
        for parameter in self.parameters:
            parameter.grad = None
        return skipped

    def load(self, saved: dict[str, Tensor]) -> None:
        """Under `precision: auto` another device may have saved this, with or without scaling."""
        keeps_scale = self.scaled and saved["loss_scale"] != 1
        for name, tensor in self.state().items():
            if name != "loss_scale" or keeps_scale:
                tensor.copy_(saved[name])

    def state(self) -> dict[str, Tensor]:
        """The live tensors."""
        groups = {"mean": self.means, "square": self.squares, "count": self.counts}
        named = {
            f"{k}.{i}": tensor for k, group in groups.items() for i, tensor in enumerate(group)
        }
        return named | {"loss_scale": self.loss_scale}
