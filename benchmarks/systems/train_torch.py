"""A plain loop over `nn.Transformer`: batches with the least padding, and fused Adam."""

import random
from functools import cache
from itertools import cycle

import torch
import torch.fx.experimental._config
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence
from turns import TASK, Turns, read_ids

PAD, BOS, EOS = 0, 1, 2
d_model = TASK["d_model"]
DEVICE = "cuda" if TASK.get("gpu") else "cpu"
DTYPE = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}[TASK["precision"]]
torch.set_flush_denormal(True)
torch.backends.cuda.enable_cudnn_sdp(False)  # It would build a plan for each new shape.

model = nn.Transformer(d_model, TASK["h"], TASK["N"], TASK["N"], TASK["d_ff"], batch_first=True)
model.encoder.norm = model.decoder.norm = None
for module in model.modules():  # The paper has no dropout inside a sub-layer.
    if isinstance(module, nn.MultiheadAttention):
        module.dropout = 0.0
    if isinstance(module, nn.TransformerEncoderLayer | nn.TransformerDecoderLayer):
        module.dropout.p = 0.0
model.to(DEVICE)
embedding = nn.Parameter(torch.randn(TASK["vocab_size"], d_model, device=DEVICE) * d_model**-0.5)
angles = torch.arange(256)[:, None] * 10000 ** -(torch.arange(0, d_model, 2) / d_model)
positions = torch.stack([angles.sin(), angles.cos()], dim=2).flatten(1).to(DEVICE)
adam = torch.optim.Adam([embedding, *model.parameters()], 1e-5, (0.9, 0.98), 1e-9, fused=True)
scaler = torch.amp.GradScaler(DEVICE, enabled=torch.float16 == DTYPE)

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
    tensors = [torch.tensor(sentence) for sentence in sentences]
    return pad_sequence(tensors, batch_first=True).to(DEVICE)


@cache
def tensors(number: int) -> tuple[Tensor, Tensor, int]:
    """A batch's two sides, and its real target tokens."""
    source = padded([[*source, EOS] for source, _ in batches[number]])
    target = padded([[BOS, *target, EOS] for _, target in batches[number]])
    return source, target, sum(len(target) + 1 for _, target in batches[number])


def embed(tokens: Tensor) -> Tensor:
    x = nn.functional.embedding(tokens, embedding) * d_model**0.5 + positions[: tokens.shape[1]]
    return nn.functional.dropout(x, 0.1)


def loss(y: Tensor, gold: Tensor) -> Tensor:
    return nn.functional.cross_entropy(y @ embedding.T, gold, ignore_index=PAD, label_smoothing=0.1)


if TASK["setting"] == "compiled":  # As ours is: layer by layer, and for any size.
    torch.fx.experimental._config.use_duck_shape = False
    torch._dynamo.config.specialize_float = True
    loss = torch.compile(loss, dynamic=True)
    for layer in (*model.encoder.layers, *model.decoder.layers):
        layer.compile(dynamic=True)
if TASK.get("gpu"):  # A GPU would wait while each batch is padded, so that is done beforehand.
    for number in range(len(batches)):
        tensors(number)

turns = Turns()
for source, target, tokens in map(tensors, cycle(range(len(batches)))):
    with torch.autocast(DEVICE, DTYPE, enabled=torch.float32 != DTYPE):
        y = model(
            embed(source),
            embed(target[:, :-1]),
            tgt_mask=nn.Transformer.generate_square_subsequent_mask(target.shape[1] - 1, DEVICE),
            tgt_is_causal=True,
            src_key_padding_mask=source == PAD,
            memory_key_padding_mask=source == PAD,
        )
        mean = loss(y.flatten(0, 1), target[:, 1:].flatten())
    scaler.scale(mean).backward()
    scaler.step(adam)
    scaler.update()
    adam.zero_grad()
    turns.count(tokens)
