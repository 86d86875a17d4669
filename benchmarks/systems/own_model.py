"""Our model in the task's shape, in a process that is set up as a stage's is."""

from pathlib import Path

from turns import TASK

from aiayn.kernels.accelerate import accelerate
from aiayn.models.devices import default_device, tune_process
from aiayn.models.folder import load_model
from aiayn.models.settings import ModelSettings
from aiayn.models.transformer import Transformer

tune_process()
head = TASK["d_model"] // TASK["h"]
shape = ModelSettings(
    N=TASK["N"], d_model=TASK["d_model"], d_ff=TASK["d_ff"], h=TASK["h"], d_k=head, d_v=head
)
model = Transformer(shape, TASK["vocab_size"])
if "model" in TASK:
    model.load_state_dict(load_model(Path(TASK["model"]))[0].state_dict())
model = accelerate(model.to(default_device()))
