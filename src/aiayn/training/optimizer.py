"""The optimizers (section 5.3), and what surrounds any optimizer's step.

A new one is a function here, listed in `OPTIMIZERS` and in settings.py. It is called as a user's
own is, and gives each group of parameters its peak rate as `lr`.
"""

from collections.abc import Iterable
from contextlib import ExitStack
from statistics import fmean
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import AdamW, Optimizer

from aiayn.base.errors import SettingError
from aiayn.base.user_code import UserCode, explained_errors
from aiayn.kernels.dropout import seeded_draws
from aiayn.models.devices import has_bf16
from aiayn.models.protocol import Seq2Seq, device_of
from aiayn.training.flops import MatmulCounter
from aiayn.training.muon import Group, Muon, hidden_matrices
from aiayn.training.optimizer_state import attributes_of, load_with_attributes
from aiayn.training.schedule import build_schedule
from aiayn.training.settings import TrainingSettings

FIRST_LOSS_SCALE = 2.0**14
# Counting slows a step, so the first is counted and then one in so many. With a prime, work that
# comes every 10 or 100 steps is met as often as it occurs.
STEPS_BETWEEN_COUNTS = 37


def adam(model: Seq2Seq, s: TrainingSettings) -> Optimizer:
    """Without weight decay, AdamW is the paper's Adam."""
    groups = decay_groups(model.parameters(), s)
    return AdamW(groups, s.peak_rate, (s.adam_beta1, s.adam_beta2), s.adam_epsilon, fused=True)


def muon(model: Seq2Seq, s: TrainingSettings) -> Optimizer:
    matrices = dict.fromkeys(hidden_matrices(model))
    groups = [group | {"orthogonal": True} for group in decay_groups(matrices, s)]
    others = decay_groups((p for p in model.parameters() if p not in matrices), s)
    groups += [group | {"lr": s.adam_lr_scale * s.peak_rate} for group in others]
    is_fast = device_of(model).type != "cpu" or has_bf16()
    dtype = torch.bfloat16 if s.precision == "bf16" and is_fast else torch.float32
    betas = s.adam_beta1, s.adam_beta2
    return Muon(groups, s.peak_rate, betas, s.adam_epsilon, s.muon_iterations, dtype)


OPTIMIZERS = {"adam": adam, "muon": muon}


def decay_groups(parameters: Iterable[nn.Parameter], s: TrainingSettings) -> list[Group]:
    """Norms and biases do not decay."""
    by_decay: dict[float, list[nn.Parameter]] = {}
    for parameter in parameters:
        if parameter.requires_grad:
            by_decay.setdefault(s.weight_decay if parameter.ndim > 1 else 0.0, []).append(parameter)
    return [{"params": group, "weight_decay": decay} for decay, group in by_decay.items()]


def build_optimizer(model: Seq2Seq, s: TrainingSettings, code: UserCode) -> Optimizer:
    own = s.own_functions.get("optimizer")
    function = code.function("optimizer", own) if own else OPTIMIZERS[s.optimizer]
    with seeded_draws([s.seed], device_of(model)):
        optimizer = function(model, s.for_functions(model.settings.d_model))
    if problem := _why_unfit(optimizer, model):
        raise SettingError("optimizer", f"is {s.optimizer}, {problem}")
    for group in optimizer.param_groups:
        if isinstance(group["lr"], Tensor):  # Groups share the default one.
            group["lr"] = group["lr"].clone()
    return optimizer


def _why_unfit(optimizer: object, model: Seq2Seq) -> str | None:
    if not isinstance(optimizer, Optimizer):
        return f"which returns {type(optimizer).__name__}. Return a torch.optim.Optimizer."
    if any(group.get("lr") is None for group in optimizer.param_groups):
        return "which has no `lr` for the schedule to set. Give it settings.learning_rate as that."
    if not any(parameter.requires_grad for parameter in _parameters_of(optimizer)):
        return "which has no parameter to train. Give it model.parameters()."
    if not _parameters_of(optimizer) <= set(model.parameters()):
        return "which updates tensors that are not the model's. Give it model.parameters()."
    if hasattr(optimizer, "eval"):
        return (
            "which has an `eval` method, as if it kept other weights for evaluation. Checkpoints "
            "and scores take the model's own, so keep the weights to evaluate there."
        )
    return None


