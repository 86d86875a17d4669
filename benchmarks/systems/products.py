"""The machine's peak: large square fp32 products, by the library that the setting names."""

import torch
from turns import TASK, Turns

SIZE = 2048
a, b, turns = torch.randn(SIZE, SIZE), torch.randn(SIZE, SIZE), Turns()
while True:
    if TASK["setting"] == "onednn":
        torch.ops.mkldnn._linear_pointwise(a, b, None, "none", [], "")
    else:
        torch.mm(a, b)
    turns.count(1, flops=2 * SIZE**3)
