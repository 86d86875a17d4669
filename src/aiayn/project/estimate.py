"""What the configured runs will cost on this machine, before anything is fetched or trained."""

import shutil
import tempfile
import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch

from aiayn.base import paths
from aiayn.base.errors import SettingError, UserError
from aiayn.base.progress import duration
from aiayn.base.resources import size_text
from aiayn.corpus.catalogue import find_dataset
from aiayn.corpus.prepare import drop_blank
from aiayn.corpus.settings import USER_FILES, CorpusSettings
from aiayn.corpus.user_files import read_files
from aiayn.data.encoded import EncodedSplit
from aiayn.data.prepare import Survey, survey
from aiayn.experiment.own_code import read_own_code
from aiayn.models.build import build_model
from aiayn.models.devices import default_device, device_name, precision_on
from aiayn.models.settings import ModelSettings
from aiayn.project.configure import model_size, trainings
from aiayn.training.flops import FlopRates, flop_rates, model_to_count, training_flops
from aiayn.training.memory import fit_micro_batch, free_bytes, training_bytes
from aiayn.training.ranks import Ranks
from aiayn.training.record import TokenCounts, counts_of
from aiayn.training.settings import TrainingSettings
from aiayn.training.trainer import Trainer

# The pass that is timed is no larger than this, so that planning takes seconds.
_TIMED_TOKENS = {"cpu": 1_000, "cuda": 25_000}
_SURVEYED_PAIRS = 10_000  # from which a vocabulary is learnt, for the sentences' lengths
_TIMED_SHAPE = ModelSettings(N=3)


@dataclass(frozen=True)
class RunEstimate:
    run: str
    row: str | None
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
    flops_a_second: float
    device: torch.device

    @property
    def disk_bytes(self) -> int:
        return self.download_bytes + self.text_bytes + sum(run.disk_bytes for run in self.runs)

    def seconds(self, jobs: int) -> float:
        """Of all trainings, if so many run at once."""
        each = [run.seconds for run in self.runs]
        return max(sum(each) / jobs, *each)

    def summary(self, jobs: int) -> str:
        threads = f" with {torch.get_num_threads()} thread(s)" * (self.device.type == "cpu")
        return (
            f"Parameters are exact, and the rest is estimated for full batches.\n"
            f"Training: {duration(self.seconds(jobs))} for {len(self.runs)} runs, {jobs} at a "
            f"time.\nSpeed: {self.flops_a_second / 1e9:,.0f} GFLOP/s for each, just measured on "
            f"{device_name(self.device)}{threads}.\n"
            f"Disk: {size_text(self.disk_bytes)}, of which {size_text(self.download_bytes)} is "
            f"still to download and {size_text(self.text_bytes)} is text."
        )

    def problems(self) -> list[str]:
        disk, memory, found = shutil.disk_usage(".").free, free_bytes(self.device), []
        if self.disk_bytes > disk:
            found.append(f"This disk has only {size_text(disk)} free.")
        if large := [run.run for run in self.runs if run.memory_bytes > memory]:
            found.append(
                f"Only {size_text(memory)} of memory is free, too little for {', '.join(large)}. "
                "Lower train.micro_batch_tokens."
            )
        return found


@dataclass(frozen=True)
class _Corpus:
    length: int  # of a usual sentence, in pieces
    pairs: int
    text_bytes: int  # plain and encoded
    downloads: dict[str, int]
    tokens: float  # in an epoch, on the longer side


_TREES = _Corpus(length=60, pairs=40_000, text_bytes=0, downloads={}, tokens=40_000 * 60)


def estimate(configs: dict[Path, Any], surveys: Mapping[str, Survey] | None = None) -> Estimate:
    """`configs` is what `resolve` returns. `surveys` are of pairs that have been read already."""
    plan, device, rate, runs = configs[paths.PLAN], default_device(), 0.0, []
    corpora = {pair: _corpus(pair, configs, (surveys or {}).get(pair)) for pair in plan["pairs"]}
    planned: dict[str, Any] = {run["name"]: run for run in plan["runs"]}
    for name, settings in trainings(configs).items():
        size, shape, run = model_size(settings, configs), settings.model, planned.get(name, {})
        corpus = corpora.get(settings.pair, _TREES)
        recipe = fit_micro_batch(size, _runnable(settings.train, device), device)
        rate = rate or _measure(shape, recipe, size.vocab_size, corpus.length, device)
        rates = _rates(replace(shape, dropout=0.0), size.vocab_size, read_own_code(settings))
        flops = rates.of(
            _tally(
                recipe.steps * min(recipe.batch_tokens, round(corpus.tokens)), corpus.length, shape
            )
        )
        tokens = recipe.tokens_at_once(gpu := device.type == "cuda")
        memory = training_bytes(size, recipe, corpus.pairs, gpu, tokens)
        # Its checkpoints, Adam's two moments, the average, and for Table 2's runs MLflow's copy.
        copies = len(recipe.kept_steps()) + 2 + bool(run) + bool(run.get("system"))
        disk = 4 * size.params * copies
        epochs = (
            None if settings.data else recipe.steps * min(recipe.batch_tokens / corpus.tokens, 1)
        )
        in_table3 = run and settings.pair == plan["pairs"][0] and not run["study"]
        in_table3 = in_table3 and run["row"] not in plan["baselines"]
        row, seconds = run["row"] if in_table3 else None, 0 if run.get("same_as") else flops / rate
        runs.append(RunEstimate(name, row, size.params, flops, memory, disk, seconds, epochs))
    downloads = {name: size for c in corpora.values() for name, size in c.downloads.items()}
    text = sum(corpus.text_bytes for corpus in corpora.values())
    return Estimate(runs, sum(downloads.values()), text, rate, device)


