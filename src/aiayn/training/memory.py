"""How much memory a training takes, worked out before anything is allocated."""

import os
from dataclasses import replace

import torch

from aiayn.base.errors import UserError
from aiayn.base.resources import memory_limit, size_text
from aiayn.compute.gpus import gpu_memory
from aiayn.model.settings import ModelSettings
from aiayn.training.loss import CPU_CHUNK_TOKENS, GPU_CHUNK_TOKENS
from aiayn.training.settings import TrainingSettings

PROCESS_BYTES = 450_000_000  # Python, torch and MLflow, or CUDA's own
BYTES_A_PAIR = 64  # lengths, offsets and an epoch's order; the tokens stay on disk
HEAP_GAPS = 1.5  # Tensors of changing sizes come and go, and leave holes that fit no other.
FEWEST_TOKENS = 100  # in a part that is worth suggesting
CARD_SHARE = 0.8  # of a GPU's memory that a pass is fitted into; the allocator leaves gaps
PADDING, ATTENDED_KEYS = 1.2, 64  # Longer sentences go through kernels that keep no scores.


def training_bytes(
    s: ModelSettings, recipe: TrainingSettings, vocab_size: int, pairs: int, gpu: bool, tokens: int
) -> int:
    """An estimate for one process, with `tokens` on each side of a forward pass."""
    weights = 4 * s.parameter_count(vocab_size)
    attention = 3 * s.d_model + s.h * (PADDING * (2 * s.d_k + s.d_v + ATTENDED_KEYS) + s.d_v)
    kept_a_token = s.N * (3 * attention + 2 * (3 * s.d_model + s.d_ff))
    activations = tokens * kept_a_token * (2.5 if gpu and recipe.precision != "fp32" else 4)
    logits = 8 * vocab_size * min(tokens, GPU_CHUNK_TOKENS if gpu else CPU_CHUNK_TOKENS)
    step = weights + activations + logits + 8 * vocab_size * s.d_model
    if gpu:
        return int(PROCESS_BYTES + 3 * weights + step)
    passing = HEAP_GAPS * (step + weights)  # Each lane has a gradient of its own.
    return int(PROCESS_BYTES + BYTES_A_PAIR * pairs + 3 * weights + passing)


def fitted(
    s: ModelSettings, recipe: TrainingSettings, vocab_size: int, device: torch.device
) -> TrainingSettings:
    """If `micro_batch_tokens` is unset, a GPU takes a batch in the fewest parts that fit it."""
    if recipe.micro_batch_tokens or device.type != "cuda":
        return recipe
    room = CARD_SHARE * gpu_memory(device)
    sizes = (-(-recipe.batch_tokens // parts) for parts in range(1, recipe.batch_tokens + 1))
    for tokens in sizes:
        if (
            tokens <= FEWEST_TOKENS
            or training_bytes(s, recipe, vocab_size, 0, True, tokens) <= room
        ):
            break
    return replace(recipe, micro_batch_tokens=tokens)


def free_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        return torch.cuda.mem_get_info(device)[0] + PROCESS_BYTES
    return memory_limit() // int(os.environ.get("LOCAL_WORLD_SIZE", 1))


def require_memory(
    run: str,
    shape: ModelSettings,
    recipe: TrainingSettings,
    vocab_size: int,
    pairs: int,
    device: torch.device,
    tokens: int,
) -> None:
    free, gpu = free_bytes(device), device.type == "cuda"

    def need(tokens: int) -> int:
        return training_bytes(shape, recipe, vocab_size, pairs, gpu, tokens)

    on_host = PROCESS_BYTES + BYTES_A_PAIR * pairs
    if gpu and on_host > (host := free_bytes(torch.device("cpu"))):
        raise UserError(
            f"{run} needs about {size_text(on_host)} of the host's memory for each GPU, and "
            f"{size_text(host)} is free. Give the job more memory, or set data.train_limit."
        )
    if need(tokens) <= free:
        return
    halves = (tokens >> shift for shift in range(1, tokens.bit_length()))
    fitting = next((half for half in halves if half >= FEWEST_TOKENS and need(half) <= free), None)
    cure = "Lower model.d_model, model.d_ff or model.N, as no batch is small enough"
    if fitting:
        cure = f"Lower train.micro_batch_tokens to {fitting}, for the same batch from step 1"
    raise UserError(
        f"{run} needs about {size_text(need(tokens))} of {'GPU ' * gpu}memory, and "
        f"{size_text(free)} is free. {cure}, or run fewer jobs at once."
    )
