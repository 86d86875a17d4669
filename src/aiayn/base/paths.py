"""Where the stages read and write, relative to the checkout. dvc.yaml names the same paths."""

import os
from pathlib import Path

PARAMS = Path("params.yaml")
DVC_LOCK = Path("dvc.lock")
PRECISION = Path("precision.json")  # what `auto` stands for, which git tracks
WORK = Path("work")
CONFIGS = Path("work/configs")
CORPORA = Path("work/corpus")
ENCODED = Path("work/data")
CHECKPOINTS = Path("work/checkpoints")
MODELS = Path("work/models")
PARSES = Path("work/parses")
RESULTS = Path("work/results")
ENSEMBLES = RESULTS / "ensembles"
TRANSLATIONS = RESULTS / "translations"
METRICS = Path("metrics")
REPORTS = Path("reports")
WATCHED = Path(".sources")
WORK_LINK = Path(".outputs")
HELD_OUT = WATCHED / "held-out"  # hashes of the held-out pairs, which git tracks
LOGS = Path("work/logs")
JOBS = Path("work/jobs")  # a folder for each that a cluster has
PARSED = Path("work/.parsed.json")  # saves time, and may be deleted
STAGES, SOURCE = Path("stages"), Path("src/aiayn")
PLAN = CONFIGS / "plan.json"
SIZES = CONFIGS / "sizes.json"  # of the runs' models
SEEN = CONFIGS / "seen.json"  # what `configure` found in params.yaml
RESUME_HASH_LENGTH = 16  # in the name of a training's folder in .resume/
# In a model folder:
WEIGHTS, MODEL_CONFIG, VOCABULARY = "model.safetensors", "config.json", "sentencepiece.model"
MODEL_FILES = MODEL_CONFIG, VOCABULARY, WEIGHTS
# In a report's folder:
WARNINGS, WEBPAGE, REPORT_RECORDS = "warnings.json", "index.html", "runs"


def config(step: str, name: str) -> Path:
    """The settings that `configure` resolved for one step of one pair or run."""
    return CONFIGS / step / f"{name}.json"


def result(step: str, name: str) -> Path:
    """The small record that one step leaves for a later one."""
    return RESULTS / step / f"{name}.json"


def curves(run: str) -> Path:
    return METRICS / "curves" / f"{run}.csv"


def translations(run: str) -> Path:
    """The folder of a run's outputs, one file for each evaluation."""
    return TRANSLATIONS / run


def record(run: str) -> Path:
    """See results/record.py. Its .npz file lies beside it."""
    return RESULTS / f"{run}.json"


def examples(run: str) -> Path:
    """A few sources with their references and a run's translations, for MLflow."""
    return translations(run) / "examples.json"


def project_root() -> Path:
    """The user's own checkout, even while `dvc exp run --temp` works in a copy of it."""
    return Path(os.environ.get("DVC_ROOT", ".")).resolve()


def downloads() -> Path:
    return project_root() / ".downloads"


def resume_root() -> Path:
    return project_root() / ".resume"
