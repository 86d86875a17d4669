"""A training whose steps are CUDA graphs on a stream of its own, so that many fill one card.

It has the pipeline's model and batches. A graph needs fixed shapes, so each batch is filled up with
made-up sentences, which the loss ignores. On a CPU the same step runs plainly.
"""

import math
from collections import defaultdict, deque
from contextlib import nullcontext
from functools import cache
from itertools import islice

import numpy as np
import torch
from settings import Trial
from torch import Tensor
from torch.nn import functional as F

from aiayn.data.batches import batch_stream
from aiayn.data.encoded import EncodedSplit, Side
from aiayn.data.vocabulary import BOS
from aiayn.kernels.accelerate import accelerate
from aiayn.kernels.products import products_in
from aiayn.models.build import build_model
from aiayn.models.packing import MASKED, Packed, _Rows, round_up, to_device
from aiayn.models.protocol import Seq2Seq
from aiayn.training.flops import flop_rates
from aiayn.training.optimizer import learning_rate
from aiayn.training.record import add_to_tally, new_history

IGNORED = -100
GROWTH = 1.3  # between two numbers of sentences that have a graph
AVERAGED, CHECKPOINTS = 5, 35  # under the paper's schedule, as in the `multi30k` preset


def trial_model(trial: Trial) -> Seq2Seq:
    model = build_model(trial.shape(), trial.vocab_size)
    if trial.decoder_N:
        del model.decoder[trial.decoder_N :]
    model.embedding.data *= trial.embedding_gain
    for name, parameter in model.named_parameters():
        if parameter.ndim == 2 and name != "embedding":
            writes = ".W_O." in name or ".W_2." in name
            parameter.data *= trial.matrix_gain * (trial.output_gain if writes else 1)
    return model


class DevicePacked(Packed):
    """`Packed`, worked out on the device."""

    def __init__(self, tokens: Tensor, lengths: Tensor, width: int) -> None:
        self.tokens, self.count, self.width, self._rows = tokens, len(lengths), width, {}
        real = torch.arange(width, device=tokens.device) < lengths[:, None]
        self._slots = (~real).flatten().int().argsort(stable=True)  # The real ones come first.
        self.positions = self._slots[: len(tokens)] % width
        self.padding_mask = (~real * MASKED)[:, None, None, :]

    def rows_for(self, h: int) -> _Rows:
        if h not in self._rows:
            sentence, position = self._slots[:, None] // self.width, self._slots % self.width
            head = torch.arange(h, device=position.device)
            rows = ((sentence * h + head) * self.width + position[:, None]).flatten()
            of_tokens, padding = rows[: len(self.tokens) * h], rows[len(self.tokens) * h :]
            packed = torch.arange(len(of_tokens), device=rows.device)
            of_slots = torch.zeros_like(rows).scatter_(0, of_tokens, packed)
            self._rows[h] = _Rows(of_slots, of_tokens, padding)
        return self._rows[h]


def filled(source: Side, target: Side, tokens: int) -> tuple[tuple[int, int, int], np.ndarray]:
    """The shape (tokens, sentences, width), and the batch in it as one array."""
    pairs, totals = len(source.lengths), (len(source.tokens), len(target.tokens))
    width = round_up(int(max(source.lengths.max(), target.lengths.max())), 8)
    width = round_up(width, 16) if width > 48 else width
    while True:
        needed = pairs + math.ceil((tokens - min(totals)) / width)
        count = math.ceil(GROWTH ** math.ceil(math.log(needed, GROWTH)))
        if 0 < count - pairs <= tokens - max(totals):
            break
        tokens = round_up(int(1.1 * tokens), 8)
    rows = np.zeros((3, tokens), np.int64)
    rows[0, : totals[0]] = source.tokens
    rows[1, 1 : totals[1]] = target.tokens[:-1]
    rows[1, target.lengths.cumsum() - target.lengths] = BOS
    rows[2, : totals[1]], rows[2, totals[1] :] = target.tokens, IGNORED
    parts = [rows.ravel()]
    for side, total in zip((source, target), totals, strict=True):
        each, longer = divmod(tokens - total, count - pairs)
        parts += [side.lengths, each + (np.arange(count - pairs) < longer)]
    return (tokens, count, width), np.concatenate(parts)


