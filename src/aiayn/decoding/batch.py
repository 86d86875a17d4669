"""Models on one batch: beam search, forced decoding, and the check that the two agree."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from copy import deepcopy
from functools import partial
from itertools import chain, pairwise
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from aiayn.base.errors import UserError
from aiayn.base.progress import warn
from aiayn.data.vocabulary import BOS, EOS
from aiayn.decoding.search import BeamOptions, Check, Constraint, Hypothesis, beam_search
from aiayn.kernels.threads import in_worker_threads, worker_thread_count
from aiayn.models.packing import Packed
from aiayn.models.protocol import Decoder, Seq2Seq, device_of

T = TypeVar("T")

ELEMENTS_FOR_WORKERS = 256 * 128  # beams × d_model, from which on worker threads pay
ATTENTION_DOUBLES_AT = 32  # tokens: about there, it doubles the cost of a narrow model's sentence

# How far search and `forward` may differ in a sentence's log-probability. Rounding is usually less.
ABSOLUTE, RELATIVE = 5e-3, 1e-3
CHECKED_SENTENCES = 4
CHECKED_EXTRA_LENGTH = 4
_MADE_UP = [[*range(260, 260 + length), EOS] for length in (7, 2, 12)]
_MADE_UP_LENGTH = 24


def search_batch(
    models: Sequence[Seq2Seq],
    sources: Sequence[Sequence[int]],
    max_tokens: Sequence[int],
    options: BeamOptions,
    constraints: Sequence[Constraint] = (),
    checks: Sequence[Check | None] = (),
) -> list[list[Hypothesis]]:
    """The best hypotheses for each source. Sources end in EOS."""

    @torch.inference_mode()
    def search(rows: slice) -> list[list[Hypothesis]]:
        steps = max(max_tokens[rows]) + 1
        decoders = [model.start(sources[rows], options.k, steps) for model in models]
        decoder = EnsembleDecoder(decoders) if len(decoders) > 1 else decoders[0]
        return beam_search(decoder, max_tokens[rows], options, constraints[rows], checks[rows])

    threads = 1
    if len(sources) * options.k * models[0].settings.d_model >= ELEMENTS_FOR_WORKERS:
        threads = worker_thread_count(device_of(models[0]))
    return _among_workers(search, sources, threads)


def score_batch(
    models: Sequence[Seq2Seq], sources: Sequence[Sequence[int]], targets: Sequence[Sequence[int]]
) -> list[Tensor]:
    """For each pair, `forced_scores` of the models' mean probability, on the CPU."""

    def score(rows: slice) -> Sequence[Tensor]:
        each = [forced_scores(model, sources[rows], targets[rows]) for model in models]
        return log_mean(each).cpu().split([len(target) + 1 for target in targets[rows]])

    return _among_workers(score, sources, worker_thread_count(device_of(models[0])))


def _among_workers(
    work: Callable[[slice], Sequence[T]], sources: Sequence[Sequence[int]], threads: int
) -> list[T]:
    """Each sentence's result, in order. Each thread takes a run of them, of about equal cost.

    Batches come sorted by length. So only one thread pays for the longest sentences' padding, and
    their last steps, which are all Python, run beside the other thread's matmuls.
    """
    lengths = np.array([len(source) + 1 for source in sources])
    costs = lengths * (1 + lengths / ATTENTION_DOUBLES_AT)
    middles = costs.cumsum() - costs / 2
    starts = middles.searchsorted(np.arange(threads) * costs.sum() / threads)
    bounds = sorted({*starts.tolist(), len(sources)})
    found = in_worker_threads(work, [slice(*ends) for ends in pairwise(bounds)])
    return [*chain.from_iterable(found)]


def log_mean(log_probabilities: Sequence[Tensor]) -> Tensor:
    return torch.stack(list(log_probabilities)).logsumexp(dim=0) - math.log(len(log_probabilities))


