"""How much memory a training takes, and fitting it into what there is before anything is allocated.

The runner reads the estimate and must start quickly, so only the functions that look at a model or
a device import torch.
"""

from __future__ import annotations

import math
import os
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from aiayn.base.errors import UserError
from aiayn.base.resources import memory_limit, size_text
from aiayn.kernels import CPU_CHUNK_TOKENS, GPU_CHUNK_TOKENS
from aiayn.training.settings import TrainingSettings

if TYPE_CHECKING:
    import torch

    from aiayn.models.protocol import Seq2Seq

PROCESS_BYTES = 520_000_000  # Python, torch with its compiler and MLflow, or CUDA's own
BYTES_A_PAIR = 64  # lengths, offsets and an epoch's order; the tokens stay on disk
HEAP_GAPS = 1.5  # Tensors of changing sizes come and go, and leave holes that fit no other.
LONG_SENTENCE = 256  # tokens; the `paper` preset trains on none longer
KEPT_A_RECURRENT_UNIT = 8  # further numbers: gates and cell, in fp32 whatever the precision
LOGITS_OF_R_DROP = 10  # tensors of (tokens, vocabulary) that it holds at once
FEWEST_TOKENS = 100  # in a micro-batch that is worth suggesting
CARD_SHARE = 0.8  # of a GPU's memory that a pass is fitted into; the allocator leaves gaps


@dataclass(frozen=True)
class Size:
    """A built model's size, as far as memory depends on it."""

    params: int
    kept_a_token: int  # numbers, for the backward pass
    vocab_size: int
    d_model: int


def size_of(model: Seq2Seq, vocab_size: int) -> Size:
    """A token's pass keeps about the input and the output of each matrix but the vocabulary's."""
    from torch import nn

    from aiayn.models.variants import AdditiveAttention, DotProductAttention

    matrices = [p.shape for p in model.parameters() if p.ndim > 1 and len(p) != vocab_size]
    kept = sum(shape[0] + shape[1] for shape in matrices)
    for module in model.modules():
        if isinstance(module, nn.RNNBase):
            directions = 2 if module.bidirectional else 1
            kept += KEPT_A_RECURRENT_UNIT * module.hidden_size * module.num_layers * directions
        elif isinstance(module, AdditiveAttention | DotProductAttention):
            # Only a fused kernel does without the attention weights.
            kept += module.h * LONG_SENTENCE
    params = sum(parameter.numel() for parameter in model.parameters())
    return Size(params, kept, vocab_size, model.settings.d_model)


def training_bytes(size: Size, recipe: TrainingSettings, pairs: int, gpu: bool, tokens: int) -> int:
    """An estimate for one process, with `tokens` on each side of a forward pass."""
    weights = 4 * size.params
    lasting = PROCESS_BYTES + 3 * weights  # with Adam's two moments
    bytes_a_number = 2.5 if gpu and recipe.precision != "fp32" else 4
    activations = tokens * size.kept_a_token * bytes_a_number
    logits = 8 * size.vocab_size * min(tokens, GPU_CHUNK_TOKENS if gpu else CPU_CHUNK_TOKENS)
    if recipe.loss != TrainingSettings.loss:  # As for R-Drop: two passes, with all their logits.
        activations *= 2
        logits = 4 * LOGITS_OF_R_DROP * size.vocab_size * tokens
    step = weights + activations + logits + 8 * size.vocab_size * size.d_model
    if gpu:
        return int(lasting + step)
    passing = HEAP_GAPS * (step + weights)  # Each worker thread has a gradient of its own.
    return int(lasting + BYTES_A_PAIR * pairs + passing)


def fit_micro_batch(size: Size, recipe: TrainingSettings, device: torch.device) -> TrainingSettings:
    """If `micro_batch_tokens` is unset, a GPU takes a batch in the fewest parts that fit it."""
    from aiayn.models.devices import gpu_memory

    if recipe.micro_batch_tokens or device.type != "cuda":
        return recipe
    room = CARD_SHARE * gpu_memory(device)
    for parts in range(1, recipe.batch_tokens + 1):
        tokens = math.ceil(recipe.batch_tokens / parts)
        if tokens <= FEWEST_TOKENS or training_bytes(size, recipe, 0, True, tokens) <= room:
            break
    return replace(recipe, micro_batch_tokens=tokens)


def free_bytes(device: torch.device) -> int:
    import torch

    if device.type == "cuda":
        return torch.cuda.mem_get_info(device)[0] + PROCESS_BYTES
    return _free_on_the_host()


def _free_on_the_host() -> int:
    """This rank's share."""
    return memory_limit() // int(os.environ.get("LOCAL_WORLD_SIZE", 1))


def require_memory(
    run: str, size: Size, recipe: TrainingSettings, pairs: int, device: torch.device, tokens: int
) -> None:
    gpu = device.type == "cuda"
    on_host = PROCESS_BYTES + BYTES_A_PAIR * pairs
    if gpu and on_host > _free_on_the_host():
        raise UserError(
            f"{run} needs about {size_text(on_host)} of the host's memory for each GPU, and "
            f"{size_text(_free_on_the_host())} is free. Give the job more memory, or set "
            "data.train_limit."
        )
    needed = training_bytes(size, recipe, pairs, gpu, tokens)
    free = free_bytes(device)
    if needed <= free:
        return
    fewer = tokens // 2
    while fewer >= FEWEST_TOKENS and training_bytes(size, recipe, pairs, gpu, fewer) > free:
        fewer //= 2
    if fewer >= FEWEST_TOKENS:
        cure = f"Lower train.micro_batch_tokens to {fewer}, for the same batch from step 1"
    else:
        cure = "Lower model.d_model, model.d_ff or model.N, as no batch is small enough"
    kind = "GPU memory" if gpu else "memory"
    raise UserError(
        f"{run} needs about {size_text(needed)} of {kind}, and {size_text(free)} is free. "
        f"{cure}, or run fewer jobs at once."
    )
