"""Lion (Chen et al. 2023): each weight moves by the rate, along the sign of its momentum."""

import torch


class Lion(torch.optim.Optimizer):
    def __init__(self, parameters, lr, beta):
        super().__init__(parameters, {"lr": lr, "beta": beta})

    @torch.no_grad()
    def step(self):
        for group in self.param_groups:
            for weight in group["params"]:
                momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
                weight.sub_(momentum.lerp(weight.grad, 0.1).sign(), alpha=group["lr"])
                momentum.lerp_(weight.grad, 1 - group["beta"])


def lion(model, settings):
    return Lion(model.parameters(), settings.learning_rate, settings.options["beta"])
