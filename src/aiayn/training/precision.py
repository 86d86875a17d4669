"""The number format of a training's matrix multiplications, on a given device."""

import torch

from aiayn.base.errors import SettingError
from aiayn.kernels.products import has_bf16
from aiayn.training.settings import Precision

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
# The first generations of CUDA's compute capability whose tensor cores take each format.
_FP16_FROM, _BF16_FROM = 7, 8


def fastest_precision(device: torch.device) -> Precision:
    """What `auto` stands for: never a format that the device would have to emulate."""
    if device.type != "cuda":
        return "bf16" if has_bf16() else "fp32"
    generation = torch.cuda.get_device_capability(device)[0]
    return "bf16" if generation >= _BF16_FROM else "fp16" if generation >= _FP16_FROM else "fp32"


def precision_on(device: torch.device, wanted: Precision) -> Precision:
    """`wanted` with `auto` resolved. A format that the device cannot run is refused."""
    if wanted == "fp16" and device.type != "cuda":
        raise SettingError("precision", "is fp16, which needs a GPU. Use auto, fp32 or bf16.")
    if wanted == "bf16" and device.type == "cuda" and fastest_precision(device) != "bf16":
        raise SettingError("precision", "is bf16, which this GPU lacks. Use auto or fp16.")
    return fastest_precision(device) if wanted == "auto" else wanted
