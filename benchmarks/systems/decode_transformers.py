"""Hugging Face's `generate`, on its Marian model."""

from itertools import cycle

import torch
from torch.nn.utils.rnn import pad_sequence
from transformers import MarianConfig, MarianMTModel
from turns import TASK, Turns, source_batches

PAD, BOS, EOS = 0, 1, 2
torch.set_flush_denormal(True)
sizes = {"layers": TASK["N"], "attention_heads": TASK["h"], "ffn_dim": TASK["d_ff"]}
config = MarianConfig(
    **{f"{stack}_{key}": size for stack in ("encoder", "decoder") for key, size in sizes.items()},
    vocab_size=TASK["vocab_size"],
    d_model=TASK["d_model"],
    activation_function="relu",
    scale_embedding=True,
    pad_token_id=PAD,
    decoder_start_token_id=BOS,
    eos_token_id=EOS,
    forced_eos_token_id=None,
    attn_implementation="sdpa",
)
model, steps, turns = MarianMTModel(config).eval(), TASK["output_tokens"], Turns()
with torch.inference_mode():
    for batch in cycle(source_batches()):
        source = pad_sequence([torch.tensor([*source, EOS]) for source in batch], batch_first=True)
        output = model.generate(
            source,
            attention_mask=source != PAD,
            num_beams=TASK["beam_size"],
            min_new_tokens=steps,
            max_new_tokens=steps,
        )
        assert output.shape == (len(batch), 1 + steps)
        turns.count(len(batch))
