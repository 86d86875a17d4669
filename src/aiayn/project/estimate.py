"""What the configured runs will cost on this machine, before anything is fetched or trained."""

import math
import shutil
from collections import Counter
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain, islice

import numpy as np
import torch

from aiayn.base import paths
from aiayn.base.errors import UserError
from aiayn.base.progress import duration
from aiayn.base.resources import size_text
from aiayn.base.user_code import UserCode, explained_errors
from aiayn.corpus.catalogue import find_dataset
from aiayn.corpus.prepare import user_pairs
from aiayn.corpus.settings import EXTRA, USER_FILES, CorpusSettings
from aiayn.data.encoded import Side
from aiayn.data.prepare import Survey, survey
from aiayn.data.vocabulary import EOS
from aiayn.experiment.own_code import read_own_code
from aiayn.experiment.plan import DataSettings, Plan, Run
from aiayn.models.build import build_model, build_shell
from aiayn.models.devices import bytes_to_share, default_device, device_name, usable_gpus
from aiayn.models.settings import ModelSettings
from aiayn.project.configure import model_size, placed_errors
from aiayn.project.speeds import Speeds, measured_speeds, one_speed, timed_as, token_counts
from aiayn.project.timing import on_device
from aiayn.runner.schedule import card_share, cpu_jobs, gpu_jobs
from aiayn.training.flops import (
    FlopRates,
    MatmulCounter,
    flop_rates,
    loss_factor,
    model_to_count,
    one_pass,
)
from aiayn.training.memory import free_bytes, training_bytes
from aiayn.training.optimizer import build_optimizer
from aiayn.training.record import TokenCounts
from aiayn.training.settings import TrainingSettings

_MADE_UP = [*range(EOS + 1, EOS + 12), EOS]  # a sentence to try a loss on
_STEPPED_LENGTHS = 2, 2
# A login node cannot time a GPU. The paper's models reach over twice this on an H100.
_GPU_FLOPS_A_SECOND = 50e12
_GPU_SECONDS_A_STEP = 0.03  # of its host


@dataclass(frozen=True)
class RunEstimate:
    run: str
    row: str | None  # of Table 3
    params: int
    flops: int
    memory_bytes: int
    disk_bytes: int
    seconds: float
    epochs: float | None  # not for a study's own data


@dataclass(frozen=True)
class Estimate:
    runs: list[RunEstimate]
    download_bytes: int
    text_bytes: int
    flops_a_second: float  # of the base
    device: torch.device

    @property
    def disk_bytes(self) -> int:
        return self.download_bytes + self.text_bytes + sum(run.disk_bytes for run in self.runs)

    def at_once(self, jobs: int | None) -> int:
        """How many of the largest run `aiayn repro` would train side by side."""
        if self.device.type != "cuda":
            return cpu_jobs(jobs)
        largest = max(run.memory_bytes for run in self.runs)
        cards = usable_gpus()
        fitting = sum(int(1 / card_share(largest, bytes_to_share(card))) for card in cards)
        return min(fitting, gpu_jobs(jobs, len(cards)))

    def seconds(self, jobs: int) -> float:
        """Of all trainings, if so many run at once."""
        each = [run.seconds for run in self.runs]
        return max(sum(each) / jobs, *each)

    def summary(self, jobs: int) -> str:
        machine = device_name(self.device)
        if self.device.type == "cpu":
            machine += f" with {torch.get_num_threads()} thread(s)"
        return (
            f"Parameters are exact, and the rest is estimated for full batches.\n"
            f"Training: {duration(self.seconds(jobs))} for {len(self.runs)} runs, {jobs} at a "
            f"time.\nSpeed: {self.flops_a_second / 1e9:,.0f} GFLOP/s for the base, just "
            f"measured on {machine}.\n"
            f"Disk: {size_text(self.disk_bytes)}, of which {size_text(self.download_bytes)} is "
            f"still to download and {size_text(self.text_bytes)} is text."
        )

    def problems(self) -> list[str]:
        found = []
        disk = shutil.disk_usage(".").free
        if self.disk_bytes > disk:
            found.append(f"This disk has only {size_text(disk)} free.")
        memory = free_bytes(self.device)
        if large := [run.run for run in self.runs if run.memory_bytes > memory]:
            found.append(
                f"Only {size_text(memory)} of memory is free, too little for {', '.join(large)}. "
                "Lower train.micro_batch_tokens."
            )
        return found


