"""The pipeline's own cache and search."""

from itertools import cycle

import torch
from turns import TASK, Turns, source_batches

from aiayn.decoding.cache import CachedDecoder
from aiayn.decoding.search import beam_search
from aiayn.model.hardware import tune_process
from aiayn.model.settings import ModelSettings
from aiayn.model.transformer import Transformer
from aiayn.text.vocabulary import EOS

tune_process()
head = TASK["d_model"] // TASK["h"]
shape = ModelSettings(TASK["N"], TASK["d_model"], TASK["d_ff"], TASK["h"], head, head)
model = Transformer(shape, TASK["vocab_size"]).eval()
steps, k, turns = TASK["output_tokens"], TASK["beam_size"], Turns()
with torch.inference_mode():
    for batch in cycle(source_batches()):
        decoder = CachedDecoder(model, [[*source, EOS] for source in batch], k, steps)
        found = beam_search(decoder, [steps - 1] * len(batch), k, 0.6, min_pieces=steps - 1)
        assert all(len(best.pieces) + 1 == steps for best in found)  # The last token is EOS.
        turns.count(len(batch))
