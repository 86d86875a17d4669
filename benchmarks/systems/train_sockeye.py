"""Sockeye's own training command, with its narrowest buckets, counted after each step."""

import sys
import tempfile
from typing import Any

import torch
from sockeye import train, training
from turns import TASK, Turns

torch.set_flush_denormal(True)
turns, real_step = Turns(), training.EarlyStoppingTrainer._step


def step(self: Any, batch: Any) -> bool:
    updated = real_step(self, batch)
    turns.count(int((batch.labels["target_label"] != 0).sum()))
    return updated


training.EarlyStoppingTrainer._step = step
data = TASK["data"]
sys.argv[1:] = [
    *("--source", f"{data}/train.source", "--target", f"{data}/train.target"),
    *("--validation-source", f"{data}/test.source", "--validation-target", f"{data}/test.target"),
    *("--output", f"{tempfile.mkdtemp(dir=data)}/model"),
    *f"""--use-cpu --shared-vocab --pad-vocab-to-multiple-of {TASK["vocab_size"]}
    --num-layers {TASK["N"]} --transformer-model-size {TASK["d_model"]}
    --transformer-attention-heads {TASK["h"]} --transformer-feed-forward-num-hidden {TASK["d_ff"]}
    --transformer-preprocess n --transformer-postprocess dr --weight-tying-type src_trg_softmax
    --embed-dropout 0 --transformer-dropout-attention 0 --transformer-dropout-act 0
    --transformer-dropout-prepost 0.1 --label-smoothing 0.1 --label-smoothing-impl {TASK["setting"]}
    --batch-type word --batch-size {TASK["batch_tokens"]} --batch-sentences-multiple-of 1
    --bucket-width 1 --max-seq-len 100 --initial-learning-rate 0.00001
    --max-updates 1000000 --checkpoint-interval 1000000""".split(),
]
train.main()
