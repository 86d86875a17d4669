"""The `multi30k` preset's en-de systems, from raw text to their scores, without DVC or MLflow."""

import os
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml
from sacrebleu import corpus_bleu

from aiayn import Translator
from aiayn.base import paths
from aiayn.base.origin import PACKAGE
from aiayn.corpus.prepare import prepare_corpus, read_split
from aiayn.corpus.settings import CorpusSettings
from aiayn.data.prepare import prepare_data
from aiayn.data.settings import SubwordSettings
from aiayn.models.devices import default_device, tune_process
from aiayn.models.settings import ModelSettings
from aiayn.training.averaging import average_checkpoints
from aiayn.training.job import TrainingJob
from aiayn.training.ranks import Ranks
from aiayn.training.settings import AveragingSettings, RunSettings, TrainingSettings

PAIR = "en-de"
# It holds only what differs from the defaults.
PRESET = yaml.safe_load((PACKAGE / "experiment/presets/multi30k.yaml").read_text("utf-8"))
SYSTEMS = {"base": {}, **PRESET["baselines"]}


def is_at_hand() -> bool:
    mirror = os.environ.get("AIAYN_MIRROR")
    return bool(mirror) and Path(mirror or "", "multi30k").is_dir()


def training_config(system: str) -> RunSettings:
    """What `configure` would write. That needs pydantic, which a bare host lacks."""
    model, train = dict(PRESET["model"]), dict(PRESET["train"])
    for key, value in SYSTEMS[system].items():
        (model if hasattr(ModelSettings, key) else train)[key] = value
    head = model["d_model"] // model.get("h", ModelSettings.h)
    shape = ModelSettings(**model | {"d_ff": 4 * model["d_model"], "d_k": head, "d_v": head})
    known = {"validate_every": train["steps"] // 10}
    return RunSettings(PAIR, shape, TrainingSettings(**train | known))


def train_and_score(system: str, steps: int | None, sentences: int | None) -> dict[str, Any]:
    """`steps` and `sentences` cut the training and the dev and test sets, for a rehearsal."""
    tune_process()
    config = training_config(system)
    if steps:
        config = replace(config, train=replace(config.train, steps=steps, checkpoint_every=1))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        text, data, model = folder / "text", folder / "data", folder / "model"
        prepare_corpus(PAIR, CorpusSettings("multi30k", None, sentences), text, paths.downloads())
        prepare_data(PAIR, SubwordSettings(**PRESET["bpe"]), text, data)
        job = TrainingJob(f"{system}-{PAIR}", config, data, folder, default_device(), Ranks())
        with job.claim() as identity:
            record = job.train(identity, lambda curve: None)
        job.export_checkpoints(folder / "checkpoints", record)
        average_checkpoints(
            folder / "checkpoints", AveragingSettings(**PRESET.get("average", {})), model
        )
        translator = Translator.load(model)
        scores = {split: _score(translator, text, split) for split in ("dev", "test")}
    return {
        "steps": record["step"],
        "precision": record["runtime"]["precision"],
        "skipped_updates": sum(point["skipped_updates"] for point in record["curve"]),
        "last_dev_ppl": round(record["curve"][-1]["dev_ppl"], 3),
        **scores,
    }


def _score(translator: Translator, text: Path, split: str) -> dict[str, float]:
    sources, references = zip(*read_split(text, PAIR, split), strict=True)
    outputs = translator.translate(sources, **PRESET.get("decode", {}), split_sentences=False)
    return {
        "sentences": len(sources),
        "sacrebleu": round(corpus_bleu(outputs, [references]).score, 2),
    }
