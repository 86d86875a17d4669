"""Our model in the task's shape, in a process that is set up as a stage's is."""

from turns import TASK

from aiayn.kernels.accelerate import accelerate
from aiayn.kernels.hardware import default_device, tune_process
from aiayn.models.settings import ModelSettings
from aiayn.models.transformer import Transformer

tune_process()
head = TASK["d_model"] // TASK["h"]
shape = ModelSettings(TASK["N"], TASK["d_model"], TASK["d_ff"], TASK["h"], head, head)
model = accelerate(Transformer(shape, TASK["vocab_size"]).to(default_device()))
