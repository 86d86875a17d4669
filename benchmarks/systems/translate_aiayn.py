"""`Translator` on a trained model, from text to text."""

from pathlib import Path

from turns import TASK, Turns

from aiayn import Translator
from aiayn.models.devices import tune_process

tune_process()
translator = Translator.load(TASK["model"], int8=TASK["precision"] == "int8")
lines, turns = Path(TASK["text"]).read_text("utf-8").splitlines(), Turns()
while True:
    outputs = translator.translate(lines, beam_size=TASK["beam_size"])
    turns.count(len(lines), outputs=outputs)
