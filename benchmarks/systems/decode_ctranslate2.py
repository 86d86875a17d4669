"""CTranslate2, with random weights."""

import multiprocessing
import tempfile
from itertools import cycle
from typing import Any

import ctranslate2
import numpy as np
from ctranslate import WORKERS, load
from turns import TASK, Turns, source_batches

d_model, d_ff = TASK["d_model"], TASK["d_ff"]
vocabulary = ["<unk>", "<s>", "</s>", *map(str, range(3, TASK["vocab_size"]))]
rng = np.random.default_rng(0)


def matrix(rows: int, columns: int) -> Any:
    return rng.standard_normal((rows, columns), np.float32) * columns**-0.5


def fill_block(block: Any, linears: list[Any], shapes: list[tuple[int, int]]) -> None:
    block.layer_norm.gamma = np.ones(d_model, np.float32)
    block.layer_norm.beta = np.zeros(d_model, np.float32)
    for linear, shape in zip(linears, shapes, strict=True):
        linear.weight = matrix(*shape)


def write_model(folder: str) -> None:
    spec = ctranslate2.specs.TransformerSpec.from_config(TASK["N"], TASK["h"], pre_norm=False)
    embedding, square = matrix(len(vocabulary), d_model), (d_model, d_model)
    spec.encoder.embeddings[0].weight = spec.decoder.embeddings.weight = embedding
    spec.decoder.projection.weight = embedding
    for layer in [*spec.encoder.layer, *spec.decoder.layer]:
        own, ffn = layer.self_attention, layer.ffn
        fill_block(own, own.linear, [(3 * d_model, d_model), square])
        fill_block(ffn, [ffn.linear_0, ffn.linear_1], [(d_ff, d_model), (d_model, d_ff)])
    for layer in spec.decoder.layer:
        fill_block(
            layer.attention, layer.attention.linear, [square, (2 * d_model, d_model), square]
        )
    spec.register_source_vocabulary(vocabulary)
    spec.register_target_vocabulary(vocabulary)
    spec.validate()
    spec.optimize()
    spec.save(folder)


folder = tempfile.mkdtemp(dir=TASK["data"])
# In a process of its own, to keep it out of this one's peak memory.
writer = multiprocessing.get_context("fork").Process(target=write_model, args=(folder,))
writer.start()
writer.join()

translator = load(folder)
steps, turns = TASK["output_tokens"], Turns()
for batch in cycle(source_batches()):
    found = translator.translate_batch(
        [[*(vocabulary[token] for token in source), "</s>"] for source in batch],
        max_batch_size=-(-len(batch) // WORKERS),
        beam_size=TASK["beam_size"],
        min_decoding_length=steps,
        max_decoding_length=steps,
    )
    assert all(len(result.hypotheses[0]) == steps for result in found)
    turns.count(len(batch))
