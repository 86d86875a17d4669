"""The optimizer and its schedule (section 5.3), and what surrounds any optimizer's step.

Another optimizer goes into `build_optimizer`, and another schedule into `rate_factor`. Nothing else
in training knows which they are.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Adam, Optimizer

from aiayn.models.protocol import Seq2Seq
from aiayn.training.settings import TrainingSettings

FIRST_LOSS_SCALE = 2.0**14


def learning_rate(step: int, d_model: int, warmup_steps: int) -> float:
    """Equation 3. Steps count from 1."""
    return float(d_model**-0.5 * min(step**-0.5, step * warmup_steps**-1.5))


def build_optimizer(model: Seq2Seq, s: TrainingSettings) -> Optimizer:
    """Each group of parameters has its peak rate as `lr`."""
    peak = s.lr_scale * learning_rate(s.warmup_steps, model.settings.d_model, s.warmup_steps)
    parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
    return Adam(parameters, peak, (s.adam_beta1, s.adam_beta2), s.adam_epsilon, fused=True)


def rate_factor(step: int, s: TrainingSettings) -> float:
    """The share of the peak rate that a step takes: equation 3, and then any cooldown."""
    peak = learning_rate(s.warmup_steps, 1, s.warmup_steps)
    factor = learning_rate(step, 1, s.warmup_steps) / peak
    steps_left = s.steps - step
    if 0 <= steps_left < s.cooldown_steps:
        factor *= (steps_left + 1) / (s.cooldown_steps + 1)
    return factor


class Updater:
    """Steps an optimizer on schedule, with loss scaling and clipping, and skips bad gradients."""

    def __init__(self, optimizer: Optimizer, settings: TrainingSettings) -> None:
        self.optimizer = optimizer
        self.settings = settings
        self.parameters = [p for group in optimizer.param_groups for p in group["params"]]
        self._peak_rates = [float(group["lr"]) for group in optimizer.param_groups]
        # In fp16 small gradients would vanish, so the loss is scaled up before the backward pass.
        self.scaler = torch.amp.GradScaler(
            self.parameters[0].device.type, FIRST_LOSS_SCALE, enabled=settings.precision == "fp16"
        )

    def rates(self, step: int) -> list[float]:
        """Of each group of parameters."""
        factor = rate_factor(step, self.settings)
        return [factor * peak for peak in self._peak_rates]

    def gradients(self) -> list[Tensor]:
        return [parameter.grad for parameter in self.parameters if parameter.grad is not None]

    def step(self, step: int) -> Tensor:
        """Apply and clear the gradients. Return 1.0 if they were not finite and so skipped."""
        for group, rate in zip(self.optimizer.param_groups, self.rates(step), strict=True):
            group["lr"] = rate
        self.scaler.unscale_(self.optimizer)
        norm = nn.utils.get_total_norm(self.gradients(), foreach=True)
        if self.settings.clip_norm:
            nn.utils.clip_grads_with_norm_(self.parameters, self.settings.clip_norm, norm, True)
        skipped = (~norm.isfinite()).float()
        # As `GradScaler.step` does, which would check nothing outside fp16. A fused optimizer skips
        # the update on the device. For any other, the host has to wait and see.
        if getattr(self.optimizer, "_step_supports_amp_scaling", False):
            vars(self.optimizer)["found_inf"] = skipped
            self.optimizer.step()
        elif not skipped:
            self.optimizer.step()
        self.scaler.update()
        self.optimizer.zero_grad()
        return skipped

    def state_dict(self) -> dict[str, Any]:
        return {"optimizer": self.optimizer.state_dict(), "scaler": self.scaler.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.optimizer.load_state_dict(state["optimizer"])
        if state["scaler"]:  # Under `precision: auto`, a device without fp16 may have saved this.
            self.scaler.load_state_dict(state["scaler"])
