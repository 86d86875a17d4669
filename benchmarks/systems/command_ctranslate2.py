"""What a user of an export would write in place of `aiayn translate EXPORT FILE`."""

import os
import sys
from pathlib import Path

import ctranslate2
from sentencepiece import SentencePieceProcessor

export, text = sys.argv[1:]
workers = int(os.environ["OMP_NUM_THREADS"])
translator = ctranslate2.Translator(export, inter_threads=workers, intra_threads=1)
vocabulary = SentencePieceProcessor(str(Path(export, "sentencepiece.model")))
tokens = vocabulary.encode(Path(text).read_text("utf-8").splitlines(), out_type=str)
found = translator.translate_batch(tokens, max_batch_size=64, beam_size=4, length_penalty=0.6)
print(*vocabulary.decode([one.hypotheses[0] for one in found]), sep="\n")
