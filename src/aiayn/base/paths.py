"""Where the stages read and write, relative to the checkout. dvc.yaml names the same paths."""

import os
from pathlib import Path

PARAMS = Path("params.yaml")
DVC_LOCK = Path("dvc.lock")
WORK = Path("work")
CONFIGS = Path("work/configs")
CORPORA = Path("work/corpus")
ENCODED = Path("work/data")
CHECKPOINTS = Path("work/checkpoints")
MODELS = Path("work/models")
AVERAGED = Path("work/averaged")  # of every run of Tables 2 and 3
PARSES = Path("work/parses")
RESULTS = Path("work/results")
ENSEMBLES, ATTENTION = RESULTS / "ensembles", RESULTS / "attention.json"
TRANSLATIONS = RESULTS / "translations"
METRICS = Path("metrics")
REPORTS = Path("reports")
WATCHED = Path(".sources")
WORK_LINK = Path(".outputs")
HELD_OUT = WATCHED / "held-out"  # hashes of the held-out pairs, which git tracks
LOGS = Path("work/logs")
PARSED = Path("work/.parsed.json")  # saves time, and may be deleted
STAGES, SOURCE = Path("stages"), Path("src/aiayn")
PLAN = CONFIGS / "plan.json"
SIZES = CONFIGS / "sizes.json"  # of the runs' models
SCORING = CONFIGS / "scoring.json"  # how dev and test sets are translated
SEEN = CONFIGS / "seen.json"  # what `configure` found in params.yaml
WEIGHTS, MODEL_CONFIG = "model.safetensors", "config.json"  # in a model folder
WARNINGS, WEBPAGE = "warnings.json", "index.html"  # in a report's folder


def config(step: str, name: str) -> Path:
    """The settings that `configure` resolved for one step of one pair or run."""
    return CONFIGS / step / f"{name}.json"


def result(step: str, name: str) -> Path:
    """The small record that one step leaves for the report and for MLflow."""
    return RESULTS / step / f"{name}.json"


def curves(run: str) -> Path:
    return METRICS / "curves" / f"{run}.csv"


def translations(run: str) -> Path:
    """The folder of a run's outputs, one file for each evaluation."""
    return TRANSLATIONS / run


def sentences(run: str) -> Path:
    """Each sentence's share in a run's scores."""
    return translations(run) / "sentences.npz"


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
