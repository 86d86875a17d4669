"""The slow imports of the stages. One process makes them, and each stage is a fork of it.

Nothing here may start CUDA, a thread or a computation, which a fork could not take along.
"""

import gc
from contextlib import suppress
from importlib import import_module

from aiayn.tracking.store import import_mlflow

LIBRARIES = (
    *("torch", "torch._dynamo", "torch.nn.parallel", "torch.utils.flop_counter"),
    *("safetensors.torch", "sentencepiece", "yaml", "ruamel.yaml"),
    *("sacrebleu", "sacrebleu.significance", "sacremoses", "pandas", "scipy.special"),
    *("matplotlib.figure", "pydantic"),
)

gc.disable()
for library in LIBRARIES:
    with suppress(Exception):  # The stage that needs it will say what is wrong.
        import_module(library)
with suppress(Exception):
    import_mlflow()
gc.freeze()
gc.enable()