@dataclass(frozen=True)
class _Corpus:
    length: int  # of a usual sentence, in subword tokens
    pairs: int
    text_bytes: int  # plain and encoded
    downloads: dict[str, int]
    tokens: float  # in an epoch, on the longer side


_TREES = _Corpus(length=60, pairs=40_000, text_bytes=0, downloads={}, tokens=40_000 * 60)


def estimate(plan: Plan) -> Estimate:
    device = default_device()
    corpora = {pair: _corpus(pair, plan.data(pair), None) for pair in plan.pairs}
    return _estimate(plan, corpora, measured_speeds(plan, _lengths(corpora), device), device)


def seconds_in_a_job(plan: Plan, on_gpu: bool, threads: int) -> dict[str, float]:
    """Of each run's training on a cluster's node, whose processor is taken to be like this one."""
    device = torch.device("cpu")
    corpora = {pair: _corpus(pair, plan.data(pair), None) for pair in plan.pairs}
    if on_gpu:
        speeds, step_seconds = one_speed(_GPU_FLOPS_A_SECOND), _GPU_SECONDS_A_STEP
    else:
        torch.set_num_threads(1)
        gain = math.sqrt(threads)  # Threads gain ever less.
        on_one_thread = measured_speeds(plan, _lengths(corpora), device)
        speeds, step_seconds = {kind: gain * speed for kind, speed in on_one_thread.items()}, 0.0
    runs = zip(plan.runs, _estimate(plan, corpora, speeds, device).runs, strict=True)
    return {
        run.name: found.flops / speeds[timed_as(run)] + run.training.train.steps * step_seconds
        for run, found in runs
    }


def shortages(plan: Plan, surveyed: Survey) -> list[str]:
    """Of disk and memory, for a plan of one pair whose training text has been read already."""
    corpus = _corpus(plan.base.pair, plan.base.data, surveyed)
    speeds = one_speed(math.inf)
    return _estimate(plan, {plan.base.pair: corpus}, speeds, default_device()).problems()


def _lengths(corpora: dict[str, _Corpus]) -> dict[str, int]:
    return {pair: corpus.length for pair, corpus in corpora.items()}


def _estimate(
    plan: Plan, corpora: dict[str, _Corpus], speeds: Speeds, device: torch.device
) -> Estimate:
    runs = [
        _estimate_run(run, plan, corpora.get(run.pair, _TREES), speeds[timed_as(run)], device)
        for run in plan.runs
    ]
    downloads: dict[str, int] = {}  # Pairs may share a file.
    for corpus in corpora.values():
        downloads |= corpus.downloads
    text_bytes = sum(corpus.text_bytes for corpus in corpora.values())
    return Estimate(runs, sum(downloads.values()), text_bytes, speeds[timed_as(plan.base)], device)


def _estimate_run(
    run: Run, plan: Plan, corpus: _Corpus, flops_a_second: float, device: torch.device
) -> RunEstimate:
    size = model_size(run, plan)
    train = on_device(run.training.train, size, device)
    shape = run.training.model
    tokens = train.steps * min(train.batch_tokens, corpus.tokens)
    with placed_errors(run, plan):
        flops = _flops(run, size.vocab_size, token_counts(round(tokens), corpus.length, shape))
    gpu = device.type == "cuda"
    copies = len(train.kept_steps()) + 3  # with Adam's two moments, and the average
    if plan.is_system(run):
        copies += 1  # MLflow's
    return RunEstimate(
        run=run.name,
        row=run.row if 3 in plan.tables_of(run) else None,
        params=size.params,
        flops=flops,
        memory_bytes=training_bytes(size, train, corpus.pairs, gpu, train.tokens_at_once(gpu)),
        disk_bytes=4 * size.params * copies,
        seconds=flops / flops_a_second if plan.trained_as(run) is run else 0,
        epochs=None if run.training.data else tokens / corpus.tokens,
    )


