"""Two pairs with 3 and 30 target tokens, and their gradient worked out plainly."""

import numpy as np
import torch
from torch.nn import functional as F

from aiayn.data.encoded import EncodedSplit
from aiayn.data.vocabulary import BOS, EOS
from small import RECIPE, VOCAB_SIZE, logits, plain_model

SOURCES = [[5, 6, EOS], [*range(10, 30), EOS]]
TARGETS = [[7, 8, EOS], [*range(40, 69), EOS]]


def uneven_split(folder):
    pairs = list(zip(SOURCES, TARGETS, strict=True))
    np.concatenate([s + t for s, t in pairs]).astype("<u2").tofile(folder / "train.tokens")
    np.save(folder / "train.lengths.npy", [(len(s), len(t)) for s, t in pairs])
    return EncodedSplit(folder, "train", VOCAB_SIZE)


def plain_gradients(pairs=2):
    model, targets = plain_model(), TARGETS[:pairs]
    scores = logits(model, SOURCES[:pairs], [[BOS, *target[:-1]] for target in targets])
    gold = torch.tensor([token for target in targets for token in target])
    F.cross_entropy(scores, gold, label_smoothing=RECIPE.label_smoothing).backward()
    return [parameter.grad for parameter in model.parameters()]
