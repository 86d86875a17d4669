"""The pipeline's own cache and search."""

from itertools import cycle

from own_model import model
from turns import TASK, Turns, source_batches

from aiayn.data.vocabulary import EOS
from aiayn.decoding.batch import search_batch
from aiayn.decoding.search import BeamOptions
from aiayn.kernels.beam_attention import accelerate_search
from aiayn.kernels.fixed_weights import pack_weights
from aiayn.kernels.int8 import quantize

accelerate_search(model.eval())
if TASK["precision"] == "int8":
    quantize(model)
else:
    pack_weights(model)
length = TASK["output_tokens"] - 1  # The last token is EOS.
turns = Turns()
for batch in cycle(source_batches()):
    sources = [[*source, EOS] for source in batch]
    limits = [length] * len(batch)
    options = BeamOptions(TASK["beam_size"], 0.6, min_tokens=length)
    found = search_batch([model], sources, limits, options)
    assert all(len(best.tokens) == length for [best] in found)
    turns.count(len(batch))
