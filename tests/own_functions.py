"""Optimizers, schedules and losses as users write them, with their mistakes."""

import itertools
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


class Both(torch.optim.Optimizer):
    """Torch's Muon and its AdamW, with slow weights in bf16 that no `state_dict` has."""

    def __init__(self, model, settings):
        matrices = [p for p in model.parameters() if p.ndim == 2]
        vectors = [p for p in model.parameters() if p.ndim == 1]
        self.parts = [
            torch.optim.Muon(matrices, 0.05),
            torch.optim.AdamW(vectors, torch.tensor(0.05)),
        ]
        self.param_groups = [group for part in self.parts for group in part.param_groups]
        self.slow = {p: p.detach().bfloat16() for p in matrices}
        self.due = False

    @torch.no_grad()
    def step(self):
        for part in self.parts:
            part.step()
        for p, slow in self.slow.items() if self.due else ():
            p.copy_(slow.lerp_(p.bfloat16(), 0.5))
        self.due = not self.due

    def state_dict(self):
        return {"parts": [part.state_dict() for part in self.parts]}

    def load_state_dict(self, state):
        for part, own in zip(self.parts, state["parts"], strict=True):
            part.load_state_dict(own)


class Fused(torch.optim.AdamW):
    def __init__(self, model, settings):
        super().__init__(model.parameters(), 0.05, fused=True)

    def step(self):
        for p in self.param_groups[0]["params"]:
            p.data -= 0.001 * p.grad
        super().step()


class Stubborn(torch.optim.SGD):
    def __init__(self, model, settings):
        super().__init__(model.parameters())

    def step(self):
        for p in self.param_groups[0]["params"]:
            p.data -= 0.01 * p.grad


class Forgetful(torch.optim.Optimizer):
    def __init__(self, model, settings):
        super().__init__(model.parameters(), {"lr": 1.0})
        self.counter = itertools.count(1)

    @torch.no_grad()
    def step(self):
        boost = 2 if next(self.counter) % 10 == 0 else 1
        for p in self.param_groups[0]["params"]:
            p -= self.param_groups[0]["lr"] * boost * p.grad


def of_nothing(model, settings):
    return torch.optim.Adam([{"params": []}])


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


def penalised(model, batch, settings):
    return plain(model, batch, settings) + 0.1 * model.embedding.square().sum()


def twice_from_halfway(model, batch, settings):
    """It needs real sentences, and leaves dropout off."""
    (batch.gold == 2).nonzero()[-1]
    passes = 2 if batch.step > settings.steps / 2 else 1
    loss = sum(plain(model, batch, settings) for _ in range(passes)) / passes
    model.eval()
    return loss


def fails_backwards(model, batch, settings):
    loss = plain(model, batch, settings).sqrt()
    return loss.square_()