def _flops(run: Run, vocab_size: int, seen: TokenCounts) -> int:
    s = run.training.train
    shape = run.training.model
    code = read_own_code(run.training)
    passes = _rates(replace(shape, dropout=0.0), vocab_size, code).of(seen)
    sentences = Side(np.array(_MADE_UP * 2), np.array([len(_MADE_UP)] * 2))
    factor = loss_factor(shape, s, vocab_size, code, (sentences, sentences))
    return round(factor * passes) + s.steps * _flops_of_a_step(shape, s, vocab_size, code)


@cache
def _rates(shape: ModelSettings, vocab_size: int, code: UserCode) -> FlopRates:
    """Many runs share a shape."""
    return flop_rates(model_to_count(shape, vocab_size, code))


def _flops_of_a_step(
    shape: ModelSettings, s: TrainingSettings, vocab_size: int, code: UserCode
) -> int:
    """Of the optimizer's first step, which stands for all."""
    if s.optimizer == TrainingSettings.optimizer:
        return 0
    own = s.own_functions.get("optimizer")
    build = build_model if own or shape.own_class else build_shell  # A user's may need values.
    model = build(shape, vocab_size, code)
    optimizer = build_optimizer(model, replace(s, precision="fp32"), code)
    one_pass(model, *_STEPPED_LENGTHS).sum().backward()
    with explained_errors("optimizer", own), MatmulCounter() as counter:
        optimizer.step()
    return counter.flops


def _corpus(pair: str, data: DataSettings, surveyed: Survey | None) -> _Corpus:
    """Text that is at hand is read. For downloads, the catalogue has the counts."""
    dataset = find_dataset(data.corpus.dataset)
    if data.corpus.dataset == USER_FILES or dataset.synthetic:
        pairs, tokens = _pairs_and_tokens(surveyed or _survey(pair, data.corpus), data)
        training_pairs = pairs
    else:
        pairs = dataset.lines(pair, data.corpus.train_limit)
        dev_and_test_pairs = dataset.lines(pair, 1) - 1
        training_pairs = pairs - dev_and_test_pairs
        tokens = training_pairs * dataset.tokens_per_sentence
        if data.corpus.extra_files:
            extra_pairs, extra_tokens = _pairs_and_tokens(_survey(pair, data.corpus), data)
            pairs += extra_pairs
            training_pairs += extra_pairs
            tokens += extra_tokens
    length = tokens / training_pairs
    text_bytes = pairs * (dataset.bytes_per_pair + 4 * round(length))
    downloads = dataset.missing(pair, paths.downloads())
    return _Corpus(round(length), pairs, text_bytes, downloads, tokens)


def _pairs_and_tokens(surveyed: Survey, data: DataSettings) -> tuple[int, float]:
    """That the filters leave. The tokens are those of the longer side."""
    surveyed = surveyed.thinned()
    lengths = surveyed.lengths(surveyed.vocabulary(data.subwords.vocab_size))
    pairs = surveyed.pairs - surveyed.faults.dropped_by(data.corpus.filters)
    return pairs, pairs * float(lengths.mean(axis=0).max())


def _survey(pair: str, settings: CorpusSettings) -> Survey:
    """Of the training text that needs no download."""
    dataset = find_dataset(settings.dataset)
    if dataset.synthetic:
        text = dataset.read(pair, "train", paths.downloads(), ())
    else:
        text = user_pairs(pair, settings, "train", Counter())
    extra = user_pairs(pair, settings, EXTRA, Counter())
    found = survey(chain(islice(text, settings.train_limit), extra))
    if found.pairs == found.faults.dropped_by(settings.filters):
        raise UserError(
            f"The {pair} training files hold no usable pair. Check them, and data.filters."
        )
    return found