def token_losses(logits: Tensor, gold: Tensor, smoothing: Tensor) -> Tensor:
    log_p = logits.float().log_softmax(dim=1)
    is_gold = torch.arange(logits.shape[1], device=gold.device) == gold[:, None]
    return -(1 - smoothing) * (log_p * is_gold).sum(dim=1) - smoothing * log_p.mean(dim=1)


def r_drop_losses(a: Tensor, b: Tensor, gold: Tensor, smoothing: Tensor, weight: Tensor) -> Tensor:
    log_p, log_q = a.float().log_softmax(dim=1), b.float().log_softmax(dim=1)
    divergence = ((log_p.exp() - log_q.exp()) * (log_p - log_q)).sum(dim=1) / 2
    mean = (token_losses(a, gold, smoothing) + token_losses(b, gold, smoothing)) / 2
    return mean + weight * divergence


@cache
def compiled(function):
    return torch.compile(function, dynamic=True)


def orthogonalised(updates: Tensor) -> Tensor:
    """Five Newton-Schulz steps on (matrices, rows, columns)."""
    tall = updates.shape[1] > updates.shape[2]
    x = updates.mT if tall else updates
    x = (x / (x.norm(dim=(1, 2), keepdim=True) + 1e-7)).bfloat16()
    for _ in range(5):
        gram = x @ x.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        x = torch.baddbmm(x, polynomial, x, beta=3.4445)
    return (x.mT if tall else x).float().contiguous()


