"""Eole's own single-process training, counted after each step."""

import tempfile
from pathlib import Path
from typing import Any

import torch
from eole.config.run import TrainConfig
from eole.train_single import main
from eole.trainer import Trainer
from turns import TASK, Turns

torch.set_flush_denormal(True)
turns, real_step = Turns(), Trainer._train_step


def step(self: Any, batches: list[dict[str, Any]], *arguments: Any, **options: Any) -> None:
    for name, module in self.model.named_modules():
        if name.endswith("mlp.dropout_1"):  # The paper has none here, and no setting says so.
            module.p = 0.0
    real_step(self, batches, *arguments, **options)
    turns.count(int((batches[0]["tgt"][:, 1:] != self.train_loss.padding_idx).sum()))


Trainer._train_step = step
data, folder = TASK["data"], Path(tempfile.mkdtemp(dir=TASK["data"]))
# Eole adds four markers of its own.
(folder / "vocabulary").write_text("".join(f"{n}\t1\n" for n in range(4, TASK["vocab_size"])))
model = {
    "architecture": "transformer",
    "layers": TASK["N"],
    "hidden_size": TASK["d_model"],
    "heads": TASK["h"],
    "transformer_ff": TASK["d_ff"],
    "share_embeddings": True,
    "share_decoder_embeddings": True,
    "embeddings": {
        "word_vec_size": TASK["d_model"],
        "position_encoding_type": "SinusoidalInterleaved",
    },
}
training = {
    "model_path": str(folder / "model"),
    "batch_type": "tokens",
    "batch_size": round(TASK["batch_tokens"] * 1.13),  # It counts padding and markers too.
    "normalization": "tokens",
    "bucket_size": 29_000,
    "num_workers": 0,
    "compute_dtype": "fp32",
    "optim": "adam",
    "learning_rate": 1e-5,
    "max_grad_norm": 0,
    "param_init_method": "xavier_uniform",
    "dropout": [0.1],
    "attention_dropout": [0.0],
    "label_smoothing": 0.1,
    "log_attention_entropy": False,
    "train_steps": 10**6,
    "save_checkpoint_steps": 10**6,
}
corpus = {"path_src": f"{data}/train.source", "path_tgt": f"{data}/train.target"}
vocabulary = {"src_vocab": str(folder / "vocabulary"), "share_vocab": True}
vocabulary |= {"vocab_size_multiple": 1, "seed": 1}
main(
    TrainConfig(data={"corpus": corpus}, model=model, training=training, **vocabulary), device_id=-1
)
