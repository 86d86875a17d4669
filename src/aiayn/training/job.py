"""A whole training run, from its resolved settings and encoded data to weights and a record."""

import math
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import cast

import torch

from aiayn.base.digests import Digests, require_unchanged
from aiayn.base.errors import SettingError, UserError
from aiayn.base.files import file_sha256, link_or_copy, read_json, visible, write_json
from aiayn.base.origin import origin, versions
from aiayn.base.paths import RESUME_HASH_LENGTH
from aiayn.base.progress import duration, notice, say, warn
from aiayn.base.resources import cores
from aiayn.base.user_code import NO_CODE, UserCode
from aiayn.data.encoded import EncodedSplit, decoded_pairs, reencode
from aiayn.data.text_stats import SAMPLE_PAIRS, measure_text
from aiayn.data.vocabulary import Vocabulary
from aiayn.kernels.accelerate import fp32_layers
from aiayn.kernels.dropout import seeded_draws
from aiayn.kernels.matmul import matmul_backend
from aiayn.models.build import build_model, build_shell, scale_matrices
from aiayn.models.devices import (
    DTYPES,
    device_name,
    explained_out_of_memory,
    limit_recurrent_kernels,
    precision_on,
)
from aiayn.models.folder import (
    BEST,
    WEIGHTS,
    Description,
    checkpoint_path,
    checkpoint_steps,
    locate_model,
    read_tensors,
)
from aiayn.models.protocol import Seq2Seq
from aiayn.training.checkpoints import check_weights, chosen_step, drop_resume_state, kept_steps
from aiayn.training.flops import loss_factor, model_to_count, training_flops
from aiayn.training.loop import DevBleu, Observer, dev_scores, train
from aiayn.training.memory import fit_micro_batch, require_memory, size_of
from aiayn.training.own_functions import tried_pairs, try_own_functions
from aiayn.training.probe import require_no_leaks
from aiayn.training.ranks import Ranks
from aiayn.training.record import Identity, Runtime, TrainingRecord
from aiayn.training.resuming import (
    RECORD,
    Start,
    claim_folder,
    fingerprint,
    keep_state,
    state_stem,
    take_up_state,
)
from aiayn.training.schedule import Schedule, build_schedule
from aiayn.training.settings import Precision, RunSettings, TrainingSettings, section_of
from aiayn.training.trainer import Trainer, compiles