class Training:
    def __init__(self, trial: Trial, data: EncodedSplit, device: torch.device) -> None:
        self.trial, self.data, self.device, self.step = trial, data, device, 0
        self.gpu = device.type == "cuda"
        torch.manual_seed(trial.seed)
        model = trial_model(trial)
        self.steps = self._affordable_steps(model)
        self._batches = batch_stream(data.lengths, trial.batch_tokens, trial.seed)
        self._graphs, self._pending, self._sums = {}, deque(), {}
        self._stream = torch.cuda.Stream() if self.gpu else None
        self._pool = torch.cuda.graph_pool_handle() if self.gpu else None
        with self._on_stream():
            self.model = accelerate(model.to(device)).train()
            self._set_up_optimizers()

    def _affordable_steps(self, model: Seq2Seq) -> int:
        seen = new_history()["tally"]
        for batch in islice(batch_stream(self.data.lengths, self.trial.batch_tokens, 0), 500):
            add_to_tally(seen, self.data.lengths[batch])
        flops = flop_rates(model.eval()).of(seen) / 500 * (2 if self.trial.r_drop else 1)
        return round(self.trial.teraflops * 1e12 / flops)

    def _set_up_optimizers(self) -> None:
        t, matrices, rest = self.trial, defaultdict(list), []
        for name, parameter in self.model.named_parameters():
            for_muon = t.muon_rate and parameter.ndim == 2 and name != "embedding"
            (matrices[parameter.shape] if for_muon else rest).append(parameter)
        self._muon = [(group, torch.stack(group).detach() * 0) for group in matrices.values()]
        rates = [self._adam_rate(step) for step in range(1, self.steps + 1)]
        self._rates = torch.tensor(rates, device=self.device)
        self._done = torch.zeros(1, dtype=torch.int64, device=self.device)
        self._rate = torch.zeros((), device=self.device)
        self._adam = torch.optim.Adam(
            rest, self._rate, (0.9, 0.98), 1e-9, fused=True, capturable=self.gpu
        )
        self._smoothing = torch.tensor(float(t.label_smoothing), device=self.device)
        self._r_drop = torch.tensor(float(t.r_drop), device=self.device)

    def _adam_rate(self, step: int) -> float:
        t = self.trial
        if not t.learning_rate:
            return t.lr_scale * learning_rate(step, t.d_model, t.warmup_steps)
        falling = (self.steps - step + 1) / max(self.steps - t.warmup_steps, 1)
        return t.learning_rate * min(step / t.warmup_steps, falling)

    def _on_stream(self):
        return torch.cuda.stream(self._stream) if self.gpu else nullcontext()

    def is_ready(self) -> bool:
        """Whether the device has so few of its steps in hand that it should get another."""
        while self._pending and self._pending[0].query():
            self._pending.popleft()
        return len(self._pending) < 3

    def advance(self) -> None:
        sides = self.data.take(next(self._batches))
        shape, batch = filled(*sides, round_up(int(1.04 * self.trial.batch_tokens), 8))
        self.step += 1
        with self._on_stream():
            batch = to_device(batch, self.device)
            # The first step makes Adam's state, and lets the libraries set themselves up.
            if self.gpu and self.step > 1:
                self._replay(shape, batch)
            else:
                self._update(shape, batch)
            self._add_to_average()

    def _replay(self, shape: tuple[int, int, int], batch: Tensor) -> None:
        if shape not in self._graphs:
            graph, place = self._graphs[shape] = torch.cuda.CUDAGraph(), batch.clone()
            graph.capture_begin(self._pool, capture_error_mode="relaxed")
            try:
                self._update(shape, place)
            finally:
                graph.capture_end()
        graph, place = self._graphs[shape]
        place.copy_(batch)
        graph.replay()
        self._pending.append(self._stream.record_event())

    def loss(self, shape: tuple[int, int, int], batch: Tensor) -> Tensor:
        (tokens, count, width), passes = shape, 2 if self.trial.r_drop else 1
        *sides, gold = batch[: 3 * tokens].view(3, tokens)
        lengths = batch[3 * tokens :].view(2, count)
        source, target = (
            DevicePacked(side.repeat(passes), own.repeat(passes), width)
            for side, own in zip(sides, lengths, strict=True)
        )
        with products_in(torch.bfloat16 if self.gpu else torch.float32, self.device):
            y = self.model(source, target)
            logits = [F.linear(one, self.model.embedding) for one in y.chunk(passes)]
        function, weights = token_losses, [self._smoothing]
        if self.trial.r_drop:
            function, weights = r_drop_losses, [self._smoothing, self._r_drop]
        losses = (compiled(function) if self.gpu else function)(*logits, gold.clone(), *weights)
        is_real = gold != IGNORED
        return (losses * is_real).sum() / is_real.sum()

    def _update(self, shape: tuple[int, int, int], batch: Tensor) -> None:
        self.loss(shape, batch).backward()
        with torch.no_grad():
            if self.trial.clip_norm:
                torch.nn.utils.clip_grad_norm_(self.model.parameters(), self.trial.clip_norm)
            self._rate.copy_(self._rates.index_select(0, self._done)[0])
            self._done += 1
            self._adam.step()
            for group, momentum in self._muon:
                self._muon_step(group, momentum)
        self.model.zero_grad()

    def _muon_step(self, group: list[Tensor], momentum: Tensor) -> None:
        gradients = torch.stack([matrix.grad for matrix in group])
        momentum.lerp_(gradients, 0.05)
        update = orthogonalised(gradients.lerp_(momentum, 0.95)) * 0.2 * max(group[0].shape) ** 0.5
        update.add_(torch.stack(group), alpha=self.trial.weight_decay)
        update *= self._rate * (self.trial.muon_rate / self.trial.learning_rate)
        torch._foreach_sub_(group, update.unbind())

    def _add_to_average(self) -> None:
        count = 1 if self.trial.learning_rate else AVERAGED
        before, rest = divmod(self.steps - self.step, max(self.steps // CHECKPOINTS, 1))
        if before < count and not rest:
            for name, tensor in self.model.state_dict().items():
                self._sums[name] = self._sums.get(name, 0) + tensor / count

    def weights(self) -> dict[str, np.ndarray]:
        with self._on_stream():
            return {name: tensor.cpu().numpy() for name, tensor in self._sums.items()}