class EnsembleDecoder:
    """Several decoders in step, which beam search takes for one."""

    def __init__(self, decoders: Sequence[Decoder]) -> None:
        self._decoders = decoders
        self.device = decoders[0].device

    def step(self, tokens: Tensor) -> Tensor:
        return log_mean([decoder.step(tokens).log_softmax(dim=-1) for decoder in self._decoders])

    def follow(self, parents: Tensor) -> None:
        for decoder in self._decoders:
            decoder.follow(parents)

    def keep(self, sentences: Tensor) -> None:
        for decoder in self._decoders:
            decoder.keep(sentences)


@torch.inference_mode()
def forced_scores(
    model: Seq2Seq, sources: Sequence[Sequence[int]], targets: Sequence[Sequence[int]]
) -> Tensor:
    """Each target token's log-probability, and that of each EOS. Neither side comes with EOS."""
    device = device_of(model)
    source = Packed.of([[*tokens, EOS] for tokens in sources], device)
    shifted = Packed.of([[BOS, *tokens] for tokens in targets], device)
    gold = torch.tensor([token for tokens in targets for token in (*tokens, EOS)], device=device)
    return -F.cross_entropy(model.logits(model(source, shifted)), gold, reduction="none")


def disagreement(
    model: Seq2Seq, sources: Sequence[Sequence[int]], limits: Sequence[int], least: int = 1
) -> tuple[float, float] | None:
    """The log-probability of a translation by search, and by `forward`, if those differ."""
    options = BeamOptions(k=2, alpha=0.6, min_tokens=least)
    found = [best for [best] in search_batch([model], sources, limits, options)]
    by_token = forced_scores(model, [one[:-1] for one in sources], [one.tokens for one in found])
    by_sentence = by_token.split([len(best.tokens) + 1 for best in found])
    for best, scores in zip(found, by_sentence, strict=True):
        forced = float(scores.sum())
        if not math.isclose(best.log_probability, forced, rel_tol=RELATIVE, abs_tol=ABSOLUTE):
            return best.log_probability, forced
    return None


def _beyond_rounding(
    model: Seq2Seq, sources: Sequence[Sequence[int]], limits: Sequence[int], least: int = 1
) -> tuple[float, float] | None:
    """`disagreement`, if it remains in fp64.

    A deep model without normalisation can amplify fp32's rounding past any fixed tolerance.
    """
    if scores := disagreement(model, sources, limits, least):
        with suppress(RuntimeError, TypeError):  # A user's model may run in fp32 alone.
            if not disagreement(deepcopy(model).double(), sources, limits, least):
                return None
    return scores


def require_agreement(name: str, model: Seq2Seq, sentences: Sequence[Sequence[int]]) -> None:
    """On a few of these sentences, spread over their lengths."""
    most = model.settings.max_positions - 1
    ordered = sorted((one[:most] for one in sentences if one), key=len, reverse=True)
    chosen = ordered[:: max(len(ordered) // CHECKED_SENTENCES, 1)][:CHECKED_SENTENCES]
    limits = [min(len(one) + CHECKED_EXTRA_LENGTH, most) for one in chosen]
    if chosen and (scores := _beyond_rounding(model, [[*one, EOS] for one in chosen], limits)):
        raise UserError(
            f"{name} is not scored, since beam search disagrees with its `forward`: the same "
            f"translation has the log-probability {scores[0]:.3f} by one, and {scores[1]:.3f} by "
            "the other. Either its `start` computes something else, or a position sees later "
            "ones or other sentences. Without `start`, decoding reruns `forward`."
        )


def drop_unfit_start(model: Seq2Seq, vocab_size: int) -> None:
    """A user's subclass inherits a `start` that knows only our own ways to mix positions."""
    inherited = getattr(model.start, "__module__", "").startswith("aiayn.")
    if not (model.settings.own_class and inherited):
        return
    sources = [[token % vocab_size for token in one] for one in _MADE_UP]
    longest = min(_MADE_UP_LENGTH, model.settings.max_positions - 1)
    least = max(longest // 2, 1)
    with suppress(Exception):  # If `forward` itself is at fault, it will raise again.
        if not _beyond_rounding(model, sources, [longest, least, longest], least):
            return
    vars(model)["start"] = partial(Seq2Seq.start, model)
    warn(
        f"{model.settings.architecture} cannot use the cache of keys and values, so beam search "
        "reruns its `forward` at each step. That is exact, and slower."
    )
