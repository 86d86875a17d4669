"""CTranslate2 on a trained model's export, from text to text."""

from pathlib import Path

from ctranslate import load
from sentencepiece import SentencePieceProcessor
from turns import TASK, Turns

translator = load(TASK["export"])
vocabulary = SentencePieceProcessor(str(Path(TASK["export"], "sentencepiece.model")))
lines, turns = Path(TASK["text"]).read_text("utf-8").splitlines(), Turns()
while True:
    found = translator.translate_batch(
        vocabulary.encode(lines, out_type=str),
        max_batch_size=TASK["batch_sentences"],
        beam_size=TASK["beam_size"],
        length_penalty=0.6,
    )
    turns.count(len(lines), outputs=vocabulary.decode([one.hypotheses[0] for one in found]))
