"""A plain loop over `nn.Transformer`: batches with the least padding, and fused Adam."""

import random
from itertools import cycle

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence
from turns import TASK, Turns, read_ids

PAD, BOS, EOS = 0, 1, 2
d_model = TASK["d_model"]
torch.set_flush_denormal(True)

model = nn.Transformer(d_model, TASK["h"], TASK["N"], TASK["N"], TASK["d_ff"], batch_first=True)
model.encoder.norm = model.decoder.norm = None
for module in model.modules():  # The paper has no dropout inside a sub-layer.
    if isinstance(module, nn.MultiheadAttention):
        module.dropout = 0.0
    if isinstance(module, nn.TransformerEncoderLayer | nn.TransformerDecoderLayer):
        module.dropout.p = 0.0
embedding = nn.Parameter(torch.randn(TASK["vocab_size"], d_model) * d_model**-0.5)
angles = torch.arange(256)[:, None] * 10000 ** -(torch.arange(0, d_model, 2) / d_model)
positions = torch.stack([angles.sin(), angles.cos()], dim=2).flatten(1)
adam = torch.optim.Adam([embedding, *model.parameters()], 1e-5, (0.9, 0.98), 1e-9, fused=True)

pairs = zip(read_ids("train.source"), read_ids("train.target"), strict=True)
batches: list[list[tuple[list[int], list[int]]]] = [[]]
size = 0
for pair in sorted(pairs, key=lambda pair: (len(pair[1]), len(pair[0]))):
    if (size := size + len(pair[1]) + 1) > TASK["batch_tokens"]:
        batches.append([])
        size = len(pair[1]) + 1
    batches[-1].append(pair)
random.Random(1).shuffle(batches)


def padded(sentences: list[list[int]]) -> Tensor:
    return pad_sequence([torch.tensor(sentence) for sentence in sentences], batch_first=True)


def embed(tokens: Tensor) -> Tensor:
    x = nn.functional.embedding(tokens, embedding) * d_model**0.5 + positions[: tokens.shape[1]]
    return nn.functional.dropout(x, 0.1)


turns = Turns()
for batch in cycle(batches):
    source = padded([[*source, EOS] for source, _ in batch])
    target = padded([[BOS, *target, EOS] for _, target in batch])
    gold = target[:, 1:].flatten()
    y = model(
        embed(source),
        embed(target[:, :-1]),
        tgt_mask=nn.Transformer.generate_square_subsequent_mask(target.shape[1] - 1),
        tgt_is_causal=True,
        src_key_padding_mask=source == PAD,
        memory_key_padding_mask=source == PAD,
    )
    logits = y.flatten(0, 1) @ embedding.T
    nn.functional.cross_entropy(logits, gold, ignore_index=PAD, label_smoothing=0.1).backward()
    adam.step()
    adam.zero_grad()
    turns.count(int((gold != PAD).sum()))
