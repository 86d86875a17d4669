"""Signum (Bernstein et al. 2018): each weight moves by the rate, against its momentum's sign."""

import torch


class Signum(torch.optim.Optimizer):
    def __init__(self, parameters, lr, beta):
        super().__init__(parameters, {"lr": lr, "beta": beta})

    @torch.no_grad()
    def step(self):
        for group in self.param_groups:
            for weight in group["params"]:
                momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
                momentum.lerp_(weight.grad, 1 - group["beta"])
                weight.sub_(momentum.sign(), alpha=group["lr"])


def signum(model, settings):
    return Signum(model.parameters(), settings.learning_rate, settings.options["beta"])
