"""The machine's peak: large square matmuls, on a CPU by the library that the setting names."""

import torch
from turns import TASK, Turns

DTYPE = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}[TASK["precision"]]
DEVICE, SIZE = ("cuda", 8192) if TASK.get("gpu") else ("cpu", 2048)
a, b = torch.randn(2, SIZE, SIZE, dtype=DTYPE, device=DEVICE)
turns = Turns()
while True:
    if TASK["setting"] == "onednn":
        torch.ops.mkldnn._linear_pointwise(a, b, None, "none", [], "")
    else:
        torch.mm(a, b)
    turns.count(1, flops=2 * SIZE**3)
