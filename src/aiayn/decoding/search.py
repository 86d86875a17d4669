"""Batched beam search with the length penalty of Wu et al. (2016), as the paper uses it.

Each step keeps the k best continuations. Those that end in EOS leave the beam, so a beam of one is
greedy search. A sentence is done when no open hypothesis could still beat its n best finished ones.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from aiayn.data.vocabulary import BOS, EOS, UNK
from aiayn.decoding.constraints import BeamStates, Constraint
from aiayn.models.protocol import Decoder

BLOCK = 32  # pieces in a block of `_best_pieces`


@dataclass(frozen=True)
class Hypothesis:
    pieces: list[int]  # without EOS
    log_probability: float  # with EOS
    score: float  # the same, divided by the length penalty


@dataclass(frozen=True)
class Goal:
    k: int  # beams
    alpha: float
    n: int = 1  # hypotheses to return
    min_pieces: int = 1
    never_first: Sequence[int] = ()


def length_penalty(length: int, alpha: float) -> float:
    """((5 + n) / 6)^alpha, where n counts EOS."""
    return float(((5 + length) / 6) ** alpha)


def beam_search(
    decoder: Decoder, max_pieces: Sequence[int], goal: Goal, constraints: Sequence[Constraint] = ()
) -> list[list[Hypothesis]]:
    """Each sentence's hypotheses, best first. Sentence i gets at most `max_pieces[i]`, and EOS.

    With `constraints`, one for each sentence, probabilities are among the tokens that are allowed.
    """
    states = BeamStates(constraints) if constraints else None
    device, count, k, alpha = decoder.device, len(max_pieces), goal.k, goal.alpha
    best: list[list[Hypothesis]] = [[] for _ in range(count)]
    to_beat = [-math.inf] * count  # the score of each sentence's n-th best
    active = list(range(count))  # the sentence in each row of the tensors below
    # The hypotheses stay on the host, which then waits for a GPU at one point of each step.
    pieces = torch.full((count, 1, 1), BOS)  # (sentences, beams, length)
    totals = torch.zeros((count, 1))  # each beam's log-probability
    for length in range(max(max_pieces) + 1):
        full = [row for row, sentence in enumerate(active) if max_pieces[sentence] == length]
        latest, so_far = pieces[:, :, -1].to(device), totals.to(device)
        banned = [
            UNK,
            BOS,
            *[EOS] * (length < goal.min_pieces),
            *(() if length else goal.never_first),
        ]
        logits = states.restrict(decoder.step(latest)) if states else decoder.step(latest)
        values, choices = _continuations(logits, k, full, banned)
        candidates = (so_far[:, :, None] + values).flatten(1)
        totals, picks = candidates.topk(min(k, candidates.shape[1]))
        parents, chosen = picks // values.shape[2], choices.flatten(1).gather(1, picks)
        decoder.follow(parents)
        totals, parents, chosen = totals.cpu(), parents.cpu(), chosen.cpu()
        pieces = torch.cat([pieces.take_along_dim(parents[..., None], 1), chosen[..., None]], 2)

        ended = chosen == EOS
        for (row, beam), total in zip(
            ended.nonzero().tolist(), totals[ended].tolist(), strict=True
        ):
            sentence, score = active[row], total / length_penalty(length + 1, alpha)
            if score > to_beat[sentence]:
                found = Hypothesis(pieces[row, beam, 1:-1].tolist(), total, score)
                best[sentence] = sorted([*best[sentence], found], key=lambda h: -h.score)[: goal.n]
                if len(best[sentence]) == goal.n:
                    to_beat[sentence] = best[sentence][-1].score
        totals = totals.masked_fill(ended, -math.inf)
        if states:
            states.follow(parents, chosen, totals > -math.inf)

        # A log-probability can only fall, and the penalty is largest at the longest length.
        is_open = [
            total / length_penalty(max_pieces[sentence] + 1, alpha) > to_beat[sentence]
            for sentence, total in zip(active, totals.amax(dim=1).tolist(), strict=True)
        ]
        if not any(is_open):
            break
        if not all(is_open):
            rows = _fill_gaps(is_open)
            kept = torch.tensor(rows)
            active, pieces, totals = [active[row] for row in rows], pieces[kept], totals[kept]
            decoder.keep(kept.to(device))
            if states:
                states.keep(rows)
    return best


def _continuations(
    logits: Tensor, k: int, full: list[int], banned: list[int]
) -> tuple[Tensor, Tensor]:
    """Each beam's best allowed pieces and their log-probabilities, both (B, beams, <= k).

    Pieces are ruled out after the softmax, so that scores stay the model's own. The sentences in
    rows `full` have to end.
    """
    log_p = torch.log_softmax(logits, dim=-1, out=logits)
    ending = log_p[full, :, EOS] if full else None
    for piece in banned:
        log_p[:, :, piece] = -math.inf
    if ending is not None:
        log_p[full] = -math.inf
        log_p[full, :, EOS] = ending
    return _best_pieces(log_p, min(k, log_p.shape[2]))


def _best_pieces(scores: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """`scores.topk(k)`, but faster: the k best lie in the k blocks with the highest maxima."""
    B, beams, V = scores.shape
    whole = V // BLOCK * BLOCK
    if scores.is_cuda or whole <= 2 * k * BLOCK:
        return scores.topk(k)
    stride = whole // BLOCK  # A block is every stride-th piece, so that its maximum vectorises.
    blocks = scores[:, :, :whole].unflatten(2, (BLOCK, stride)).amax(dim=2).topk(k).indices
    inside = (blocks[..., None] + stride * torch.arange(BLOCK)).flatten(2)
    candidates = torch.cat([inside, torch.arange(whole, V).expand(B, beams, -1)], dim=2)
    values, places = scores.gather(2, candidates).topk(k)
    return values, candidates.gather(2, places)


def _fill_gaps(is_open: list[bool]) -> list[int]:
    """The open rows, ordered so that few move: the last ones take the finished ones' places."""
    count = sum(is_open)
    spare = [row for row in range(count, len(is_open)) if is_open[row]]
    return [row if is_open[row] else spare.pop() for row in range(count)]
