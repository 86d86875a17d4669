"""A model's BLEU while it trains: by greedy search, on a fixed sample of the dev set.

The sample is as large as a few percent of the training time allow. That is worked out from the
settings and never from a clock, so it is the same on every machine, and after resuming.

No training depends on this module or on the search that it imports, unless its patience follows
BLEU: see experiment/own_code.py.
"""

import math
from collections.abc import Callable

import numpy as np

from aiayn.base.progress import say
from aiayn.base.terminal import without_controls
from aiayn.base.user_code import explained_errors
from aiayn.data.batches import sorted_batches
from aiayn.data.encoded import EncodedSplit, Integers
from aiayn.data.vocabulary import EOS
from aiayn.decoding.batch import drop_unfit_start, search_batch
from aiayn.decoding.search import BeamOptions
from aiayn.kernels.accelerate import accelerate
from aiayn.models.build import rebuilt
from aiayn.models.folder import Description
from aiayn.models.protocol import Rerunning, Seq2Seq
from aiayn.scoring.metrics import sacrebleu_of, sentence_counts
from aiayn.training.settings import TrainingSettings

MOST_SENTENCES, FEWEST_SENTENCES = 1_000, 4
# For the training between two validations, search may take this share of its tokens. It may also
# take so many steps for each of its updates, since a step has a cost however few tokens it has.
TOKEN_SHARE, STEPS_AN_UPDATE = 0.015, 0.3
RERUNNING_STEP_COST = 3  # in steps with a cache
LENGTH_SLACK = 1.2  # An untrained model would go on and on, so it is cut at so many references.
BATCH_TOKENS = 8_000
SHOWN = 3
GREEDY = BeamOptions(k=1, alpha=0.0)


def sample_of(lengths: Integers, s: TrainingSettings, longest: int, reruns: bool) -> Integers:
    """The numbers of its pairs. `lengths` is (pairs, 2), and the model takes at most `longest`."""
    sizes = lengths.max(axis=1)
    steps = STEPS_AN_UPDATE * s.validate_every / (RERUNNING_STEP_COST if reruns else 1)
    shortest = np.sort(sizes)[:FEWEST_SENTENCES][-1]
    limit = min(max(steps / LENGTH_SLACK, shortest), longest)
    shuffled = np.random.default_rng(0).permutation(len(sizes))
    fitting = shuffled[sizes[shuffled] <= limit]
    costs = sizes[fitting] ** 2 if reruns else sizes[fitting]
    affordable = int((costs.cumsum() <= TOKEN_SHARE * s.validate_every * s.batch_tokens).sum())
    return fitting[: min(max(affordable, FEWEST_SENTENCES), MOST_SENTENCES)]


class DevSample:
    """`show` gets a few translations of each step. Being a corpus's text, they are in no record."""

    def __init__(
        self,
        run: str,
        about: Description,
        settings: TrainingSettings,
        show: Callable[[int, str], None],
    ) -> None:
        self._run = run
        self._about = about
        self._settings = settings
        self._show = show
        self._model: Seq2Seq | None = None
        self._sources: list[list[int]] = []
        self._references: list[str] = []
        self._lengths = np.zeros((0, 2), np.int64)

    def bleu(self, model: Seq2Seq, dev: EncodedSplit, step: int) -> float | None:
        """None if no dev sentence is short enough for the model."""
        with explained_errors("architecture", model.settings.own_class):
            return self._measure(model, dev, step)

    def _measure(self, model: Seq2Seq, dev: EncodedSplit, step: int) -> float | None:
        if self._model is None:
            self._model = self._second_model(model)
            self._choose(self._model, dev)
        if not self._sources:
            return None
        ours = self._model.state_dict(keep_vars=True).values()
        for tensor, trained in zip(ours, model.state_dict().values(), strict=True):
            tensor.data = trained
        outputs = self._translate(self._model)
        self._tell(step, outputs)
        counts = sentence_counts(outputs, self._references, self._about.pair.split("-")[1])
        return sacrebleu_of(counts.sum(axis=0).tolist())

    def _second_model(self, model: Seq2Seq) -> Seq2Seq:
        """It will share the weights. Whatever search leaves in it cannot disturb the training."""
        vocab_size = len(self._about.vocabulary)
        second = accelerate(rebuilt(model, vocab_size, self._about.code).eval())
        drop_unfit_start(second, vocab_size)
        return second

    def _choose(self, model: Seq2Seq, dev: EncodedSplit) -> None:
        reruns = bool(model.settings.own_class) and isinstance(
            model.start([[EOS]], 1, 1), Rerunning
        )
        numbers = sample_of(dev.lengths, self._settings, model.settings.max_positions, reruns)
        self._lengths = dev.lengths[numbers]
        for number in numbers:
            source, target = (side.tokens.tolist() for side in dev.take(np.array([number])))
            self._sources.append(source)
            self._references.append(self._about.vocabulary.decode(target[:-1]))
        say(f"{self._run}: dev BLEU is by greedy search, on {len(numbers):,} sentences")

    def _translate(self, model: Seq2Seq) -> list[str]:
        longest = model.settings.max_positions - 1
        outputs = {}
        for batch in sorted_batches(self._lengths, BATCH_TOKENS):
            sources = [self._sources[number] for number in batch]
            limits = [min(math.ceil(LENGTH_SLACK * n), longest) for n in self._lengths[batch, 1]]
            found = search_batch([model], sources, limits, GREEDY)
            for number, [best] in zip(batch, found, strict=True):
                outputs[number] = self._about.vocabulary.decode(best.tokens)
        return [outputs[number] for number in range(len(outputs))]

    def _tell(self, step: int, outputs: list[str]) -> None:
        sources = [self._about.vocabulary.decode(source[:-1]) for source in self._sources[:SHOWN]]
        blocks = []
        for source, reference, output in zip(sources, self._references, outputs, strict=False):
            say(without_controls(f"{self._run}, step {step:,}: {source} -> {output}"))
            blocks.append(
                f"source:      {source}\nreference:   {reference}\ntranslation: {output}\n"
            )
        self._show(step, "\n".join(blocks))