def _parameters_of(optimizer: Optimizer) -> set[Tensor]:
    return {parameter for group in optimizer.param_groups for parameter in group["params"]}


class Updater:
    """Steps an optimizer on schedule, with loss scaling and clipping, and skips bad gradients."""

    def __init__(self, model: Seq2Seq, settings: TrainingSettings, code: UserCode) -> None:
        self.optimizer = build_optimizer(model, settings, code)
        self.settings = settings
        self._own = settings.own_functions.get("optimizer")
        self._trainable = [parameter for parameter in model.parameters() if parameter.requires_grad]
        updated = _parameters_of(self.optimizer)
        self.parameters = [parameter for parameter in self._trainable if parameter in updated]
        self._schedule = build_schedule(settings, model.settings.d_model, code)
        self._peak_rates = [
            settings.lr_scale * float(group["lr"]) for group in self.optimizer.param_groups
        ]
        self._counted_flops: dict[int, int] = {}  # by step
        # In fp16 small gradients would vanish, so the loss is scaled up before the backward pass.
        self.scaler = torch.amp.GradScaler(
            self.parameters[0].device.type, FIRST_LOSS_SCALE, enabled=settings.precision == "fp16"
        )

    def rates(self, step: int) -> list[float]:
        """Of each group of parameters."""
        factor = self._schedule(step)
        return [factor * peak for peak in self._peak_rates]

    def gradients(self) -> list[Tensor]:
        return [parameter.grad for parameter in self.parameters if parameter.grad is not None]

    def step(self, step: int) -> Tensor:
        """Apply and clear the gradients. Return 1.0 if they were not finite and so skipped."""
        for group, rate in zip(self.optimizer.param_groups, self.rates(step), strict=True):
            if isinstance(group["lr"], Tensor):  # as for a compiled step
                group["lr"].fill_(rate)
            else:
                group["lr"] = rate
        self.scaler.unscale_(self.optimizer)
        norm = nn.utils.get_total_norm(self.gradients(), foreach=True)
        if self.settings.clip_norm:
            nn.utils.clip_grads_with_norm_(self.parameters, self.settings.clip_norm, norm, True)
        skipped = (~norm.isfinite()).float()
        # As `GradScaler.step` does, which would check nothing outside fp16. Torch's fused
        # optimizers skip the update on the device. For any other, the host has to wait and see.
        is_torchs = type(self.optimizer).__module__.startswith("torch.optim.")
        if is_torchs and getattr(self.optimizer, "_step_supports_amp_scaling", False):
            vars(self.optimizer)["found_inf"] = skipped
            self._step_optimizer(step)
        elif not skipped:
            self._step_optimizer(step)
        self.scaler.update()
        for parameter in self._trainable:
            parameter.grad = None
        return skipped

    def flops(self, steps: int) -> int:
        """Of the optimizer's own matmuls, in so many steps."""
        first = self._counted_flops.get(1, 0)
        later = [flops for step, flops in self._counted_flops.items() if step > 1]
        return round(first + (steps - 1) * fmean(later or [first]))

    def state_dict(self) -> dict[str, Any]:
        return {
            "optimizer": self.optimizer.state_dict(),
            "attributes": attributes_of(self.optimizer, self._trainable) if self._own else None,
            "scaler": self.scaler.state_dict(),
            "flops": self._counted_flops,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        if self._own:
            with explained_errors("optimizer", self._own):
                saved = state["optimizer"], state["attributes"]
                load_with_attributes(self.optimizer, *saved, self._trainable)
        else:
            self.optimizer.load_state_dict(state["optimizer"])
        self._counted_flops = state["flops"]
        if state["scaler"]:  # Under `precision: auto`, a device without fp16 may have saved this.
            self.scaler.load_state_dict(state["scaler"])

    def _step_optimizer(self, step: int) -> None:
        with ExitStack() as stack:
            stack.enter_context(explained_errors("optimizer", self._own))
            # All ranks must draw alike, and otherwise than any of their passes.
            entropy = [self.settings.seed, step, 0, 1]
            stack.enter_context(seeded_draws(entropy, self.parameters[0].device))
            if step == 1 or step % STEPS_BETWEEN_COUNTS == 2:
                stack.enter_context(torch.compiler.set_stance("force_eager"))
                counter = stack.enter_context(MatmulCounter())
                self.optimizer.step()
                self._counted_flops[step] = counter.flops
            else:
                self.optimizer.step()
