"""Muon (Jordan et al. 2024): momentum, with each matrix's update made nearly orthogonal.

Updates are scaled to the size of Adam's (Liu et al. 2025), so one learning rate serves both. With
five iterations, this is `torch.optim.Muon` with `adjust_lr_fn="match_rms_adamw"`. But it takes all
matrices of one shape at once, need not iterate in bf16, and has AdamW for the other parameters.
"""

from collections import defaultdict
from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer
from torch.optim.adam import adam

from aiayn.models.protocol import Seq2Seq
from aiayn.training.flops import one_pass

MOMENTUM = 0.95
# An iteration with (a, b, c) takes each singular value s to a s + b s³ + c s⁵.
FIVE_ITERATIONS = [(3.4445, -4.7750, 2.0315)] * 5
# Each is the best fit to 1 on the range that those before it leave (Amsel et al. 2025), and 2%
# beyond for rounding. Together they take [0.01, 1] into [0.71, 1.29].
THREE_ITERATIONS = [
    (7.9424, -22.2873, 15.8239),
    (3.5875, -2.5845, 0.4893),
    (2.6604, -1.9134, 0.4194),
]
ADAM_UPDATE_RMS = 0.2
SMALLEST_NORM = 1e-7
_LAYERS = (nn.Linear, nn.Conv1d, nn.Conv2d, nn.RNNBase, nn.RNNCellBase, nn.MultiheadAttention)

Group = dict[str, Any]


def hidden_matrices(model: Seq2Seq) -> list[nn.Parameter]:
    """The layers' weights, but for embeddings and the projection onto the vocabulary."""
    others = (module for module in model.modules() if not isinstance(module, _LAYERS))
    tables = {parameter for module in others for parameter in module.parameters(recurse=False)}
    if model.settings.own_class:  # Ours project with their embedding.
        tables.update(_output_weights(model))
    return [p for p in model.parameters() if p.requires_grad and p.ndim > 1 and p not in tables]


@torch.no_grad()
def _output_weights(model: Seq2Seq) -> list[nn.Parameter]:
    """Of the last `Linear` of a pass, if that gives one number for each token of the vocabulary."""
    called: list[Any] = []
    was_training = model.training
    with ExitStack() as hooks:
        for module in model.modules():
            if isinstance(module, nn.Linear):
                hooks.enter_context(module.register_forward_hook(lambda m, *_: called.append(m)))
        vocab_size = one_pass(model.eval(), 2, 2).shape[1]
    model.train(was_training)
    return [layer.weight for layer in called[-1:] if layer.out_features == vocab_size]


def orthogonalised(G: Tensor, iterations: int) -> Tensor:
    """About U Vᵀ for each U S Vᵀ in (matrices, rows, columns), by Newton-Schulz iteration."""
    if G.shape[1] > G.shape[2]:  # The Gram matrix is then the smaller one.
        return orthogonalised(G.mT, iterations).mT
    is_short = iterations == len(THREE_ITERATIONS)
    X = G / _norms(G)
    for number, (a, b, c) in enumerate(THREE_ITERATIONS if is_short else FIVE_ITERATIONS):
        A = X @ X.mT  # (matrices, rows, rows)
        if is_short and number == 0:  # A's norm bounds the largest value more closely than X's.
            bound = _norms(A)
            A /= bound
            X /= bound.sqrt()
        X = torch.baddbmm(X, torch.baddbmm(A, A, A, beta=b, alpha=c), X, beta=a)
    return X


def _norms(matrices: Tensor) -> Tensor:
    return matrices.norm(dim=(1, 2), keepdim=True).clamp(min=SMALLEST_NORM)


class Muon(Optimizer):
    """A group with `orthogonal` takes Muon's update, and any other AdamW's."""

    def __init__(
        self,
        groups: list[Group],
        lr: float,
        betas: tuple[float, float],
        eps: float,
        iterations: int,
        dtype: torch.dtype,
    ) -> None:
        defaults = {"lr": lr, "betas": betas, "eps": eps, "orthogonal": False, "fused": True}
        super().__init__(groups, defaults)
        self._iterations = iterations
        self._dtype = dtype  # of the iterations

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            parameters = [p for p in group["params"] if p.grad is not None]
            if group["orthogonal"]:
                by_shape = defaultdict(list)
                for parameter in parameters:
                    by_shape[parameter.shape].append(parameter)
                for matrices in by_shape.values():
                    self._muon_step(matrices, group)
            else:
                self._adam_step(parameters, group)

    def _muon_step(self, matrices: list[Any], group: Group) -> None:
        """They have one shape. A convolution's counts as (outputs, all the rest)."""
        G = matrices[0].new_empty((len(matrices), *matrices[0].shape), dtype=self._dtype)
        for matrix, direction in zip(matrices, G, strict=True):
            if not self.state[matrix]:
                self.state[matrix]["momentum"] = torch.zeros_like(matrix)
            momentum = self.state[matrix]["momentum"].lerp_(matrix.grad, 1 - MOMENTUM)
            direction.copy_(matrix.grad.lerp(momentum, MOMENTUM))  # Nesterov's
        updates = orthogonalised(G.flatten(2), self._iterations)
        rate = group["lr"] * ADAM_UPDATE_RMS * max(updates.shape[1:]) ** 0.5
        for matrix, update in zip(matrices, updates, strict=True):
            matrix.mul_(1 - group["lr"] * group["weight_decay"])
            matrix.sub_(update.reshape(matrix.shape), alpha=rate)

    def _adam_step(self, parameters: list[Any], group: Group) -> None:
        for parameter in parameters:
            if not self.state[parameter]:
                self.state[parameter] = {
                    "step": torch.zeros((), device=parameter.device),
                    "mean": torch.zeros_like(parameter),
                    "mean_square": torch.zeros_like(parameter),
                }
        states = [self.state[parameter] for parameter in parameters]
        adam(
            params=parameters,
            grads=[parameter.grad for parameter in parameters],
            exp_avgs=[state["mean"] for state in states],
            exp_avg_sqs=[state["mean_square"] for state in states],
            max_exp_avg_sqs=[],
            state_steps=[state["step"] for state in states],
            fused=True,
            decoupled_weight_decay=True,
            amsgrad=False,
            beta1=group["betas"][0],
            beta2=group["betas"][1],
            lr=group["lr"],
            weight_decay=group["weight_decay"],
            eps=group["eps"],
            maximize=False,
        )