@cache
def _rates(shape: ModelSettings, vocab_size: int, code: bytes | None) -> FlopRates:
    """Many runs share a shape."""
    return flop_rates(model_to_count(shape, vocab_size, code))


def _runnable(recipe: TrainingSettings, device: torch.device) -> TrainingSettings:
    """A plan may be made on a device that cannot run the precision."""
    try:
        return replace(recipe, precision=precision_on(device, recipe.precision))
    except SettingError:
        return replace(recipe, precision="fp32")


def _corpus(pair: str, configs: dict[Path, Any], found: Survey | None) -> _Corpus:
    """Text that is at hand is read. For downloads, the catalogue has the counts."""
    settings = CorpusSettings(**configs[paths.config("download", pair)]["settings"])
    dataset, limit = find_dataset(settings.dataset), settings.train_limit
    pairs, length = dataset.lines(pair, limit), float(dataset.tokens_per_sentence)
    trained_on = pairs - dataset.lines(pair, 1) + 1
    if settings.dataset == USER_FILES or dataset.synthetic:
        text = dataset.read(pair, "train", paths.downloads(), ())
        own = read_files(settings.train_files, pair, settings, Counter())
        found = found or survey(
            islice(drop_blank(text if dataset.synthetic else own, Counter()), limit)
        )
        if not found.pairs:
            raise UserError(f"The {pair} training set holds no usable pair. Check its files.")
        found = replace(found, sample=found.sample[:: -(-len(found.sample) // _SURVEYED_PAIRS)])
        vocabulary = found.vocabulary(configs[paths.config("bpe", pair)]["vocab_size"])
        pairs = trained_on = found.pairs
        length = float(found.lengths(vocabulary).mean(axis=0).max())
    size = pairs * (dataset.bytes_per_pair + 4 * round(length))
    downloads = dataset.missing(pair, paths.downloads())
    return _Corpus(round(length), pairs, size, downloads, trained_on * length)


def _tally(tokens: int, length: int, shape: ModelSettings) -> TokenCounts:
    return counts_of(max(tokens // length, 1), length, length, shape.window)


def _measure(
    shape: ModelSettings,
    recipe: TrainingSettings,
    vocab_size: int,
    length: int,
    device: torch.device,
) -> float:
    """FLOPs a second in a few updates of a Transformer of the base's size, on made-up pieces."""
    sizes = ("N", "d_model", "d_ff", "h", "d_k", "d_v")
    capped: dict[str, Any] = {k: min(getattr(shape, k), getattr(_TIMED_SHAPE, k)) for k in sizes}
    shape = replace(_TIMED_SHAPE, **capped, dropout=shape.dropout)
    vocab_size = min(vocab_size, 37_000)
    tokens = min(recipe.tokens_at_once(device.type == "cuda"), _TIMED_TOKENS[device.type])
    count = max(tokens // length, 1)
    seconds: list[float] = []
    with tempfile.TemporaryDirectory() as folder:
        data = _made_up_pairs(Path(folder), count, length, vocab_size)
        model = build_model(shape, vocab_size).to(device)
        trainer = Trainer(model, data, replace(recipe, batch_tokens=tokens), Ranks())
        while sum(seconds[1:]) < 1:  # The first is a warm-up.
            started = time.perf_counter()
            losses, _ = trainer.update(trainer.prepare(np.arange(count)), len(seconds) + 1)
            losses.tolist()  # Waits for a GPU.
            seconds.append(time.perf_counter() - started)
    flops = training_flops(model_to_count(shape, vocab_size), _tally(tokens, length, shape))
    return flops / float(np.median(seconds[1:]))


def _made_up_pairs(folder: Path, count: int, length: int, vocab_size: int) -> EncodedSplit:
    (np.arange(2 * count * length) % vocab_size).astype("<u2").tofile(folder / "train.tokens")
    np.save(folder / "train.lengths.npy", np.full((count, 2), length))
    return EncodedSplit(folder, "train", vocab_size)
