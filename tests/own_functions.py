"""Optimizers, schedules and losses as users write them, with their mistakes."""

import random
import sys

import numpy as np
import torch
from torch.nn import functional as F


def sgd(model, settings):
    return torch.optim.SGD(model.parameters(), 0.5, momentum=settings.options.pop("momentum", 0.9))


def adam(model, settings):
    betas = settings.adam_beta1, settings.adam_beta2
    return torch.optim.Adam(
        model.parameters(), settings.learning_rate, betas, settings.adam_epsilon
    )


def two_groups(model, settings):
    first, *others = model.parameters()
    return torch.optim.NAdam([{"params": [first], "lr": 0.1}, {"params": others}], 0.05)


class Noisy(torch.optim.Optimizer):
    """It counts in an attribute, draws from three generators, and multiplies every tenth step."""

    def __init__(self, model, settings):
        super().__init__(model.parameters(), {"lr": 1.0})
        self.count = 0

    @torch.no_grad()
    def step(self):
        self.count += 1
        if self.count % 10 == 0:
            torch.ones(30, 40) @ torch.ones(40, 50)
        [group] = self.param_groups
        for p in group["params"]:
            noise = torch.randn_like(p) * random.random() * np.random.random() / self.count
            p -= group["lr"] * (p.grad + 0.01 * noise)


class Forgetful(torch.optim.Optimizer):
    def __init__(self, model, settings):
        super().__init__(model.parameters(), {"lr": 1.0})
        self.velocity = {}

    @torch.no_grad()
    def step(self):
        for p in self.param_groups[0]["params"]:
            self.velocity[p] = 0.9 * self.velocity.get(p, 0) + p.grad
            p -= self.param_groups[0]["lr"] * self.velocity[p]


def keeps_a_function(model, settings):
    return torch.optim.SGD([{"params": model.parameters(), "rule": print}], 0.1)


def returns_nothing(model, settings):
    torch.optim.SGD(model.parameters(), 0.1)


def needs_a_closure(model, settings):
    return torch.optim.LBFGS(model.parameters())


def needs_an_option(model, settings):
    return torch.optim.SGD(model.parameters(), settings.options["rate"])


def of_another_model(model, settings):
    return torch.optim.SGD(torch.nn.Linear(2, 2).parameters(), 0.1)


def halving(step, settings):
    return 0.5 ** (step // 8)


def halfway(step, settings):
    return 1.0 if step <= settings.steps // 2 else 0.1


def negative(step, settings):
    return 1 - step / 5


def exits(step, settings):
    return 1.0 if step < 5 else sys.exit(0)


def plain(model, batch, settings):
    logits = model.logits(model(batch.source, batch.target))
    smoothing = settings.label_smoothing
    return F.cross_entropy(logits, batch.gold, label_smoothing=smoothing, reduction="sum")


def distilled(model, batch, settings):
    """One pass with a gradient and one without, on tokens that are drawn anew at each step."""
    with torch.no_grad():
        teacher = model.logits(model(batch.source, batch.target)).float().softmax(dim=1)
    logits = model.logits(model(batch.source, batch.target))
    kept = torch.rand_like(batch.gold, dtype=torch.float32) < 0.9
    losses = F.cross_entropy(logits, batch.gold, reduction="none")
    return (kept * losses).sum() + F.cross_entropy(logits, teacher, reduction="sum") / (
        9 + batch.step
    )


def mean(model, batch, settings):
    return plain(model, batch, settings) / len(batch.gold)


def by_token(model, batch, settings):
    logits = model.logits(model(batch.source, batch.target))
    return F.cross_entropy(logits, batch.gold, reduction="none")
