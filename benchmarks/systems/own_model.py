"""Our model in the task's shape, in a process that is set up as a stage's is."""

from turns import TASK

from aiayn.compute.hardware import default_device, tune_process
from aiayn.model.settings import ModelSettings
from aiayn.model.transformer import Transformer

tune_process()
head = TASK["d_model"] // TASK["h"]
shape = ModelSettings(TASK["N"], TASK["d_model"], TASK["d_ff"], TASK["h"], head, head)
model = Transformer(shape, TASK["vocab_size"]).to(default_device())