class TrainingJob:
    """Work waits in `resume_root`, under a hash of the settings, data and `code` digests.

    `own_code` has the user's files that the settings name. `auto` is the precision that a project
    has settled on; without it, that setting follows the device.
    """

    def __init__(
        self,
        run: str,
        config: RunSettings,
        data: Path,
        resume_root: Path,
        device: torch.device,
        ranks: Ranks,
        code: Digests | None = None,
        own_code: UserCode = NO_CODE,
        auto: str | None = None,
    ) -> None:
        self.run = run
        self.config = config
        self.data = data
        self.device = device
        self.ranks = ranks
        self._own_code = own_code
        self._initial = locate_model(config.train.init_from) if config.train.init_from else None
        vocabulary = Vocabulary.load(self._initial or data)
        self.description = Description(config.pair, config.model, vocabulary, own_code)
        self._blueprint = config.model, len(vocabulary), own_code
        shell = build_shell(*self._blueprint)
        limit_recurrent_kernels(shell)
        self._size = size_of(shell, len(vocabulary))
        self._fp32_layers = fp32_layers(shell, autocast=device.type != "cpu" or compiles())
        self.settings = self._for_this_device(config.train, auto)
        self._data_sha256 = {path.name: file_sha256(path) for path in visible(data.iterdir())}
        self._fingerprint = fingerprint(config.to_json(), self._data_sha256, code)
        self.folder = resume_root / f"{run}-{self._fingerprint[:RESUME_HASH_LENGTH]}"
        self._state = state_stem(resume_root, run, config, self._data_sha256, code)

    @contextmanager
    def claim(self) -> Iterator[Identity]:
        threads = torch.get_num_threads()
        precision = self.settings.precision
        with claim_folder(
            self.run, self.folder, threads, self.ranks, precision, self._take_up_state
        ) as start:
            if not (self.folder / RECORD).exists():
                self._keep_threads(start)
            yield self._identity(start["id"])

    def train(
        self, identity: Identity, observe: Observer, bleu: DevBleu | None = None
    ) -> TrainingRecord:
        """Go on from where an earlier process came to, which may be the end."""
        if record := self._finished_record():
            if self.ranks.leads:
                notice(f"{self.run}: taking the finished training in {self.folder}")
            return record
        vocab_size = len(self.description.vocabulary)
        encoded = self._encoded()
        data = EncodedSplit(encoded, "train", vocab_size)
        dev = EncodedSplit(encoded, "dev", vocab_size)
        self._require_memory(data)
        if self.ranks.leads:  # So that `aiayn translate` can open its checkpoints meanwhile.
            self._with_text_stats.save(self.folder)
        cure = "Lower train.micro_batch_tokens and start afresh"
        with explained_out_of_memory(self.run, cure), self._placed_errors():
            trainer = self._trainer(data)
            tried = data.take(tried_pairs(data))
            factor = loss_factor(
                self.config.model, self.settings, vocab_size, self._own_code, tried
            )
            history = train(self.run, trainer, dev, self.folder, observe, bleu)
        self.ranks.wait()
        passes = factor * training_flops(model_to_count(*self._blueprint), history["tally"])
        weights = checkpoint_path(self.folder, chosen_step(self.settings, history))
        record = {
            **identity,
            **history,
            "params": self._size.params,
            "flops": round(passes) + trainer.updater.flops(history["step"]),
            "epochs": history["tally"]["pairs"] / len(data.lengths),
            "weights_sha256": file_sha256(weights) if self.ranks.leads else "",
        }
        if self.ranks.leads:
            self._finish(record)
        return record

    def has_written(self, record: Path) -> bool:
        """Whether `record` is from a training with these very settings, data and code."""
        return record.exists() and read_json(record).get("fingerprint") == self._fingerprint

    def as_own(self, record: TrainingRecord) -> TrainingRecord:
        """The record may be that of another run with the same settings."""
        own = {"run": self.run, "fingerprint": self._fingerprint, "settings": self.config.to_json()}
        return cast(TrainingRecord, record | own)

    def export_checkpoints(
        self, out: Path, record: TrainingRecord, saved: Path | None = None
    ) -> None:
        """Write the checkpoints that were kept for averaging, here or in `saved`."""
        self._start_folder(out)
        for step in kept_steps(self.settings, record):
            link_or_copy(checkpoint_path(saved or self.folder, step), checkpoint_path(out, step))
        if self.settings.patience:
            write_json(out / BEST, {"step": chosen_step(self.settings, record)})

    def _require_memory(self, data: EncodedSplit) -> None:
        s = self.settings
        batch_tokens = min(s.batch_tokens, int(data.lengths.sum(axis=0).max()))
        tokens_a_rank = math.ceil(batch_tokens / self.ranks.count)
        tokens = min(s.tokens_at_once(self.device.type == "cuda"), tokens_a_rank)
        require_memory(self.run, self._size, s, len(data.lengths), self.device, tokens)

    def _finish(self, record: TrainingRecord) -> None:
        s = self.settings
        keep_state(self.folder, s, self._schedule(), record["step"], self._state)
        write_json(self.folder / RECORD, record)
        drop_resume_state(self.folder, kept_steps(s, record), checkpoint_steps(self.folder))
        chosen = chosen_step(s, record)
        [point] = (point for point in record["curve"] if point["step"] == chosen)
        summary = f"{record['step']:,} steps in {duration(record['seconds'])}"
        say(f"{self.run}: {summary}, {dev_scores(point)} at step {chosen:,}")

    def _encoded(self) -> Path:
        """The folder with the data in this run's vocabulary."""
        vocabulary = self.description.vocabulary
        if Vocabulary.load(self.data) == vocabulary:
            return self.data
        # Each rank makes its own, since NCCL ends a wait for another after ten minutes.
        own = self.folder / f"data-{self.ranks.rank}"
        reencode(self.data, vocabulary, self.config.model.max_positions - 1, own)
        return own

    def _first_model(self) -> Seq2Seq:
        with seeded_draws([self.settings.seed], self.device):
            torch.manual_seed(self.settings.seed)
            model = build_model(*self._blueprint)
        scale_matrices(model, self.settings.init_scale)
        if self._initial:
            try:
                model.load_state_dict(read_tensors(self._initial / WEIGHTS))
            except RuntimeError:
                raise UserError(
                    f"{self._initial} does not fit the model of {self.run}. Restore that folder, "
                    "and the code that trained it."
                ) from None
            require_unchanged(self.config.files_sha256 or {})
        return model

    def _trainer(self, data: EncodedSplit) -> Trainer:
        model = self._first_model().to(self.device)
        require_no_leaks(model, data.vocab_size)
        if self.settings.own_functions:
            try_own_functions(model, data, self.settings, self._own_code)
        return Trainer(model, data, self.settings, self.ranks, self._own_code)

    def _schedule(self) -> Schedule:
        return build_schedule(self.settings, self.config.model.d_model, self._own_code)

    def _take_up_state(self) -> None:
        take_up_state(self.run, self._state, self.settings, self._schedule(), self.folder)

    @contextmanager
    def _placed_errors(self) -> Iterator[None]:
        try:
            yield
        except SettingError as error:
            raise error.under(section_of(error.key), self.run) from None

    def _finished_record(self) -> TrainingRecord | None:
        if not (self.folder / RECORD).exists():
            return None
        try:
            record: TrainingRecord = read_json(self.folder / RECORD)
            check_weights(self.folder, kept_steps(self.settings, record))
            return record
        except UserError as error:
            warn(f"{self.run} is trained again: {error}")
            return None

    def _start_folder(self, out: Path) -> None:
        # A stage that is run by hand finds old files here, which are links into DVC's cache.
        shutil.rmtree(out, ignore_errors=True)
        self._with_text_stats.save(out)

    @cached_property
    def _with_text_stats(self) -> Description:
        sample = list(decoded_pairs(self.data, "train", SAMPLE_PAIRS))
        text_stats = measure_text(sample, self.description.vocabulary)
        return replace(self.description, text_stats=text_stats)

    def _identity(self, training_id: str) -> Identity:
        return {
            "run": self.run,
            "id": training_id,
            "fingerprint": self._fingerprint,
            "settings": self.config.to_json(),
            "vocab_size": len(self.description.vocabulary),
            "data_sha256": self._data_sha256,
            "origin": origin(),
            "runtime": self._runtime(),
            "versions": versions(),
        }

    def _runtime(self) -> Runtime:
        precision = self.settings.precision
        return Runtime(
            device=device_name(self.device),
            threads=torch.get_num_threads(),
            ranks=self.ranks.count,
            precision=precision,
            fp32_layers=[] if precision == "fp32" else self._fp32_layers,
            matmul_backend=matmul_backend(self.device, DTYPES[precision], compiles()),
            compiled=compiles(),
        )

    def _keep_threads(self, start: Start) -> None:
        """Threads and ranks change rounding and dropout, so a run keeps those it began with."""
        if start["threads"] != torch.get_num_threads() and start["threads"] <= cores():
            torch.set_num_threads(start["threads"])
            say(f"{self.run}: keeping the {start['threads']} thread(s) that it began on")
        precision = self.settings.precision
        for began, now in (
            (f"on {start['threads']} threads", f"on {torch.get_num_threads()} threads"),
            (f"on {start['ranks']} ranks", f"on {self.ranks.count} ranks"),
            (f"in {start['precision']}", f"in {precision}"),
        ):
            if began != now and self.ranks.leads:
                warn(
                    f"{self.run} began {began} and goes on {now}, so its weights will differ from "
                    "an unbroken run's."
                )

    def _for_this_device(self, recipe: TrainingSettings, auto: str | None) -> TrainingSettings:
        if auto and recipe.precision == "auto":
            recipe = replace(recipe, precision=cast(Precision, auto))
        with self._placed_errors():
            recipe = replace(recipe, precision=precision_on(self.device, recipe.precision))
        return fit_micro_batch(self._size, recipe, self.device)
