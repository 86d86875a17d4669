"""The pipeline's own cache and search."""

from itertools import cycle

from own_model import model
from turns import TASK, Turns, source_batches

from aiayn.data.vocabulary import EOS
from aiayn.decoding.batch import search_batch
from aiayn.decoding.search import BeamOptions
from aiayn.kernels.int8 import quantize

model.eval()
if TASK["precision"] == "int8":
    quantize(model)
pieces, turns = TASK["output_tokens"] - 1, Turns()  # The last token is EOS.
for batch in cycle(source_batches()):
    sources, limits = [[*source, EOS] for source in batch], [pieces] * len(batch)
    goal = BeamOptions(TASK["beam_size"], 0.6, min_tokens=pieces)
    found = search_batch([model], sources, limits, goal)
    assert all(len(best.tokens) == pieces for [best] in found)
    turns.count(len(batch))
