"""A whole training run, from its resolved settings and encoded data to weights and a record."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock, Timeout

from aiayn.base.errors import SettingError
from aiayn.base.files import file_sha256, json_sha256, read_json, write_json
from aiayn.base.origin import cores, origin, processor, versions
from aiayn.base.progress import duration, say, warn
from aiayn.data.encoded import EncodedSplit
from aiayn.model.folder import WEIGHTS, Description, checkpoint_path
from aiayn.model.products import route
from aiayn.model.settings import ModelSettings
from aiayn.model.transformer import Transformer
from aiayn.text.vocabulary import Vocabulary
from aiayn.training.loop import Observer, train
from aiayn.training.objective import DTYPES
from aiayn.training.ranks import Ranks
from aiayn.training.record import Identity, TrainingRecord
from aiayn.training.settings import TrainingSettings
from aiayn.training.trainer import Trainer, compiles

CODE_FOLDERS = ("base", "text", "data", "model", "training")


class TrainingJob:
    """Unfinished work waits in `resume_root`, under a hash of the settings, data and code.

    It cannot wait among the stage's outputs: DVC deletes those before every run, and if told to
    keep them would hand one setting's checkpoints to another.
    """

    def __init__(
        self,
        run: str,
        config: dict[str, Any],
        data: Path,
        resume_root: Path,
        device: torch.device,
        ranks: Ranks,
    ) -> None:
        self.run, self.config, self.data, self.device, self.ranks = run, config, data, device, ranks
        self.settings = TrainingSettings(**config["train"])
        vocabulary = Vocabulary.load(data)
        self.description = Description(config["pair"], ModelSettings(**config["model"]), vocabulary)
        self._check_precision()
        self._data_sha256 = {path.name: file_sha256(path) for path in sorted(data.iterdir())}
        self._fingerprint = json_sha256([config, self._data_sha256, _code_sha256()])
        self.folder = resume_root / f"{run}-{self._fingerprint[:16]}"

    @contextmanager
    def claim(self) -> Iterator[Identity]:
        """Hold the resume folder for this process, and remove it if all goes well."""
        lock, start = FileLock(f"{self.folder}.lock"), self.folder / "start.json"
        try:
            if self.ranks.leads:
                self.folder.parent.mkdir(parents=True, exist_ok=True)
                try:
                    lock.acquire(timeout=0)
                except Timeout:
                    say(f"{self.run}: waiting for another process that has the same settings")
                    lock.acquire()
                if not start.exists():
                    write_json(start, {"id": uuid.uuid4().hex, "threads": torch.get_num_threads()})
            self.ranks.wait()
            began = read_json(start)
            self._reuse_threads(began["threads"])
            yield self._identity(began["id"])
            if self.ranks.leads:
                shutil.rmtree(self.folder)
        finally:
            lock.release()

    def train(self, identity: Identity, observe: Observer) -> TrainingRecord:
        vocab_size = len(self.description.vocabulary)
        data, dev = (EncodedSplit(self.data, split, vocab_size) for split in ("train", "dev"))
        torch.manual_seed(self.settings.seed)
        model = Transformer(self.description.settings, vocab_size).to(self.device)
        trainer = Trainer(model, data, self.settings, self.ranks)
        history = train(self.run, trainer, dev, self.folder, observe)
        self.ranks.wait()
        last = checkpoint_path(self.folder, self.settings.steps)
        if self.ranks.leads:
            summary = f"{history['step']:,} steps in {duration(history['seconds'])}"
            say(f"{self.run}: {summary}, dev ppl {history['curve'][-1]['dev_ppl']:.2f}")
        return {
            **identity,
            **history,
            "params": model.parameter_count(),
            "epochs": history["tally"]["pairs"] / len(data.lengths),
            "weights_sha256": file_sha256(last) if self.ranks.leads else "",
        }

    def export_checkpoints(self, out: Path) -> None:
        """Write the checkpoints that were kept for averaging."""
        self._start_folder(out)
        for step in self.settings.kept_steps():
            shutil.copyfile(checkpoint_path(self.folder, step), checkpoint_path(out, step))

    def export_model(self, out: Path) -> None:
        """Write the last checkpoint as a model folder."""
        self._start_folder(out)
        shutil.copyfile(checkpoint_path(self.folder, self.settings.steps), out / WEIGHTS)

    def _start_folder(self, out: Path) -> None:
        # A stage that is run by hand finds old files here, which are links into DVC's cache.
        shutil.rmtree(out, ignore_errors=True)
        self.description.save(out)

    def _identity(self, training_id: str) -> Identity:
        cuda = self.device.type == "cuda"
        return {
            "run": self.run,
            "id": training_id,
            "fingerprint": self._fingerprint,
            "settings": self.config,
            "vocab_size": len(self.description.vocabulary),
            "data_sha256": self._data_sha256,
            "origin": origin(),
            "runtime": {
                "device": torch.cuda.get_device_name(self.device) if cuda else processor(),
                "threads": torch.get_num_threads(),
                "ranks": self.ranks.count,
                "precision": self.settings.precision,
                "products": route(self.device, DTYPES[self.settings.precision]),
                "compiled": compiles(),
            },
            "versions": versions(),
        }

    def _reuse_threads(self, threads: int) -> None:
        """The thread count changes rounding, so a resumed run takes the one it began with."""
        if threads == torch.get_num_threads():
            return
        if threads <= cores():
            torch.set_num_threads(threads)
        else:
            warn(f"{self.run} began on {threads} threads and goes on with fewer: rounding differs.")

    def _check_precision(self) -> None:
        cuda, precision = self.device.type == "cuda", self.settings.precision
        key = f"train.precision, as set for {self.run},"
        if precision == "fp16" and not cuda:
            raise SettingError(key, "is fp16, which needs a GPU. Use fp32 or bf16.")
        if precision == "bf16" and cuda and not torch.cuda.is_bf16_supported(False):
            raise SettingError(key, "is bf16, which this GPU lacks. Use fp16.")


def _code_sha256() -> list[str]:
    package = Path(__file__).parents[1]
    files = (path for folder in CODE_FOLDERS for path in sorted((package / folder).glob("*.py")))
    return [file_sha256(path) for path in files]
